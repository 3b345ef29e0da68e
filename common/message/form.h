/* A mail's template, parsed: header lines, a blank line, the text, and perhaps HTML. */
#pragma once

#include "message/mustache.h"

typedef enum {
    HEADER_SUBJECT,
    HEADER_FROM_NAME,
    HEADER_REPLY_TO,
    HEADER_LIST_ID,
    HEADER_X
} HeaderKind;

typedef struct {
    HeaderKind kind;
    char *name;
    Mustache *value;
} FormHeader;

typedef struct {
    GArray *headers;     /* of FormHeader */
    GPtrArray *attached; /* the names on its "Attach:" lines */
    Mustache *text;
    Mustache *html; /* or NULL */
} Form;

/* Reads all but the HTML into an empty form. Fails with EX_CONFIG; clear the form even then. */
bool form_parse(Form *form, MustacheSource source, GError **error);
void form_clear(Form *form);

/* A header line of a template, filled in. */
typedef struct {
    HeaderKind kind;
    char *name, *value;
} Header;

/* A template, filled in. */
typedef struct {
    const char *template; /* the one that served, such as "welcome.v2.zh-CN"; borrowed */
    GArray *headers;      /* of Header */
    GString *text;
    GString *html;          /* or NULL */
    GPtrArray *attachments; /* of Attachment, the HTML's images among them */
} Letter;

void letter_clear(Letter *letter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Letter, letter_clear)

/* The value of the first such line, or NULL. Every letter has a subject. */
const char *letter_header(const Letter *letter, HeaderKind kind);

/* Fills in the letter's headers, text and HTML. `images` and failures are mustache_render's. */
bool form_render(const Form *form, const json_t *data, Letter *letter, GPtrArray *images,
                 GError **error);
