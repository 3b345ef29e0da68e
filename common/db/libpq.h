/*
 * libpq, loaded when a PostgreSQL database is first opened. Linked, it and the libraries that it
 * needs would double the time and the memory of every short run on SQLite.
 */
#pragma once

#include "base/error.h"

#include <libpq-fe.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(backendPID) X(clear) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) \
    X(enterPipelineMode) X(errorMessage) X(finish) X(flush) X(fname) X(freemem) X(ftype) \
    X(getResult) X(getisnull) X(getlength) X(getvalue) X(isBusy) X(nfields) X(notifies) \
    X(ntuples) X(pipelineSync) X(resultErrorField) X(resultErrorMessage) X(resultStatus) \
    X(sendQueryParams) X(setNoticeProcessor) X(setnonblocking) X(socket) X(status) \
    X(transactionStatus)
// clang-format on

/* pq.finish is PQfinish, and so on. */
typedef struct {
#define MEMBER(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(MEMBER)
#undef MEMBER
} Libpq;

extern Libpq pq;

bool libpq_load(GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, pq.clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, pq.conninfoFree)
