#include "db/libpq.h"

#include <dlfcn.h>

Libpq pq;

static void *find(void *library, const char *name, bool *complete)
{
    void *function = dlsym(library, name);
    *complete &= function != NULL;
    return function;
}

bool libpq_load(GError **error)
{
    void *library = dlopen("libpq.so.5", RTLD_LAZY);
    if (!library)
        return fail(error, EX_CONFIG, "PostgreSQL needs its client library: %s", dlerror());
    bool complete = true;
#define FIND(name) pq.name = find(library, "PQ" #name, &complete);
    LIBPQ_FUNCTIONS(FIND)
    return complete || fail(error, EX_CONFIG, "PostgreSQL needs libpq 14 or later");
}
