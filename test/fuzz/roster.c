/* An import of contacts. Inputs of odd length are read as GBK, and the rest as UTF-8. */
#include "../../cmd/notify-contact/import.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("contacts", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, data, size), ==, (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Lines) lines = lines_open_sheet(path, size % 2 ? "gbk" : NULL, NULL);
    g_autoptr(Roster) roster = roster_new(lines, "default", "86");
    close(fd);
    for (ContactChange change; roster_next(roster, &change); contact_change_clear(&change)) {
        g_assert_true(*change.recipient && g_utf8_validate(change.recipient, -1, NULL));
        g_assert_true(*change.tenant && g_utf8_validate(change.tenant, -1, NULL));
        for (int field = 0; field < FIELD_COUNT; field++)
            g_assert_true(!change.fields[field] || !strpbrk(change.fields[field], "\r\n"));
    }
    return 0;
}
