/* Escapes a value for the place where it lands in an HTML document that is being written. */
#pragma once

#include "base/error.h"

typedef enum {
    HTML_TEXT,
    HTML_TAG_NAME,
    HTML_TAG,
    HTML_ATTRIBUTE,
    HTML_BEFORE_VALUE,
    HTML_VALUE,
} HtmlState;

typedef enum {
    HTML_PLAIN,
    HTML_URL_START,
    HTML_URL_PATH,
    HTML_URL_QUERY,
    HTML_STYLE,
    HTML_SCRIPT,
} HtmlContent;

/* Follows one document as it grows. Starts as all zeros. */
typedef struct {
    size_t read; /* bytes of the document seen so far */
    HtmlState state;
    HtmlContent element, attribute;
    char quote; /* that ends the attribute's value; 0 if it has none */
    char name[16];
} HtmlCursor;

/* Appends nothing and returns false where no escape is safe: among a tag's names, in a script. */
bool html_append(HtmlCursor *cursor, GString *document, const char *value);
