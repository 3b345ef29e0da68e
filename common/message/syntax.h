/* One Mustache file, parsed. Only mustache.c needs this. */
#pragma once

#include "message/html.h"

typedef enum {
    TAG_TEXT,
    TAG_IMAGE, /* the name after "cid:" */
    TAG_VARIABLE,
    TAG_SECTION,
    TAG_INVERTED,
    TAG_PARTIAL, /* or a parent, which holds the blocks that it replaces */
    TAG_BLOCK,
} TagKind;

typedef struct Syntax Syntax;

typedef struct {
    TagKind kind;
    char *text; /* the literal text, or the name */
    size_t length;
    char **path; /* a name's dotted parts; none for "." */
    guint end;   /* the tag after this one and all that it holds */
    int line;
    char *indent;    /* the blanks before a partial or a block that begins its line, or NULL */
    bool standalone; /* they go before each of its lines; else they are only text */
    Syntax *partial; /* set by whoever finds it */
    HtmlPassage passage;
} Tag;

struct Syntax {
    char *file;
    GArray *tags;
};

/* With `images`, it marks the files that "cid:" names. Fails with EX_CONFIG. */
Syntax *syntax_parse(const char *source, bool images, const char *file, int first_line,
                     GError **error);
void syntax_free(Syntax *syntax);

static inline Tag *tag_at(const Syntax *syntax, guint index)
{
    return &g_array_index(syntax->tags, Tag, index);
}
