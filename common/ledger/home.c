/*
 * notify_ledger.home names the file, or the table on a server, that the ledger was made in. A copy
 * carries that name to another place; a standby has the same one.
 *
 * A backup can also be written over a file. So in a file, notify_ledger.openings counts the commits
 * that opened attempts, and a mark beside the file repeats the count after each. The mark may lag,
 * as after a crash, but is ahead only of a ledger that has gone back in time.
 */
#include "ledger/home.h"

#include "base/file.h"
#include "base/program.h"
#include "ledger/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MARK_DIGITS = 19 };

static char *mark_path(Db *db)
{
    g_autofree char *real = realpath(db_name(db), NULL);
    return g_strconcat(real ? real : db_name(db), "-mark", NULL);
}

/* 0 if there is none. */
static int64_t read_mark(Db *db)
{
    if (!db_dialect(db)->is_file)
        return 0;
    g_autofree char *path = mark_path(db);
    g_autoptr(GString) text = file_read(path, MARK_DIGITS + 1, NULL);
    return text ? g_ascii_strtoll(text->str, NULL, 10) : 0;
}

/* Whoever may write the ledger may write its mark. */
static int open_mark(Db *db, const char *path)
{
    int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    if (fd >= 0 || errno != ENOENT || stat(db_name(db), &file) != 0)
        return fd;
    fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && (fchmod(fd, file.st_mode & 0666) != 0 ||
                    fchown(fd, geteuid() == 0 ? file.st_uid : (uid_t)-1, file.st_gid) != 0))
        errno = 0; /* it still serves this user */
    return fd;
}

static void write_mark(void *data)
{
    Ledger *ledger = data;
    g_autofree char *path = mark_path(ledger->db);
    int fd = open_mark(ledger->db, path);
    if ((fd < 0 || dprintf(fd, "%0*" PRId64 "\n", MARK_DIGITS, ledger->openings) < 0) &&
        !ledger->mark_failed) {
        complain("%s: %s; without it, a backup that is written over the ledger goes unnoticed",
                 path, g_strerror(errno));
        ledger->mark_failed = true;
    }
    if (fd >= 0)
        close(fd);
}

/* A file's time of birth outlasts a reboot or a remount, which its numbers may not. */
static char *identity(Db *db)
{
    const char *sql = schema_query(db_dialect(db), "identity");
    struct statx file = {0};
    if (sql) {
        g_autoptr(Rows) rows = db_query(db, sql, DB_NO_ARGS);
        return g_strdup(rows_next(rows) && rows_text(rows, 0) ? rows_text(rows, 0) : "");
    }
    if (db_dialect(db)->is_file &&
        statx(AT_FDCWD, db_name(db), 0, STATX_INO | STATX_BTIME, &file) != 0)
        db_fail(db, EX_IOERR, "%s", g_strerror(errno));
    if (!(file.stx_mask & STATX_BTIME) || !file.stx_btime.tv_sec)
        return g_strdup_printf("inode %" PRIu64, (uint64_t)file.stx_ino);
    return g_strdup_printf("born %" PRId64 ".%09u", (int64_t)file.stx_btime.tv_sec,
                           file.stx_btime.tv_nsec);
}

static void refuse_copy(Db *db, const char *why)
{
    db_fail(db, EX_CONFIG,
            "this ledger %s, so it sends nothing. If the original may have sent more since, run "
            "notify-admin init --adopt; if nothing was lost, notify-admin init --moved",
            why);
}

/* A mark that is being written may be read half new, so one that is ahead is read again. */
static void check_mark(Db *db, int64_t mark, int64_t openings)
{
    if (mark > openings && read_mark(db) >= mark)
        refuse_copy(db, "is older than the mark beside it, as after a restore");
}

bool home_check(Db *db)
{
    int64_t mark = read_mark(db); /* first, since the ledger moves on before the mark does */
    g_autoptr(Rows) rows = db_query(db, "SELECT home, openings FROM notify_ledger", DB_NO_ARGS);
    const char *home = rows_next(rows) ? rows_text(rows, 0) : NULL;
    if (!home)
        return false;
    g_autofree char *here = identity(db);
    if (g_str_equal(home, HOME_RETIRED))
        db_fail(db, EX_CONFIG,
                "this ledger has handed its work to a copy, so it sends nothing. Set \"db\" to the "
                "copy; notify-admin copy, run again, brings over what is still enqueued here");
    else if (g_str_equal(home, HOME_UNFINISHED))
        db_fail(db, EX_CONFIG, "this ledger is an unfinished copy; run notify-admin copy again");
    else if (!g_str_equal(home, here))
        refuse_copy(db, "has been restored or copied");
    else
        check_mark(db, mark, rows_integer(rows, 1));
    return true;
}

static int64_t read_openings(Db *db)
{
    return db_query_integer(db, "SELECT openings FROM notify_ledger", DB_NO_ARGS);
}

void home_count_opening(Ledger *ledger)
{
    Db *db = ledger->db;
    if (!db_dialect(db)->is_file || !db_on_commit(db, write_mark, ledger))
        return;
    ledger->openings = read_openings(db);
    check_mark(db, read_mark(db), ledger->openings);
    ledger->openings++;
    db_exec(db, "UPDATE notify_ledger SET openings = ?", DB_ARGS(DB_INT(ledger->openings)));
}

bool ledger_verify_home(Ledger *ledger, GError **error)
{
    home_check(ledger->db);
    return db_check(ledger->db, error);
}

bool home_is(Db *db, const char *word)
{
    return db_query_integer(db, "SELECT 1 FROM notify_ledger WHERE home = ?",
                            DB_ARGS(DB_STR(word)));
}

bool home_set(Ledger *ledger, HomeChange change, GError **error)
{
    Db *db = ledger->db;
    for (bool again = change != HOME_FIRST || !home_check(db); again;
         again = db_commit_or_retry(db)) {
        db_begin(db);
        /* The printed schema lacks them, and the identity may rest on one. */
        const char *guards = schema_query(db_dialect(db), "guards");
        if (guards)
            db_script(db, guards);
        g_autofree char *here = identity(db);
        int64_t mark = read_mark(db), openings = read_openings(db);
        ledger->openings = MAX(mark, openings) + 1;
        db_exec(db, "UPDATE notify_ledger SET home = ?, openings = ?",
                DB_ARGS(DB_STR(here), DB_INT(ledger->openings)));
        if (change == HOME_ADOPTED)
            db_exec(db, "UPDATE notify_ledger SET adopted_at = ?", DB_ARGS(DB_INT(db_now(db))));
        if (db_dialect(db)->is_file)
            db_on_commit(db, write_mark, ledger);
    }
    return db_check(db, error);
}

bool ledger_make_home(Ledger *ledger, HomeChange change, GError **error)
{
    return home_is(ledger->db, HOME_UNFINISHED) ? ledger_verify_home(ledger, error)
                                                : home_set(ledger, change, error);
}

Millis ledger_adopted_at(Ledger *ledger)
{
    return db_query_integer(ledger->db, "SELECT adopted_at FROM notify_ledger", DB_NO_ARGS);
}
