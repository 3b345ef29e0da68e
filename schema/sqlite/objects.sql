-- All that holds no data of its own. It runs after the migrations, and again to repair a ledger.

PRAGMA writable_schema = OFF;

CREATE UNIQUE INDEX IF NOT EXISTS notify_keys_key
    ON notify_keys (object, recipient, event, tenant, version);
CREATE INDEX IF NOT EXISTS notify_keys_recipient ON notify_keys (recipient);
CREATE INDEX IF NOT EXISTS notify_work_queue ON notify_work (queue, sort_key, turn, due_at)
    WHERE queue IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_wake ON notify_work (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_site ON notify_work (site) WHERE site IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_merged ON notify_work (merged_into)
    WHERE merged_into IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_gathering ON notify_work (gathering, next_at)
    WHERE gathering IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_requests_due ON notify_requests (due_at);
CREATE INDEX IF NOT EXISTS notify_requests_object ON notify_requests (object);
CREATE INDEX IF NOT EXISTS notify_requests_recipient ON notify_requests (recipient);
CREATE INDEX IF NOT EXISTS notify_holds_opens ON notify_holds (opens_at);
CREATE INDEX IF NOT EXISTS notify_holds_wakes ON notify_holds (wakes_on);
CREATE INDEX IF NOT EXISTS notify_limits_forget ON notify_limits (forget_at);
-- Finds a batch of people by one list, however many tenants use the same ids.
CREATE INDEX IF NOT EXISTS notify_contacts_person ON notify_contacts ((tenant || '/' || recipient));
CREATE INDEX IF NOT EXISTS notify_attempt_log_remote ON notify_attempt_log (remote_id)
    WHERE remote_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_receipts_remote ON notify_receipts (remote_id);
CREATE INDEX IF NOT EXISTS notify_receipts_poll ON notify_receipts (poll_at)
    WHERE poll_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_strays_age ON notify_strays (received_at);
CREATE INDEX IF NOT EXISTS notify_strays_intent ON notify_strays (intent_id, revision)
    WHERE intent_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_strays_remote ON notify_strays (remote_id)
    WHERE remote_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_queue_ids_age ON notify_queue_ids (changed_at);

-- History is never rewritten.
DROP TRIGGER IF EXISTS notify_keys_no_update;
CREATE TRIGGER notify_keys_no_update BEFORE UPDATE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be changed'); END;
DROP TRIGGER IF EXISTS notify_keys_no_delete;
CREATE TRIGGER notify_keys_no_delete BEFORE DELETE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be removed'); END;
DROP TRIGGER IF EXISTS notify_work_no_delete;
CREATE TRIGGER notify_work_no_delete BEFORE DELETE ON notify_work
BEGIN SELECT RAISE(ABORT, 'notify: an intent cannot be removed; cancel or prune it'); END;
DROP TRIGGER IF EXISTS notify_attempt_log_no_update;
CREATE TRIGGER notify_attempt_log_no_update BEFORE UPDATE ON notify_attempt_log
WHEN OLD.outcome IS NOT NULL
BEGIN SELECT RAISE(FAIL, 'notify: a finished attempt cannot be changed'); END;
DROP TRIGGER IF EXISTS notify_attempt_log_no_delete;
CREATE TRIGGER notify_attempt_log_no_delete BEFORE DELETE ON notify_attempt_log
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;
DROP TRIGGER IF EXISTS notify_facts_no_update;
CREATE TRIGGER notify_facts_no_update BEFORE UPDATE ON notify_facts
BEGIN SELECT RAISE(ABORT, 'notify: history cannot be changed'); END;
DROP TRIGGER IF EXISTS notify_facts_no_delete;
CREATE TRIGGER notify_facts_no_delete BEFORE DELETE ON notify_facts
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;

-- What an application reads.
DROP VIEW IF EXISTS notify_intents;
CREATE VIEW notify_intents AS
SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.data, w.priority,
    replace(datetime(w.not_before / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || w.not_before, -3) || 'Z' AS not_before,
    replace(datetime(w.expires_at / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || w.expires_at, -3) || 'Z' AS expires_at,
    w.template_version, w.state, w.reason, w.attempts, w.copies_min, w.copies_max, w.delivery,
    replace(datetime(w.created_at / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || w.created_at, -3) || 'Z' AS created_at,
    CASE WHEN w.state = 'pending' THEN replace(datetime(max(w.next_at, coalesce(h.opens_at, 0)) / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || max(w.next_at, coalesce(h.opens_at, 0)), -3) || 'Z' END AS next_at,
    w.merged_into
FROM notify_keys k
JOIN notify_work w ON w.id = k.id
LEFT JOIN notify_holds h ON h.name = w.queue AND h.opens_at < 253402300799999;

DROP VIEW IF EXISTS notify_attempts;
CREATE VIEW notify_attempts AS
SELECT intent_id, n, claim, worker,
    replace(datetime(started_at / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || started_at, -3) || 'Z' AS started_at,
    replace(datetime(ended_at / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || ended_at, -3) || 'Z' AS ended_at,
    route, site, template, sign_name, directory_version, address, message_id,
    stage, outcome, code, reply, remote_id
FROM notify_attempt_log;

-- What an application writes.
DROP VIEW IF EXISTS notify_enqueue;
CREATE VIEW notify_enqueue AS
SELECT NULL AS tenant, NULL AS event, NULL AS object, NULL AS version, NULL AS recipient,
    NULL AS site, NULL AS data, NULL AS priority, NULL AS not_before, NULL AS expires_at,
    NULL AS template_version
WHERE 0;

-- The caller's OR IGNORE or OR REPLACE applies in here too. Hence RAISE rather than NOT NULL, and
-- ON CONFLICT rather than OR IGNORE. The JSON functions may be absent, so the sender reads data.
DROP TRIGGER IF EXISTS notify_enqueue_insert;
CREATE TRIGGER notify_enqueue_insert INSTEAD OF INSERT ON notify_enqueue
BEGIN
    SELECT RAISE(ABORT, 'notify_enqueue: event is required')
    WHERE coalesce(CAST(NEW.event AS TEXT), '') = '';
    SELECT RAISE(ABORT, 'notify_enqueue: object is required')
    WHERE coalesce(CAST(NEW.object AS TEXT), '') = '';

    -- 42, 42.0, '42' and x'3432' are one key.
    INSERT INTO notify_keys (tenant, event, object, version, recipient) VALUES (
        coalesce(nullif(CAST(CASE WHEN typeof(NEW.tenant) = 'real' AND NEW.tenant = CAST(NEW.tenant AS INTEGER)
            THEN CAST(NEW.tenant AS INTEGER) ELSE NEW.tenant END AS TEXT), ''), 'default'),
        CAST(CASE WHEN typeof(NEW.event) = 'real' AND NEW.event = CAST(NEW.event AS INTEGER)
            THEN CAST(NEW.event AS INTEGER) ELSE NEW.event END AS TEXT),
        CAST(CASE WHEN typeof(NEW.object) = 'real' AND NEW.object = CAST(NEW.object AS INTEGER)
            THEN CAST(NEW.object AS INTEGER) ELSE NEW.object END AS TEXT),
        coalesce(nullif(CAST(CASE WHEN typeof(NEW.version) = 'real' AND NEW.version = CAST(NEW.version AS INTEGER)
            THEN CAST(NEW.version AS INTEGER) ELSE NEW.version END AS TEXT), ''), '1'),
        coalesce(CAST(CASE WHEN typeof(NEW.recipient) = 'real' AND NEW.recipient = CAST(NEW.recipient AS INTEGER)
            THEN CAST(NEW.recipient AS INTEGER) ELSE NEW.recipient END AS TEXT), ''))
    ON CONFLICT DO NOTHING;

    INSERT INTO notify_work (id, queue, sort_key, turn, due_at, next_at, wake_at, reason,
        created_at, changed_at, site, priority, not_before, expires_at, template_version, defect, data,
        zero_priority)
    SELECT id, CASE WHEN due > now THEN 'later'
            ELSE 'due:' || substr(event, 1, 100) || char(9) || substr(site, 1, 100) END,
        CASE WHEN due > now THEN 0 WHEN priority = 0 THEN 2000000000 ELSE -coalesce(priority, 0) END,
        CASE WHEN due > now THEN '' ELSE substr(tenant, 1, 100) END, due, due,
        CASE WHEN due > now THEN min(due, coalesce(expires_at, due)) END,
        CASE WHEN due > now THEN 'not_before' END,
        now, now, nullif(site, ''),
        coalesce(priority, 0), not_before, expires_at, template_version,
        CASE
            WHEN priority IS NULL AND NEW.priority <> ''
                THEN 'priority is not a whole number of at most nine digits'
            WHEN template_version IS NULL AND NEW.template_version <> ''
                THEN 'template_version is not a whole number from 1'
            WHEN not_before IS NULL AND NEW.not_before <> '' THEN 'not_before is not a time'
            WHEN expires_at IS NULL AND NEW.expires_at <> '' THEN 'expires_at is not a time'
            WHEN too_large THEN 'data is larger than 256 KiB'
            WHEN instr(whole_key || coalesce(NEW.data, ''), char(0))
                THEN 'the key or data holds a NUL character'
        END,
        CASE WHEN NOT too_large THEN nullif(CAST(NEW.data AS TEXT), '') END,
        priority IS 0
    FROM (
        SELECT id, event, tenant, now,
            tenant || event || object || version || recipient AS whole_key,
            coalesce(CAST(CASE WHEN typeof(NEW.site) = 'real' AND NEW.site = CAST(NEW.site AS INTEGER)
                THEN CAST(NEW.site AS INTEGER) ELSE NEW.site END AS TEXT), '') AS site,
            max(now, CASE WHEN opens <= 253402300799999 THEN opens ELSE 0 END) AS due,
            CASE WHEN opens <= 253402300799999 THEN max(opens, 1) END AS not_before,
            CASE WHEN closes <= 253402300799999 THEN max(closes, 1) END AS expires_at,
            CASE WHEN CAST(NEW.priority AS INTEGER) = NEW.priority
                AND CAST(NEW.priority AS INTEGER) BETWEEN -999999999 AND 999999999
                THEN CAST(NEW.priority AS INTEGER) END AS priority,
            CASE WHEN CAST(NEW.template_version AS INTEGER) = NEW.template_version
                AND CAST(NEW.template_version AS INTEGER) BETWEEN 1 AND 999999999
                THEN CAST(NEW.template_version AS INTEGER) END AS template_version,
            coalesce(length(CAST(NEW.data AS BLOB)), 0) > 262144 AS too_large
        FROM notify_keys, (
            SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now,
                max(CASE WHEN opening THEN millis END) AS opens,
                max(CASE WHEN NOT opening THEN millis END) AS closes
            FROM (
                -- As time_parse: a count whose size tells its unit, or a date, by default in UTC.
                SELECT opening, CAST(round(CASE
                    WHEN t NOT GLOB '*[^0-9.]*' AND '.' || t || '.' NOT GLOB '*..*'
                        AND t NOT GLOB '*.*.*' THEN CASE
                        WHEN n BETWEEN 2440587.5 AND 2488070 THEN (n - 2440587.5) * 86400000
                        WHEN n BETWEEN 19e6 AND 21e6 OR n BETWEEN 19e10 AND 21e10 THEN NULL
                        WHEN n < 253402300800 THEN n * 1000
                        WHEN n <= 1e13 THEN n
                        WHEN n BETWEEN 1e15 AND 1e16 THEN n / 1e3
                        WHEN n BETWEEN 62e16 AND 67e16 THEN n / 1e4 - 62135596800000
                        WHEN n BETWEEN 1e18 AND 9e18 THEN n / 1e6
                    END
                    WHEN date(substr(t, 1, 10), '+0 days') = substr(t, 1, 10) AND t > '0001'
                        AND (length(t) = 10 OR substr(t, 11, 3) GLOB '[T ][0-2][0-9]')
                        AND substr(t, 12, 2) < '24' AND substr(s, 8) NOT GLOB '*[^0-9]*'
                    THEN (julianday(substr(t, 1, 16)
                        || replace(replace(substr(s, 1, 7), ',', '.'), ':60', ':59') || CASE
                        WHEN z IN (' ', 'Z ', 'UTC ', 'GMT ') OR z GLOB 'Z[[]*' THEN ''
                        WHEN z GLOB '[+-][0-9][0-9] ' THEN substr(z, 1, 3) || ':00'
                        WHEN z GLOB '[+-][0-9][0-9][0-9][0-9][ []*'
                            THEN substr(z, 1, 3) || ':' || substr(z, 4, 2)
                        WHEN z GLOB '[+-]*' AND (substr(z, 7) GLOB '[ []*' OR substr(z, 7) = ':00 ')
                            THEN substr(z, 1, 6)
                    END) - 2440587.5) * 86400000
                END) AS INTEGER) AS millis
                FROM (
                    -- s is what follows the minutes, up to the zone, z.
                    SELECT opening, t, t + 0 AS n, z,
                        rtrim(substr(substr(t, 1, length(t) + 1 - length(z)), 17)) AS s
                    FROM (SELECT *, ltrim(substr(t, 17), '0123456789:., ') || ' ' AS z FROM (
                        SELECT 1 AS opening, upper(trim(NEW.not_before, char(9, 10, 13, 32))) AS t
                        UNION ALL SELECT 0, upper(trim(NEW.expires_at, char(9, 10, 13, 32))) LIMIT 2)
                        WHERE t <> '' LIMIT 2) LIMIT 2
                ) LIMIT 2
            )
            LIMIT 1 -- keeps SQLite from copying these expressions into each of their uses
        )
        WHERE changes() = 1 AND id = last_insert_rowid()
    );
END;

-- The intents that each standing cancel or erase applies to.
DROP VIEW IF EXISTS notify_withdrawn;
CREATE VIEW notify_withdrawn AS
SELECT k.id, r.seq, r.verb, r.asked_at
FROM notify_requests r JOIN notify_keys k ON k.object = r.object
WHERE r.verb = 'cancel' AND k.id <= r.through AND k.event = r.event AND k.tenant = r.tenant
    AND (r.version IS NULL OR k.version = r.version)
    AND (r.recipient IS NULL OR k.recipient = r.recipient)
UNION ALL
SELECT k.id, r.seq, r.verb, r.asked_at
FROM notify_requests r JOIN notify_keys k ON k.recipient = r.recipient
WHERE r.verb = 'erase' AND k.id <= r.through AND k.tenant = r.tenant;

-- The choices on record and those still to be recorded, but for any that a later one replaces.
DROP VIEW IF EXISTS notify_preferences;
CREATE VIEW notify_preferences AS
SELECT tenant, recipient, event, subscribed,
    replace(datetime(changed_at / 1000, 'unixepoch'), ' ', 'T')
        || '.' || substr('00' || changed_at, -3) || 'Z' AS changed_at
FROM (SELECT tenant, recipient, event, subscribed, changed_at, 0 AS seq FROM notify_subscriptions
    UNION ALL SELECT tenant, recipient, event, subscribed, asked_at, seq FROM notify_requests
    WHERE verb = 'subscribe' AND stage = 0) AS c
WHERE NOT EXISTS (SELECT 1 FROM notify_requests r
    WHERE r.recipient = c.recipient AND r.tenant = c.tenant AND r.event IN ('', c.event)
        AND r.verb = 'subscribe' AND r.stage = 0 AND r.seq > c.seq);

-- What else an application writes.
DROP VIEW IF EXISTS notify_cancel;
CREATE VIEW notify_cancel AS
SELECT NULL AS tenant, NULL AS event, NULL AS object, NULL AS version,
    NULL AS recipient
WHERE 0;
DROP VIEW IF EXISTS notify_subscribe;
CREATE VIEW notify_subscribe AS
SELECT NULL AS tenant, NULL AS recipient, NULL AS event, NULL AS subscribed
WHERE 0;
DROP VIEW IF EXISTS notify_erase;
CREATE VIEW notify_erase AS
SELECT NULL AS tenant, NULL AS recipient
WHERE 0;

DROP TRIGGER IF EXISTS notify_cancel_insert;
CREATE TRIGGER notify_cancel_insert INSTEAD OF INSERT ON notify_cancel
BEGIN
    SELECT RAISE(ABORT, 'notify_cancel: event is required')
    WHERE coalesce(CAST(NEW.event AS TEXT), '') = '';
    SELECT RAISE(ABORT, 'notify_cancel: object is required')
    WHERE coalesce(CAST(NEW.object AS TEXT), '') = '';
    INSERT INTO notify_requests (verb, tenant, event, object, version, recipient, through, asked_at)
    VALUES ('cancel',
        coalesce(nullif(CAST(CASE WHEN typeof(NEW.tenant) = 'real' AND NEW.tenant = CAST(NEW.tenant AS INTEGER)
            THEN CAST(NEW.tenant AS INTEGER) ELSE NEW.tenant END AS TEXT), ''), 'default'),
        coalesce(CAST(CASE WHEN typeof(NEW.event) = 'real' AND NEW.event = CAST(NEW.event AS INTEGER)
            THEN CAST(NEW.event AS INTEGER) ELSE NEW.event END AS TEXT), ''),
        CAST(CASE WHEN typeof(NEW.object) = 'real' AND NEW.object = CAST(NEW.object AS INTEGER)
            THEN CAST(NEW.object AS INTEGER) ELSE NEW.object END AS TEXT),
        nullif(CAST(CASE WHEN typeof(NEW.version) = 'real' AND NEW.version = CAST(NEW.version AS INTEGER)
            THEN CAST(NEW.version AS INTEGER) ELSE NEW.version END AS TEXT), ''),
        nullif(CAST(CASE WHEN typeof(NEW.recipient) = 'real' AND NEW.recipient = CAST(NEW.recipient AS INTEGER)
            THEN CAST(NEW.recipient AS INTEGER) ELSE NEW.recipient END AS TEXT), ''),
        (SELECT coalesce(max(id), 0) FROM notify_keys),
        CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER));
END;

DROP TRIGGER IF EXISTS notify_subscribe_insert;
CREATE TRIGGER notify_subscribe_insert INSTEAD OF INSERT ON notify_subscribe
BEGIN
    SELECT RAISE(ABORT, 'notify_subscribe: recipient is required')
    WHERE coalesce(CAST(NEW.recipient AS TEXT), '') = '';
    SELECT RAISE(ABORT, 'notify_subscribe: subscribed must be true or false')
    WHERE coalesce(lower(NEW.subscribed), '') NOT IN ('1', 't', 'true', '0', 'f', 'false');
    INSERT INTO notify_requests (verb, tenant, recipient, event, subscribed, asked_at)
    VALUES ('subscribe',
        coalesce(nullif(CAST(CASE WHEN typeof(NEW.tenant) = 'real' AND NEW.tenant = CAST(NEW.tenant AS INTEGER)
            THEN CAST(NEW.tenant AS INTEGER) ELSE NEW.tenant END AS TEXT), ''), 'default'),
        nullif(CAST(CASE WHEN typeof(NEW.recipient) = 'real' AND NEW.recipient = CAST(NEW.recipient AS INTEGER)
            THEN CAST(NEW.recipient AS INTEGER) ELSE NEW.recipient END AS TEXT), ''),
        coalesce(CAST(CASE WHEN typeof(NEW.event) = 'real' AND NEW.event = CAST(NEW.event AS INTEGER)
            THEN CAST(NEW.event AS INTEGER) ELSE NEW.event END AS TEXT), ''),
        lower(NEW.subscribed) IN ('1', 't', 'true'),
        CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER));
END;

DROP TRIGGER IF EXISTS notify_erase_insert;
CREATE TRIGGER notify_erase_insert INSTEAD OF INSERT ON notify_erase
BEGIN
    SELECT RAISE(ABORT, 'notify_erase: recipient is required')
    WHERE coalesce(CAST(NEW.recipient AS TEXT), '') = '';
    INSERT INTO notify_requests (verb, tenant, recipient, through, asked_at)
    VALUES ('erase',
        coalesce(nullif(CAST(CASE WHEN typeof(NEW.tenant) = 'real' AND NEW.tenant = CAST(NEW.tenant AS INTEGER)
            THEN CAST(NEW.tenant AS INTEGER) ELSE NEW.tenant END AS TEXT), ''), 'default'),
        nullif(CAST(CASE WHEN typeof(NEW.recipient) = 'real' AND NEW.recipient = CAST(NEW.recipient AS INTEGER)
            THEN CAST(NEW.recipient AS INTEGER) ELSE NEW.recipient END AS TEXT), ''),
        (SELECT coalesce(max(id), 0) FROM notify_keys),
        CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER));
END;
