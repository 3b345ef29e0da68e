/*
 * Text in a database that is not UTF-8. The server fails a whole statement for one character that
 * it cannot convert, so we speak its encoding and convert each value here.
 */
#include "db/postgres/postgres.h"

#include <string.h>

void encoding_clear(Postgres *self)
{
    g_clear_pointer(&self->decoder, g_iconv_close);
    g_clear_pointer(&self->encoder, g_iconv_close);
}

static GIConv open_converter(const char *to, const char *from)
{
    GIConv converter = g_iconv_open(to, from);
    return (intptr_t)converter == -1 ? NULL : converter;
}

static bool can_hold(const Db *db, const char *text)
{
    const Postgres *self = (const Postgres *)db;
    g_autofree char *written = encoding_write(self, text, false);
    g_autofree char *read = written ? encoding_read(self, written) : NULL;
    return !written || g_strcmp0(read, text) == 0;
}

bool encoding_choose(Postgres *self)
{
    encoding_clear(self);
    g_autofree char *name = g_strdup(pq.parameterStatus(self->connection, "server_encoding"));
    self->any_bytes = g_strcmp0(name, "SQL_ASCII") == 0;
    if (!name || g_str_equal(name, "UTF8"))
        return true;
    if (!self->any_bytes) {
        g_autofree char *charset = g_str_has_prefix(name, "WIN")
                                       ? g_strconcat("CP", name + strlen("WIN"), NULL)
                                       : g_strdelimit(g_strdup(name), "_", '-');
        self->decoder = open_converter("UTF-8", charset);
        self->encoder = open_converter(charset, "UTF-8");
        if (!self->decoder || !self->encoder) {
            encoding_clear(self);
            return true;
        }
        self->db.can_hold = can_hold;
    }
    return pq.setClientEncoding(self->connection, name) == 0;
}

static char *convert(GIConv converter, const char *text, gssize length)
{
    g_iconv(converter, NULL, NULL, NULL, NULL);
    return g_convert_with_iconv(text, length, converter, NULL, NULL, NULL);
}

/* What cannot be converted stays as it is, and so is no UTF-8 to its reader. */
char *encoding_read(const Postgres *self, const char *text)
{
    return self->decoder && !g_str_is_ascii(text) ? convert(self->decoder, text, -1) : NULL;
}

/* A character that the database lacks is written as in JSON, so data keeps its meaning. */
static void append_escape(GString *text, gunichar character, bool in_array)
{
    g_autofree gunichar2 *units = g_ucs4_to_utf16(&character, 1, NULL, NULL, NULL);
    for (const gunichar2 *unit = units; unit && *unit; unit++)
        g_string_append_printf(text, "%s\\u%04x", in_array ? "\\" : "", *unit);
}

char *encoding_write(const Postgres *self, const char *text, bool in_array)
{
    if (self->any_bytes || g_str_is_ascii(text))
        return NULL;
    if (!self->encoder)
        return g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    GString *written = g_string_new(NULL);
    for (const char *at = text, *end; *at; at = end) {
        gunichar character = g_utf8_get_char_validated(at, -1);
        bool plain = character < 0x80 || !g_unichar_validate(character);
        end = plain ? at + 1 : g_utf8_next_char(at);
        g_autofree char *bytes = plain ? NULL : convert(self->encoder, at, end - at);
        if (plain)
            g_string_append_c(written, *at); /* or a byte that encoding_read left alone */
        else if (bytes && (*bytes & 0x80))
            g_string_append(written, bytes);
        else
            append_escape(written, character, in_array);
    }
    return g_string_free(written, false);
}
