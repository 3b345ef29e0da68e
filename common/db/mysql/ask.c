/* The application's own queries, with their results as JSON. */
#include "db/mysql/mysql.h"

#include <inttypes.h>
#include <mysqld_error.h>

/* In hexadecimal a text means the same under every sql_mode. */
static void write_value(GString *sql, const DbValue *value)
{
    if (value->type != DB_TEXT || !value->text) {
        mysql_write_literal(sql, value);
        return;
    }
    g_string_append(sql, "_utf8mb4 X'");
    for (const char *at = value->text; *at; at++)
        g_string_append_printf(sql, "%02x", (unsigned char)*at);
    g_string_append_c(sql, '\'');
}

static void write_null(GString *sql, G_GNUC_UNUSED const DbValue *value)
{
    g_string_append(sql, "NULL");
}

static bool ends_in_backslash(const char *start, const char *end)
{
    bool odd = false;
    while (end > start && *--end == '\\')
        odd = !odd;
    return odd;
}

static bool joins_by_pipes(Link *link)
{
    if (link->joins_by_pipes || link->db->error)
        return true;
    g_autoptr(MYSQL_RES) mode = link_run(link, "SELECT @@sql_mode LIMIT 1", EX_IOERR, NULL);
    MYSQL_ROW row = mode ? client.mysql_fetch_row(mode) : NULL;
    return link->joins_by_pipes = row && strstr(row[0], "PIPES_AS_CONCAT");
}

/* Refuses what the server would read otherwise than sql.c does, or than the manual means. */
static bool is_plain(Link *link, const Question *question)
{
    Db *db = link->db;
    size_t placeholders = 0;
    for (const char *token = question->sql, *end; *token; token = end) {
        end = sql_token_end(token);
        if (*token == '#')
            db_fail(db, EX_CONFIG, "in a query, begin a comment with -- and not with #");
        else if (*token == '|' && *end == '|' && !joins_by_pipes(link))
            db_fail(db, EX_CONFIG, "this server takes || for OR; write concat(a, b), or OR");
        else if (strchr("'\"", *token) && ends_in_backslash(token, end - 1))
            db_fail(db, EX_CONFIG, "in a query's strings, double a quote and do not write \\%c",
                    *token);
        placeholders += *token == '?';
    }
    if (placeholders != question->args.count)
        db_fail(db, EX_CONFIG, "a query's parameters are written as :name");
    return !db->error;
}

/* Preparing a query does not run it. */
static void describe(Link *link, const char *sql, json_t *answer)
{
    MYSQL_STMT *statement = client.mysql_stmt_init(link->handle);
    if (!statement || client.mysql_stmt_prepare(statement, sql, strlen(sql)) != 0) {
        link_report(link, EX_CONFIG);
    } else {
        g_autoptr(MYSQL_RES) result = client.mysql_stmt_result_metadata(statement);
        for (unsigned i = 0; result && i < client.mysql_num_fields(result); i++)
            json_array_append_new(answer,
                                  json_text_or_null(client.mysql_fetch_fields(result)[i].name));
    }
    if (statement)
        client.mysql_stmt_close(statement);
}

static void set_limits(Link *link, const Question *question)
{
    link->patience = question->timeout ? question->timeout : DAY;
    char sql[sizeof link->limits];
    g_snprintf(sql, sizeof sql, "SET sql_select_limit = %zu, %s = %" PRId64 "%s",
               question->limit ? question->limit : SIZE_MAX,
               link->is_mariadb ? "max_statement_time" : "max_execution_time", question->timeout,
               link->is_mariadb ? " / 1000" : "");
    if (!g_str_equal(sql, link->limits))
        link_run(link, sql, EX_IOERR, NULL);
    g_strlcpy(link->limits, link->db->error ? "" : sql, sizeof link->limits);
}

