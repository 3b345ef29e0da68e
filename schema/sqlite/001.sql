-- The ledger of notify-outbox, for SQLite 3.24 and later; see notify-ledger(5).
-- Format 1. Each numbered file runs once, in order, and never changes after its release.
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

-- Where each scan stopped, in values of its rows' "since". A scan whose event is off has no row.
CREATE TABLE IF NOT EXISTS notify_scans (
    scan TEXT NOT NULL PRIMARY KEY,
    event TEXT NOT NULL,
    stale_after INTEGER NOT NULL,
    through INTEGER NOT NULL,
    left_from INTEGER NOT NULL, -- what a full batch left over; nothing if left_from > left_to
    left_to INTEGER NOT NULL
) WITHOUT ROWID;
