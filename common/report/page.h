/* The report as one page of HTML, which has no script and fetches nothing. */
#pragma once

#include "app/context.h"
#include "report/figures.h"

typedef struct {
    Context *context;
    const Filter *filter;
    const char *narrowed; /* the filters other than the period, in words; NULL if there are none */
    const Dimension *by;  /* a period sets the step of the plots, and the rest make a table */
    size_t by_count;
} PageRequest;

/* Prints nothing if it fails. */
bool page_print(const PageRequest *request, GError **error);
