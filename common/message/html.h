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
    HTML_URL,
    HTML_STYLE,
    HTML_SCRIPT,
} HtmlContent;

/* Follows one document as it grows. Starts as all zeros. */
typedef struct {
    HtmlState state;
    HtmlContent element, attribute;
    guint value_length; /* of the attribute's value so far */
    char quote;         /* that ends that value; 0 if it has none */
    char name[15];
} HtmlCursor;

/* Where one piece of a template last took the cursor from and to. Starts as all zeros. */
typedef struct {
    size_t length; /* which indentation may change */
    HtmlCursor from, to;
} HtmlPassage;

/* Moves over markup that the caller has appended. `passage` spares reading it again; or NULL. */
void html_pass(HtmlCursor *cursor, const char *markup, size_t length, HtmlPassage *passage);

/* Appends the value as text. `unquoted`: in an attribute's value that has no quotes. */
void html_append_entities(GString *document, const char *value, bool unquoted);

typedef enum {
    ESCAPE_DONE,
    ESCAPE_BAD_PLACE, /* no escape is safe there: among a tag's names, in a script */
    ESCAPE_BAD_HOST,  /* the value would take a link elsewhere */
} EscapeResult;

/* `after` is the template's text that follows the value. */
EscapeResult html_append(HtmlCursor *cursor, GString *document, const char *value,
                         const char *after);
