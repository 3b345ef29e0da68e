/* The file: opening it, watching it, and keeping its log short. */
#include "db/sqlite/sqlite.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHECKPOINT_PAGES = 1000, CHECKPOINT_PATIENCE = 10, POLL_INTERVAL = 20 };

bool sqlite_has_moved(Sqlite *self)
{
    int moved = 0;
    sqlite3_file_control(self->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return self->moved = moved;
}

static bool has_changed(Sqlite *self)
{
    g_autoptr(Rows) rows = rows_new();
    self->patience = 0;
    sqlite_run(&self->db, "PRAGMA data_version", rows);
    self->patience = self->db.timeout;
    int64_t before = self->data_version;
    if (rows_next(rows))
        self->data_version = rows_integer(rows, 0);
    return self->data_version != before;
}

bool sqlite_wait(Db *db, int wake_fd, Millis timeout)
{
    Sqlite *self = (Sqlite *)db;
    Millis deadline = clock_steady() + timeout;
    do {
        Millis next = MIN(self->polled_at + POLL_INTERVAL, deadline);
        if (db_sleep(wake_fd, next - clock_steady()))
            return false;
        self->polled_at = clock_steady();
        if (has_changed(self))
            return true;
    } while (self->polled_at < deadline);
    return sqlite_has_moved(self);
}

static int on_busy(void *data, int tries)
{
    Sqlite *self = data;
    return write_gaps_wait(&self->gaps, tries, self->beginning, self->patience);
}

/*
 * Copies the log into the file. Any mode but PASSIVE keeps writers out, so the wait for readers is
 * short, and what cannot be done now is left to the next checkpoint. Never run two in a row: up to
 * SQLite 3.51.2, a commit that races the second can corrupt the file.
 */
static int checkpoint(Sqlite *self, int mode)
{
    self->patience = CHECKPOINT_PATIENCE;
    int result = sqlite3_wal_checkpoint_v2(self->handle, NULL, mode, NULL, NULL);
    self->patience = self->db.timeout;
    return result;
}

/* This hook replaces SQLite's own checkpoints, under which overlapping writers grow the log. */
static int on_commit(void *data, G_GNUC_UNUSED sqlite3 *handle, G_GNUC_UNUSED const char *name,
                     int pages)
{
    ((Sqlite *)data)->log_pages = pages;
    return SQLITE_OK;
}

void sqlite_tend_log(Sqlite *self)
{
    int pages = self->log_pages;
    if (pages < self->checkpointed_at)
        self->checkpointed_at = 0;
    if (pages >= self->checkpointed_at + CHECKPOINT_PAGES) {
        checkpoint(self, pages < 2 * CHECKPOINT_PAGES ? SQLITE_CHECKPOINT_PASSIVE
                                                      : SQLITE_CHECKPOINT_RESTART);
        self->checkpointed_at = pages;
    }
}

void sqlite_scrub(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE) != SQLITE_OK)
        sqlite_report(self, EX_IOERR);
}

char *sqlite_advice(Db *db)
{
    g_autoptr(Rows) mode = db_query(db, "PRAGMA journal_mode", DB_NO_ARGS);
    if (!rows_next(mode) || g_str_equal(rows_text(mode, 0), "wal"))
        return NULL;
    return g_strdup_printf("%s is not in WAL mode, so readers and writers wait for each other; we "
                           "recommend: PRAGMA journal_mode = WAL",
                           db->name);
}

static void *configure_library(G_GNUC_UNUSED void *data)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* spares a lock that all threads would share */
    return NULL;
}

/* By the header, through SQLite's descriptor: closing one of our own would drop its locks. */
static bool would_create_log(Sqlite *self)
{
    enum { VERSION_AT = 19, WAL_VERSION = 2 };
    sqlite3_file *file = NULL;
    char version = 0;
    sqlite3_file_control(self->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (!file || !file->pMethods ||
        file->pMethods->xRead(file, &version, 1, VERSION_AT) != SQLITE_OK)
        return false;
    g_autofree char *index = g_strconcat(sqlite3_db_filename(self->handle, "main"), "-shm", NULL);
    return version == WAL_VERSION && access(index, F_OK) != 0;
}

/* The -wal and -shm files of a user who may only read would stay, and lock the application out. */
static void refuse_reader(Sqlite *self)
{
    Db *db = &self->db;
    if (*db->name && eaccess(sqlite3_db_filename(self->handle, "main"), W_OK) != 0 &&
        (db->access != DB_READ_ONLY || would_create_log(self)))
        db_fail(db, EX_IOERR,
                "this user may not write the file, and even reading it as such could lock the "
                "application out; run this as a user with rights to the file and its folder");
}

static void open_file(Sqlite *self)
{
    Db *db = &self->db;
    int flags = SQLITE_OPEN_NOMUTEX | (db->access == DB_CREATE ? SQLITE_OPEN_CREATE : 0) |
                (db->access == DB_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    /* It will hold addresses and data. SQLite gives its log this mode, and reports any failure. */
    if (db->access == DB_CREATE)
        (void)mknod(db->name, S_IFREG | S_IRUSR | S_IWUSR, 0);
    static GOnce once = G_ONCE_INIT;
    g_once(&once, configure_library, NULL);
    if (sqlite3_open_v2(db->name, &self->handle, flags, NULL) != SQLITE_OK) {
        int cause = sqlite3_system_errno(self->handle);
        db_fail(db, cause == ENOENT ? EX_NOINPUT : EX_IOERR, "%s",
                cause ? g_strerror(cause) : sqlite3_errmsg(self->handle));
        return;
    }
    refuse_reader(self);
    self->patience = db->timeout;
    self->gaps.guest = db->access != DB_OWNER;
    sqlite3_busy_handler(self->handle, on_busy, self);
    sqlite3_wal_hook(self->handle, on_commit, self);
}

void sqlite_connect(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (!self->handle)
        open_file(self);
    struct stat file;
    if (!db->error && db->access == DB_CREATE && stat(db->name, &file) == 0 && file.st_size == 0)
        sqlite_script(db, "PRAGMA journal_mode = WAL");
    /* EXTRA is FULL, and without WAL also syncs the journal's removal, which is the commit. */
    if (!db->error)
        sqlite_script(db, "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;"
                          "PRAGMA journal_size_limit = 16777216");
}

void sqlite_reopen(Sqlite *self)
{
    g_hash_table_remove_all(self->statements);
    g_clear_pointer(&self->handle, sqlite3_close);
    self->moved = false;
    sqlite_connect(&self->db);
    if (self->db.error)
        g_clear_pointer(&self->handle, sqlite3_close);
}
