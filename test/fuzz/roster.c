/* An import of contacts. Inputs of odd length are read as GBK, and the rest as UTF-8. */
#include "directory/roster.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("contacts", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, data, size), ==, (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Values) values = values_new("86");
    g_autoptr(Roster) roster = roster_open(path, size % 2 ? "gbk" : NULL, "default", values, NULL);
    close(fd);
    for (EntryChange change; roster_next(roster, &change); entry_change_clear(&change)) {
        g_assert_true(*change.recipient && g_utf8_validate(change.recipient, -1, NULL));
        g_assert_true(*change.tenant && g_utf8_validate(change.tenant, -1, NULL));
        for (int field = 0; field < FIELD_COUNT; field++)
            g_assert_true(!change.fields[field] || !strpbrk(change.fields[field], "\r\n"));
    }
    return 0;
}