/*
 * The server only warns where others fail. A result that it cut short is made an error here.
 *
 * To compare text with a number it reads as much of it as looks like one: '42abc' equals 42, and
 * 'u42' equals 0. True if it did that. A time that it shortened, as by dropping the Z of :from, is
 * still that time.
 */
static bool misread_a_number(Link *link)
{
    if (!client.mysql_warning_count(link->handle))
        return false;
    g_autoptr(MYSQL_RES) warnings = link_run(link, "SHOW WARNINGS LIMIT 1024", EX_CONFIG, NULL);
    bool misread = false;
    for (MYSQL_ROW row; warnings && (row = client.mysql_fetch_row(warnings));) {
        long code = strtol(row[1], NULL, 10);
        if (code == ER_CUT_VALUE_GROUP_CONCAT || code == ER_WARN_ALLOWED_PACKET_OVERFLOWED ||
            code == MARIADB_RESULT_INCOMPLETE)
            db_fail(link->db, EX_CONFIG, "%s (warning %ld)", row[2], code);
        misread |= code == ER_TRUNCATED_WRONG_VALUE &&
                   (strstr(row[2], " DOUBLE ") || strstr(row[2], " DECIMAL ") ||
                    strstr(row[2], " INTEGER "));
    }
    return misread;
}

/* With no warning at all, a text without a digit or a letter equals 0, and '42e1' equals 420. */
static bool passes_for_number(const DbValue *value)
{
    const char *text = value->type == DB_TEXT ? value->text : NULL;
    return text && !text[strspn(text, G_CSET_DIGITS "eE \t\n\v\f\r+-.")] &&
           (strpbrk(text, "eE") || !strpbrk(text, G_CSET_DIGITS));
}

static void write_as_word(GString *sql, const DbValue *value)
{
    write_value(sql, passes_for_number(value) ? &DB_STR("x") : value);
}

/* Asks again with a word in place of such a text, which does draw the warning. */
static bool misread_in_silence(Link *link, const Question *question)
{
    bool any = false;
    for (size_t i = 0; i < question->args.count; i++)
        any |= passes_for_number(&question->args.values[i]);
    if (!any || link->db->error)
        return false;
    g_autoptr(GString) sql = g_string_new(NULL);
    mysql_expand(sql, question->sql, question->args, NULL, write_as_word);
    g_autoptr(MYSQL_RES) result = link_run(link, sql->str, EX_CONFIG, NULL);
    return result && misread_a_number(link);
}

/* The session's offset from UTC, kept for one day on which it does not change. */
typedef struct {
    char day[sizeof "YYYY-MM-DD"];
    int seconds;
} Offset;

/* A TIMESTAMP is a moment, and arrives as a time of the session's zone without saying which. */
static int session_offset(Link *link, const char *time, Offset *known)
{
    if (strncmp(known->day, time, sizeof known->day - 1) == 0 || link->db->error)
        return known->seconds;
    g_autofree char *sql = g_strdup_printf(
        "SELECT timestampdiff(second, '1970-01-01', '%.19s') - unix_timestamp('%.19s'),"
        " unix_timestamp('%.10s 23:59:59') - unix_timestamp('%.10s 00:00:00')",
        time, time, time, time);
    g_autoptr(MYSQL_RES) result = link_run(link, sql, EX_CONFIG, NULL);
    MYSQL_ROW row = result ? client.mysql_fetch_row(result) : NULL;
    bool steady = row && row[1] && strtol(row[1], NULL, 10) == DAY / SECOND - 1;
    g_strlcpy(known->day, steady ? time : "-", sizeof known->day);
    return known->seconds = row && row[0] ? (int)strtol(row[0], NULL, 10) : 0;
}

