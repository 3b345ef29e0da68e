#include "db/driver.h"

Db *postgres_new(G_GNUC_UNUSED const char *url, GError **error)
{
    fail(error, EX_CONFIG, "this build has no PostgreSQL driver");
    return NULL;
}
