/* The application's own queries, with their results as JSON. */
#include "db/postgres/postgres.h"

#include <string.h>

/* From "2027-01-31 08:00:00+08" to "2027-01-31T08:00:00+08:00". */
static json_t *timestamp_json(const char *text)
{
    g_autoptr(GString) time = g_string_new(text);
    if (time->len > 10 && time->str[10] == ' ') {
        time->str[10] = 'T';
        if (strchr("+-", time->str[time->len - 3]))
            g_string_append(time, ":00");
    }
    return json_string(time->str);
}

static json_t *scalar_json(Oid type, char *text)
{
    switch (type) {
    case OID_BOOL:
        return json_boolean(*text == 't');
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
    case OID_FLOAT4:
    case OID_FLOAT8:
    case OID_NUMERIC:
    case OID_JSON:
    case OID_JSONB:
        return json_column(text);
    case OID_TIMESTAMP:
    case OID_TIMESTAMPTZ:
        return timestamp_json(text);
    case OID_BPCHAR:
        return json_text_or_null(g_strchomp(text)); /* char(n) is padded */
    default:
        return json_text_or_null(text);
    }
}

/* The type of the elements of a built-in array; else OID_UNTYPED. */
static Oid element_type(Oid type)
{
    static const struct {
        Oid array, element;
    } arrays[] = {
        {199, OID_JSON},
        {1000, OID_BOOL},
        {1005, OID_INT2},
        {1007, OID_INT4},
        {OID_TEXT_ARRAY, OID_TEXT},
        {1014, OID_BPCHAR},
        {1015 /* varchar */, OID_TEXT},
        {OID_INT8_ARRAY, OID_INT8},
        {1021, OID_FLOAT4},
        {1022, OID_FLOAT8},
        {1115, OID_TIMESTAMP},
        {1182 /* date */, OID_TEXT},
        {1183 /* time */, OID_TEXT},
        {1185, OID_TIMESTAMPTZ},
        {1231, OID_NUMERIC},
        {2951 /* uuid */, OID_TEXT},
        {3807, OID_JSONB},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        if (arrays[i].array == type)
            return arrays[i].element;
    return OID_UNTYPED;
}

/* Reads an array such as {a,"b c",NULL}, or one of its elements, and moves past it. */
static json_t *array_json(Oid element, const char **at)
{
    if (**at == '{') {
        json_t *list = json_array();
        while (**at && **at != '}' && *++*at != '}')
            json_array_append_new(list, array_json(element, at));
        *at += **at == '}';
        return list;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    bool quoted = **at == '"';
    for (*at += quoted; !strchr(quoted ? "\"" : ",}", **at); ++*at) {
        *at += **at == '\\' && (*at)[1];
        g_string_append_c(text, **at);
    }
    *at += **at == '"';
    return !quoted && g_str_equal(text->str, "NULL") ? json_null()
                                                     : scalar_json(element, text->str);
}

static json_t *cell_json(const Postgres *self, const PGresult *result, int row, int column)
{
    if (pq.getisnull(result, row, column))
        return json_null();
    g_autofree char *decoded = encoding_read(self, pq.getvalue(result, row, column));
    char *text = decoded ? decoded : pq.getvalue(result, row, column);
    Oid type = pq.ftype(result, column), element = element_type(type);
    const char *array = element ? strchr(text, '{') : NULL; /* after any bounds, as in [0:1]= */
    return array ? array_json(element, &array) : scalar_json(type, text);
}

static json_t *cell_bytes(const Postgres *self, const PGresult *result, int row, int column)
{
    if (pq.getisnull(result, row, column))
        return json_null();
    const char *text = pq.getvalue(result, row, column);
    if (pq.ftype(result, column) != OID_BYTEA) {
        g_autofree char *decoded = encoding_read(self, text);
        return json_string_nocheck(decoded ? decoded : text);
    }
    size_t size = 0;
    unsigned char *bytes = pq.unescapeBytea((const unsigned char *)text, &size);
    json_t *cell = json_stringn_nocheck((const char *)bytes, size);
    pq.freemem(bytes);
    return cell;
}

static json_t *name_json(const Postgres *self, const PGresult *result, int column)
{
    g_autofree char *decoded = encoding_read(self, pq.fname(result, column));
    return json_text_or_null(decoded ? decoded : pq.fname(result, column));
}

static json_t *row_json(const Postgres *self, const PGresult *result, int row, bool raw)
{
    json_t *object = json_object();
    for (int column = 0; column < pq.nfields(result); column++) {
        g_autofree char *decoded = encoding_read(self, pq.fname(result, column));
        json_object_set_new(object, decoded ? decoded : pq.fname(result, column),
                            (raw ? cell_bytes : cell_json)(self, result, row, column));
    }
    return object;
}

static bool begin(Postgres *self, const Question *question)
{
    self->sqlstate[0] = '\0';
    if (!postgres_connect(self))
        return false;
    pipeline_begin(self, PURPOSE_ASK,
                   question->timeout ? MIN(question->timeout, DAY) : db_patience(&self->db));
    return true;
}

static Statement *queue(Postgres *self, const Question *question, const char *verb, DbArgs args)
{
    g_autoptr(GString) sql = g_string_new(verb);
    g_string_append_printf(sql, "SELECT * FROM (%s\n) AS query", question->sql);
    if (question->limit || question->describe)
        g_string_append_printf(sql, " LIMIT %zu", question->limit);
    Statement *statement = pipeline_add(self, sql->str);
    statement_bind_each(statement, args, OID_UNTYPED);
    /* The columns do not depend on the values, and NULL fits any type. */
    for (guint i = 0; question->describe && i < statement->values->len; i++)
        g_clear_pointer(&statement->values->pdata[i], g_free);
    return statement;
}

static PGresult *run(Postgres *self, const Question *question, const char *verb)
{
    if (!begin(self, question))
        return NULL;
    queue(self, question, verb, question->args)->wanted = true;
    return pipeline_finish(self, EX_CONFIG);
}

static bool met_bad_value(const Postgres *self)
{
    return self->db.error && g_str_has_prefix(self->sqlstate, "22");
}

/* A bad value that also stops EXPLAIN came from a parameter, and not from some row. */
static void blame_parameter(Postgres *self, const Question *question)
{
    GError *first = g_steal_pointer(&self->db.error);
    pq.clear(run(self, question, "EXPLAIN "));
    bool mistyped = met_bad_value(self);
    /* One in the query's own text stops it whatever the parameters are. */
    if (mistyped) {
        g_clear_error(&self->db.error);
        Question blank = *question;
        blank.describe = true;
        pq.clear(run(self, &blank, ""));
        mistyped = !self->db.error;
    }
    g_clear_error(&self->db.error);
    self->db.error = first;
    first->code = mistyped ? EX_DATAERR : first->code;
}

/* An oid's bytes would be the number of a large object, and not what it holds. */
static bool bytes_are_given(Db *db, const PGresult *result)
{
    for (int column = 0; column < pq.nfields(result); column++)
        if (pq.ftype(result, column) == OID_OID)
            db_fail(db, EX_CONFIG, "column %d is an oid; read a large object with lo_get(...)",
                    column + 1);
    return !db->error;
}

void postgres_ask(Db *db, const Question *question, json_t *answer)
{
    Postgres *self = (Postgres *)db;
    g_autoptr(PGresult) result = run(self, question, "");
    if (!result) {
        if (met_bad_value(self) && question->limit && question->args.count) {
            blame_parameter(self, question);
        } else if (question->timeout && g_str_equal(self->sqlstate, "57014")) {
            g_clear_error(&db->error);
            question_overran(db, question);
        }
    } else if (question->describe) {
        for (int column = 0; column < pq.nfields(result); column++)
            json_array_append_new(answer, name_json(self, result, column));
    } else if (!question->raw || bytes_are_given(db, result)) {
        for (int row = 0; row < pq.ntuples(result); row++)
            question_add_row(question, answer, row_json(self, result, row, question->raw));
    }
}

void postgres_ask_many(Db *db, const Question *question, size_t sets, json_t *answers)
{
    Postgres *self = (Postgres *)db;
    if (!begin(self, question))
        return;
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)pq.clear);
    size_t each = question->args.count / sets;
    for (size_t i = 0; i < sets; i++)
        queue(self, question, "", (DbArgs){each ? question->args.values + i * each : NULL, each})
            ->results = results;
    pq.clear(pipeline_finish(self, EX_CONFIG));
    for (guint i = 0; i < results->len; i++) {
        json_t *answer = json_array();
        for (int row = 0; row < pq.ntuples(results->pdata[i]); row++)
            json_array_append_new(answer, row_json(self, results->pdata[i], row, question->raw));
        json_array_append_new(answers, answer);
    }
}