static json_t *time_json(Link *link, const MYSQL_FIELD *field, const char *text, Offset *known)
{
    if (g_str_has_prefix(text, "0000-00-00"))
        return json_null();
    if (strlen(text) < strlen("YYYY-MM-DD hh:mm:ss") || text[strspn(text, "0123456789-: .")])
        return json_text_or_null(text);
    g_autoptr(GString) time = g_string_new(text);
    time->str[strlen("YYYY-MM-DD")] = 'T';
    if (field->type == MYSQL_TYPE_TIMESTAMP) {
        int minutes = session_offset(link, text, known) / 60;
        g_string_append_printf(time, "%c%02d:%02d", minutes < 0 ? '-' : '+', ABS(minutes) / 60,
                               ABS(minutes) % 60);
    }
    return json_string(time->str);
}

/* MariaDB's JSON is text with a mark on it. */
static bool is_json(const MYSQL_FIELD *field)
{
    MARIADB_CONST_STRING format = {0};
    return field->type == MYSQL_TYPE_JSON ||
           (client.field_attr(&format, field, MARIADB_FIELD_ATTR_FORMAT_NAME) == 0 &&
            format.length == strlen("json") && memcmp(format.str, "json", format.length) == 0);
}

static json_t *cell_json(Link *link, const MYSQL_FIELD *field, const char *text, size_t length,
                         Offset *known)
{
    if (!text)
        return json_null();
    if (field->type == MYSQL_TYPE_BIT) {
        uint64_t bits = 0;
        for (size_t i = 0; i < length; i++)
            bits = bits << 8U | (unsigned char)text[i];
        return json_integer((json_int_t)bits);
    }
    if (field->type == MYSQL_TYPE_TIMESTAMP || field->type == MYSQL_TYPE_DATETIME)
        return time_json(link, field, text, known);
    return IS_NUM(field->type) || is_json(field) ? json_column(text) : json_text_or_null(text);
}

static void add_rows(Link *link, MYSQL_RES *result, const Question *question, json_t *answer)
{
    const MYSQL_FIELD *fields = client.mysql_fetch_fields(result);
    Offset known = {.day = "-"};
    for (MYSQL_ROW row; !link->db->error && (row = client.mysql_fetch_row(result));) {
        const unsigned long *lengths = client.mysql_fetch_lengths(result);
        g_autoptr(json_t) object = json_object();
        for (unsigned i = 0; i < client.mysql_num_fields(result); i++)
            json_object_set_new(object, fields[i].name,
                                question->raw && row[i]
                                    ? json_stringn_nocheck(row[i], lengths[i])
                                    : cell_json(link, &fields[i], row[i], lengths[i], &known));
        if (!link->db->error)
            question_add_row(question, answer, g_steal_pointer(&object));
        if (question->limit && json_array_size(answer) == question->limit)
            break; /* the query's own LIMIT overrides the session's */
    }
}

void mysql_ask(Db *db, const Question *question, json_t *answer)
{
    Link *link = &((Mysql *)db)->asking;
    if (!link_open(link) || !is_plain(link, question))
        return;
    g_autoptr(GString) sql = g_string_new(NULL);
    mysql_expand(sql, question->sql, question->args, NULL,
                 question->describe ? write_null : write_value);
    set_limits(link, question);
    if (question->describe && !db->error) {
        describe(link, sql->str, answer);
        return;
    }
    Millis began = clock_steady();
    g_autoptr(MYSQL_RES) result = db->error ? NULL : link_run(link, sql->str, EX_CONFIG, NULL);
    /* Some functions, when they are cut short, return a value and no error. */
    if (question->timeout && link->handle &&
        (link->code == ER_STATEMENT_TIMEOUT || link->code == MYSQL_QUERY_TIMEOUT ||
         clock_steady() - began >= question->timeout)) {
        g_clear_error(&db->error);
        question_overran(db, question);
    } else if (!result) {
        db_fail(db, EX_CONFIG, "a query must return rows");
    } else if ((misread_a_number(link) && question->args.count) ||
               misread_in_silence(link, question)) {
        db_fail(db, EX_DATAERR, "a text that is no number was compared with a number");
    } else {
        add_rows(link, result, question, answer);
    }
}
