/* Finding the parameters of a query from the configuration. */
#include "fuzz.h"

#include "db/driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const DbParameter tenant = {"tenant", .text = "default"};
    g_autofree char *sql = input_text(data, size);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    g_autofree char *bound = sql_bind_names(postgres_dialect.driver, sql, &tenant, 1, values, NULL);
    /* Tenants are kept apart only if the two agree. */
    g_assert(!bound || db_sql_binds(sql, "tenant") == (values->len > 0));
    return 0;
}
