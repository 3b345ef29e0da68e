-- The ledger of notify-outbox, for SQLite 3.24 and later; see notify-ledger(5).
-- Every statement is safe to run again, which is how a ledger is repaired.
-- Times are milliseconds since the Unix epoch; flags are 0 or 1.

CREATE TABLE IF NOT EXISTS notify_ledger (
    version INTEGER NOT NULL,
    key_check TEXT
);

-- Written once and never changed or pruned: one key makes one intent.
CREATE TABLE IF NOT EXISTS notify_keys (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    event TEXT NOT NULL,
    object TEXT NOT NULL,
    version TEXT NOT NULL,
    recipient TEXT NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS notify_keys_key
    ON notify_keys (object, recipient, event, tenant, version);

-- The rest of an intent, under the same id.
CREATE TABLE IF NOT EXISTS notify_work (
    id INTEGER PRIMARY KEY,
    -- Where it is found without a scan. Within a lane, by rank and then due_at:
    --   event:NAME  pending; rank is minus the priority, due_at is next_at
    --   route:ID    pending, held for that route's pause or rate; likewise
    --   query       pending after a failed query; likewise
    --   leased      claimed, or with an attempt open; due_at is lease_until
    --   review      in review since due_at
    --   troubled    failed, expired or skipped for a defect at due_at
    --   watched     accepted and unconfirmed; overdue from due_at
    -- Rank is 0 in the last four. All other intents have no lane.
    lane TEXT,
    rank INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER,
    wake_at INTEGER, -- the deadline of a pending intent that its lane may not release in time
    revision INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'pending',
    reason TEXT,
    delivery TEXT,
    next_at INTEGER,
    changed_at INTEGER,
    deadline INTEGER,
    held_for TEXT,
    cancelling INTEGER NOT NULL DEFAULT 0,
    pruned INTEGER NOT NULL DEFAULT 0,
    claim INTEGER NOT NULL DEFAULT 0,
    claimed_at INTEGER,
    lease INTEGER,
    renewed_after INTEGER NOT NULL DEFAULT 0,
    renewed_at INTEGER,
    attempts INTEGER NOT NULL DEFAULT 0,
    facts INTEGER NOT NULL DEFAULT 0,
    copies_min INTEGER NOT NULL DEFAULT 0,
    copies_max INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    site TEXT,
    priority INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER,
    expires_at INTEGER,
    template_version INTEGER,
    defect TEXT, -- what was wrong with the INSERT; such an intent is skipped as bad_data
    data TEXT
);
CREATE INDEX IF NOT EXISTS notify_work_lane ON notify_work (lane, rank, due_at)
    WHERE lane IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_wake ON notify_work (wake_at) WHERE wake_at IS NOT NULL;

-- An attempt is open while its outcome is NULL.
CREATE TABLE IF NOT EXISTS notify_attempt_log (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    claim INTEGER NOT NULL,
    claimed_at INTEGER,
    started_at INTEGER NOT NULL,
    worker TEXT NOT NULL,
    route TEXT NOT NULL,
    site TEXT,
    why_main TEXT,
    provider TEXT NOT NULL,
    template TEXT,
    sign_name TEXT,
    directory_version TEXT,
    address TEXT,
    fingerprint TEXT,
    message_id TEXT NOT NULL,
    retry_after INTEGER NOT NULL,
    resend_after INTEGER NOT NULL,
    next_step INTEGER NOT NULL,
    paced INTEGER NOT NULL DEFAULT 0,
    ended_at INTEGER,
    outcome TEXT,
    stage TEXT,
    blame TEXT,
    code TEXT,
    reply TEXT,
    remote_id TEXT,
    lapsed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (intent_id, n)
) WITHOUT ROWID;

-- Claims that ended without an attempt, evidence, and operators' decisions.
CREATE TABLE IF NOT EXISTS notify_facts (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    attempt INTEGER,
    claim INTEGER,
    claimed_at INTEGER,
    reason TEXT,
    outcome TEXT,
    blame TEXT,
    evidence TEXT,
    source TEXT,
    code TEXT,
    remote_id TEXT,
    note TEXT,
    PRIMARY KEY (intent_id, n)
) WITHOUT ROWID;

-- A route has a row once it has been paused, limited or in trouble.
CREATE TABLE IF NOT EXISTS notify_routes (
    route TEXT NOT NULL PRIMARY KEY,
    pause TEXT, -- NULL, automatic or manual
    why TEXT,
    paused_at INTEGER,
    failures INTEGER,
    probe_at INTEGER,
    prober TEXT,
    settings TEXT,
    lost INTEGER,
    refused INTEGER,
    last_intent INTEGER,
    held_under TEXT,
    held_changed_at INTEGER,
    throttled_until INTEGER,
    pace_us INTEGER,
    feeder TEXT
) WITHOUT ROWID;

-- Recent sends that count against a rate. The scope is a route, or a route and an address.
CREATE TABLE IF NOT EXISTS notify_pace (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    scope TEXT NOT NULL,
    at INTEGER NOT NULL, -- when the attempt ended; the far future while it is open
    keep_for INTEGER NOT NULL,
    forget_at INTEGER NOT NULL,
    PRIMARY KEY (intent_id, n, scope)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS notify_pace_scope ON notify_pace (scope, at);
CREATE INDEX IF NOT EXISTS notify_pace_forget ON notify_pace (forget_at);

-- Each worker's share of a route's "connections".
CREATE TABLE IF NOT EXISTS notify_connections (
    route TEXT NOT NULL,
    worker TEXT NOT NULL,
    held INTEGER NOT NULL,
    since INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    PRIMARY KEY (route, worker)
) WITHOUT ROWID;

-- The built-in directory.
CREATE TABLE IF NOT EXISTS notify_contacts (
    recipient TEXT NOT NULL,
    tenant TEXT NOT NULL,
    email TEXT,
    phone TEXT,
    locale TEXT,
    timezone TEXT,
    disabled INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (recipient, tenant)
) WITHOUT ROWID;
-- Finds a batch of people by one list, however many tenants use the same ids.
CREATE INDEX IF NOT EXISTS notify_contacts_person ON notify_contacts ((tenant || '/' || recipient));

-- The row for an event overrides the row for all events, whose event is ''.
CREATE TABLE IF NOT EXISTS notify_subscriptions (
    recipient TEXT NOT NULL,
    tenant TEXT NOT NULL,
    event TEXT NOT NULL,
    subscribed INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    PRIMARY KEY (recipient, tenant, event)
) WITHOUT ROWID;

-- An address is suppressed while attempt_at > lifted_at. The fingerprint covers the tenant.
CREATE TABLE IF NOT EXISTS notify_suppressions (
    fingerprint TEXT NOT NULL PRIMARY KEY,
    cause TEXT, -- dead or complained
    intent_id INTEGER,
    attempt_at INTEGER NOT NULL DEFAULT 0,
    lifted_at INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- Each SMS attempt that a server took or may have taken: finds it by the provider's own id, and
-- says when to ask about it next.
CREATE TABLE IF NOT EXISTS notify_receipts (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    remote_id TEXT,
    poll_at INTEGER, -- NULL once there is nothing more to learn
    PRIMARY KEY (intent_id, n)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS notify_receipts_remote ON notify_receipts (remote_id);
CREATE INDEX IF NOT EXISTS notify_receipts_poll ON notify_receipts (poll_at)
    WHERE poll_at IS NOT NULL;

-- Evidence that matches nothing yet. It may wait for an intent to move on from a revision, or for
-- a provider's id to appear in notify_receipts.
CREATE TABLE IF NOT EXISTS notify_strays (
    digest TEXT NOT NULL PRIMARY KEY,
    received_at INTEGER NOT NULL,
    intent_id INTEGER,
    revision INTEGER,
    remote_id TEXT,
    report TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS notify_strays_age ON notify_strays (received_at);
CREATE INDEX IF NOT EXISTS notify_strays_intent ON notify_strays (intent_id, revision)
    WHERE intent_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_strays_remote ON notify_strays (remote_id)
    WHERE remote_id IS NOT NULL;

-- A week of the lines in a relay's log that open or close a queue id of ours, or whose message is
-- not known.
CREATE TABLE IF NOT EXISTS notify_queue_lines (
    queue TEXT NOT NULL,
    digest TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    instance TEXT NOT NULL,
    step INTEGER NOT NULL,
    at INTEGER NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (queue, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS notify_queue_lines_age ON notify_queue_lines (received_at);

-- Where each scan stopped, in values of its rows' "since". A scan whose event is off has no row.
CREATE TABLE IF NOT EXISTS notify_scans (
    scan TEXT NOT NULL PRIMARY KEY,
    event TEXT NOT NULL,
    stale_after INTEGER NOT NULL,
    through INTEGER NOT NULL,
    left_from INTEGER NOT NULL, -- what a full batch left over; nothing if left_from > left_to
    left_to INTEGER NOT NULL
) WITHOUT ROWID;

-- History is never rewritten.
CREATE TRIGGER IF NOT EXISTS notify_keys_no_update BEFORE UPDATE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be changed'); END;

CREATE TRIGGER IF NOT EXISTS notify_keys_no_delete BEFORE DELETE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be removed'); END;

CREATE TRIGGER IF NOT EXISTS notify_work_no_delete BEFORE DELETE ON notify_work
BEGIN SELECT RAISE(ABORT, 'notify: an intent cannot be removed; cancel or prune it'); END;

CREATE TRIGGER IF NOT EXISTS notify_attempt_log_no_update BEFORE UPDATE ON notify_attempt_log
WHEN OLD.outcome IS NOT NULL
BEGIN SELECT RAISE(FAIL, 'notify: a finished attempt cannot be changed'); END;

CREATE TRIGGER IF NOT EXISTS notify_attempt_log_no_delete BEFORE DELETE ON notify_attempt_log
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;

CREATE TRIGGER IF NOT EXISTS notify_facts_no_update BEFORE UPDATE ON notify_facts
BEGIN SELECT RAISE(ABORT, 'notify: history cannot be changed'); END;

CREATE TRIGGER IF NOT EXISTS notify_facts_no_delete BEFORE DELETE ON notify_facts
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;

-- What an application reads.
CREATE VIEW IF NOT EXISTS notify_intents AS
SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.data, w.priority,
    strftime('%Y-%m-%dT%H:%M:%fZ', w.not_before / 1000.0, 'unixepoch') AS not_before,
    strftime('%Y-%m-%dT%H:%M:%fZ', w.expires_at / 1000.0, 'unixepoch') AS expires_at,
    w.template_version, w.state, w.reason, w.attempts, w.copies_min, w.copies_max, w.delivery,
    strftime('%Y-%m-%dT%H:%M:%fZ', w.created_at / 1000.0, 'unixepoch') AS created_at,
    CASE WHEN w.state = 'pending' THEN strftime('%Y-%m-%dT%H:%M:%fZ',
        max(w.next_at, coalesce(r.throttled_until, 0),
            CASE WHEN r.pause = 'automatic' THEN coalesce(r.probe_at, 0) ELSE 0 END) / 1000.0,
        'unixepoch') END AS next_at
FROM notify_keys k
JOIN notify_work w ON w.id = k.id
LEFT JOIN notify_routes r ON r.route = w.held_for;

CREATE VIEW IF NOT EXISTS notify_attempts AS
SELECT intent_id, n, claim, worker,
    strftime('%Y-%m-%dT%H:%M:%fZ', started_at / 1000.0, 'unixepoch') AS started_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', ended_at / 1000.0, 'unixepoch') AS ended_at,
    route, site, template, sign_name, directory_version, address, message_id,
    stage, outcome, code, reply, remote_id
FROM notify_attempt_log;

-- What an application writes.
CREATE VIEW IF NOT EXISTS notify_enqueue AS
SELECT NULL AS tenant, NULL AS event, NULL AS object, NULL AS version, NULL AS recipient,
    NULL AS site, NULL AS data, NULL AS priority, NULL AS not_before, NULL AS expires_at,
    NULL AS template_version
WHERE 0;

-- The caller's OR IGNORE or OR REPLACE applies in here too. Hence RAISE rather than NOT NULL, and
-- ON CONFLICT rather than OR IGNORE. The JSON functions may be absent, so the sender reads data.
CREATE TRIGGER IF NOT EXISTS notify_enqueue_insert INSTEAD OF INSERT ON notify_enqueue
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

    INSERT INTO notify_work (id, lane, rank, due_at, next_at, wake_at, reason, created_at,
        changed_at, site, priority, not_before, expires_at, template_version, defect, data)
    SELECT id, 'event:' || substr(event, 1, 200), -coalesce(priority, 0), due, due,
        CASE WHEN expires_at < due THEN expires_at END,
        CASE WHEN due > now THEN 'not_before' END,
        now, now,
        nullif(CAST(CASE WHEN typeof(NEW.site) = 'real' AND NEW.site = CAST(NEW.site AS INTEGER)
            THEN CAST(NEW.site AS INTEGER) ELSE NEW.site END AS TEXT), ''),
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
        CASE WHEN NOT too_large THEN nullif(CAST(NEW.data AS TEXT), '') END
    FROM (
        SELECT id, event, tenant || event || object || version || recipient AS whole_key, now,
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
            -- A time is epoch seconds or a date, which is in UTC unless it has a zone.
            SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now,
            CAST(CASE
                WHEN a GLOB '[0-9]*' AND a NOT GLOB '*[^0-9.]*'
                    AND a NOT GLOB '*.*.*' THEN round(a * 1000)
                WHEN date(substr(a, 1, 10), '+0 days') = substr(a, 1, 10)
                    THEN round((julianday(a) - 2440587.5) * 86400000)
            END AS INTEGER) AS opens,
            CAST(CASE
                WHEN b GLOB '[0-9]*' AND b NOT GLOB '*[^0-9.]*'
                    AND b NOT GLOB '*.*.*' THEN round(b * 1000)
                WHEN date(substr(b, 1, 10), '+0 days') = substr(b, 1, 10)
                    THEN round((julianday(b) - 2440587.5) * 86400000)
            END AS INTEGER) AS closes
            FROM (SELECT upper(trim(NEW.not_before)) AS a, upper(trim(NEW.expires_at)) AS b)
            LIMIT 1 -- keeps SQLite from copying these expressions into each of their uses
        )
        WHERE changes() = 1 AND id = last_insert_rowid()
    );
END;

INSERT INTO notify_ledger (version) SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM notify_ledger);
UPDATE notify_ledger SET version = 1 WHERE version < 1;
