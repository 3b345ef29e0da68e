/* The parts of ledger_copy. An error sticks in the Db that had it, and must stop the other too. */
#pragma once

#include "ledger/copy.h"
#include "ledger/internal.h"

/* The ledger's tables and their columns, as a database lists them. */
typedef struct Catalog Catalog;
Catalog *catalog_read(Db *db);
void catalog_free(Catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

typedef struct {
    Ledger *source, *target;
    Db *from, *to;
    const Catalog *catalog; /* of the source */
    const Key *key;
    Millis began;    /* when the source stopped sending; both ledgers know the move by it */
    int64_t through; /* the last id that keeps its number */
    Copying *copying;
} Move;

static inline bool move_failed(const Move *move)
{
    return db_failed(move->from) || db_failed(move->to);
}

/* mirror.c. The first of the ledger's tables that has a row, notify_ledger aside; or NULL. */
char *mirror_first_used(Db *db);

/* Makes the target's tables the same as the source's. Says how many rows were not. */
int64_t mirror_tables(Move *move);

/* Within the target's transaction: the columns of notify_ledger that are not about its place. */
void mirror_ledger_row(Move *move);

/* A cell's text as the target can hold it, to free; or NULL. Sets *escaped if that changed it. */
char *mirror_text(const Move *move, const char *text, bool *escaped);

/* The SQL that reads these columns of a table of the source, to free. */
char *mirror_readers(const Move *move, const char *name, const char *const *columns);

#define NOT_TEXT "data is not UTF-8 text"

/* forward.c. Passes on the source's requests; or those, and the intents that the mirror lacks. */
void forward_requests(Move *move);
void forward_all(Move *move);
