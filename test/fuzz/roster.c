/* An import of contacts. Inputs of odd length are read as GBK, and the rest as UTF-8. */
#include "fuzz.h"

#include "../../cmd/notify-contact/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Lines) lines =
        lines_open_sheet(input_file(data, size), size % 2 ? "gbk" : NULL, NULL);
    g_autoptr(Roster) roster = roster_new(lines, "default", "86");
    for (ContactChange change; roster_next(roster, &change); contact_change_clear(&change)) {
        g_assert_true(*change.recipient && g_utf8_validate(change.recipient, -1, NULL));
        g_assert_true(*change.tenant && g_utf8_validate(change.tenant, -1, NULL));
        for (int field = 0; field < FIELD_COUNT; field++)
            g_assert_true(!change.fields[field] || !strpbrk(change.fields[field], "\r\n"));
    }
    return 0;
}
