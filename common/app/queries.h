/* All the queries of a configuration but "settings", for whoever checks them. */
#pragma once

#include "app/app.h"

typedef struct {
    QueryKind kind;
    const char *sql;
    char *place; /* as in "events.order_paid.query" */
    bool off;    /* its event or route is switched off */
} Query;

/* Of Query. They borrow from the configuration. */
GArray *queries_list(const Config *config);

/* Whether it runs for each intent, as that is sent. */
bool query_serves_sender(const Query *query);
