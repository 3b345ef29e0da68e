/* The files of templates/, found by name, version and locale. Each name is listed once. */
#pragma once

#include "base/error.h"

typedef struct Folder Folder;

Folder *folder_new(const char *path);
void folder_free(Folder *folder);

/* One file NAME[.vN][.LOCALE].EXTENSION. */
typedef struct {
    char *stem; /* all but the extension, as in "east/welcome.v2.zh-CN" */
    char *path;
    char *extension;
    int64_t version; /* 0: none */
    char *locale;    /* empty for the default */
} Variant;

/* What a file is sought by. `version` may be 0 and `locale` NULL. */
typedef struct {
    const char *name, *extension;
    int64_t version;
    const char *locale;
} Sought;

/* All the Variants of a name, in order. They stay the folder's. Fails with EX_CONFIG. */
const GPtrArray *folder_family(Folder *folder, const char *name, GError **error);

/* Fails with EX_NOINPUT if there is none. */
const Variant *folder_choose(Folder *folder, Sought sought, GError **error);

/*
 * A partial of the template that was sought: beside it, or else at the top; of its version, or
 * else of none. Adds each name that it tries to `tried`, unless it is there.
 */
const Variant *folder_choose_partial(Folder *folder, Sought template, const char *name,
                                     GPtrArray *tried, GError **error);

/* The text, with LF at the end of each line. */
char *variant_read(const Variant *variant, GError **error);

/* An image or a fixed attachment of the template, sought likewise. Fails as attachment_read. */
GBytes *folder_file(Folder *folder, const char *template, const char *name, GError **error);
