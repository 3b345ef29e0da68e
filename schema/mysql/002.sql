-- Format 2. Times are milliseconds since the Unix epoch; flags are 0 or 1. The columns are those of
-- schema/postgres/, which explains them.
--
-- A change of the schema commits by itself, so each statement is safe to repeat, and a table brings
-- its own indexes. Each server has its own name for the collation that tells every text from every
-- other, and takes the other's for a comment. An index holds 768 characters.

ALTER TABLE notify_ledger ADD COLUMN home text;
ALTER TABLE notify_ledger ADD COLUMN openings bigint NOT NULL DEFAULT 0;
ALTER TABLE notify_ledger ADD COLUMN adopted_at bigint;
ALTER TABLE notify_ledger ADD COLUMN retired_at bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_at bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_through bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_from text;
ALTER TABLE notify_ledger ADD COLUMN forwarded_keys bigint;
ALTER TABLE notify_ledger ADD COLUMN former_keys longtext;
ALTER TABLE notify_ledger ADD COLUMN views text;

-- What an application writes. Nothing is unique but seq, so an INSERT waits for nobody, and unlike
-- AUTO_INCREMENT uuid_short() leaves LAST_INSERT_ID() alone. ledger/inbox.c moves the rows on.
CREATE TABLE IF NOT EXISTS notify_enqueue (
    tenant longtext,
    event longtext,
    object longtext,
    version longtext,
    recipient longtext,
    site longtext,
    data longtext,
    priority longtext,
    not_before longtext,
    expires_at longtext,
    template_version longtext,
    seq bigint NOT NULL DEFAULT (uuid_short() & 9223372036854775807) PRIMARY KEY,
    at_utc datetime(3) NOT NULL DEFAULT (utc_timestamp(3)),
    at_local datetime(3) NOT NULL DEFAULT current_timestamp(3), -- tells the session's zone
    digest char(40) CHARSET ascii COLLATE ascii_bin AS (left(sha2(concat(
        length(coalesce(nullif(tenant, ''), 'default')), ':', coalesce(nullif(tenant, ''), 'default'),
        length(event), ':', event, length(object), ':', object,
        length(coalesce(nullif(version, ''), '1')), ':', coalesce(nullif(version, ''), '1'),
        coalesce(recipient, '')), 256), 40)) STORED,
    INDEX (digest),
    CONSTRAINT `notify_enqueue: event is required` CHECK (coalesce(length(event), 0) > 0),
    CONSTRAINT `notify_enqueue: object is required` CHECK (coalesce(length(object), 0) > 0)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

-- The application writes here too, through views that each show one verb's columns.
CREATE TABLE IF NOT EXISTS notify_requests (
    seq bigint NOT NULL DEFAULT (uuid_short() & 9223372036854775807) PRIMARY KEY,
    tenant longtext,
    event longtext,
    object longtext,
    version longtext,
    recipient longtext,
    choice longtext, -- subscribed, as it was written
    verb varchar(32) NOT NULL DEFAULT (CASE WHEN object IS NOT NULL THEN 'cancel'
        WHEN choice IS NOT NULL THEN 'subscribe' ELSE 'erase' END),
    subscribed bigint DEFAULT (lower(choice) IN ('1', 't', 'true')),
    through bigint, -- only of a request that was copied from another database
    asked_at bigint NOT NULL
        DEFAULT (timestampdiff(microsecond, '1970-01-01', utc_timestamp(3)) DIV 1000),
    stage bigint NOT NULL DEFAULT 0,
    forwarded bigint,
    due_at bigint NOT NULL DEFAULT 0,
    INDEX (due_at),
    INDEX (object(100)),
    INDEX (recipient(100))
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_keys (
    id bigint NOT NULL PRIMARY KEY,
    tenant longtext NOT NULL,
    event longtext NOT NULL,
    object longtext NOT NULL,
    version longtext NOT NULL,
    recipient longtext NOT NULL,
    seq bigint, -- its place among the requests; NULL if it was copied from another database
    digest char(40) CHARSET ascii COLLATE ascii_bin AS (left(sha2(concat(
        length(tenant), ':', tenant, length(event), ':', event, length(object), ':', object,
        length(version), ':', version, recipient), 256), 40)) STORED,
    UNIQUE (digest),
    INDEX (object(100), recipient(100)),
    INDEX (recipient(100))
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_work (
    id bigint NOT NULL PRIMARY KEY,
    queue varchar(600),
    sort_key bigint NOT NULL DEFAULT 0,
    turn varchar(100) NOT NULL DEFAULT '',
    due_at bigint,
    wake_at bigint,
    revision bigint NOT NULL DEFAULT 0,
    state varchar(32) NOT NULL DEFAULT 'pending',
    reason varchar(32),
    delivery varchar(32),
    next_at bigint,
    changed_at bigint,
    deadline bigint,
    held_for varchar(400),
    cancelling bigint NOT NULL DEFAULT 0,
    pruned bigint NOT NULL DEFAULT 0,
    claim bigint NOT NULL DEFAULT 0,
    claimer varchar(400),
    claimed_at bigint,
    lease bigint,
    retried_after bigint NOT NULL DEFAULT 0,
    retried_at bigint,
    attempts bigint NOT NULL DEFAULT 0,
    facts bigint NOT NULL DEFAULT 0,
    copies_min bigint NOT NULL DEFAULT 0,
    copies_max bigint NOT NULL DEFAULT 0,
    created_at bigint NOT NULL,
    site longtext,
    priority bigint NOT NULL DEFAULT 0,
    not_before bigint,
    expires_at bigint,
    template_version bigint,
    defect text,
    data longtext,
    members bigint NOT NULL DEFAULT 0,
    merged_into bigint,
    gathering varchar(600),
    zero_priority bigint NOT NULL DEFAULT 0,
    INDEX (merged_into),
    INDEX (site(100)),
    INDEX (gathering, next_at),
    INDEX by_queue (queue, sort_key, turn, due_at),
    INDEX (wake_at)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_attempt_log (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    claim bigint NOT NULL,
    claimed_at bigint,
    started_at bigint NOT NULL,
    worker text NOT NULL,
    route text NOT NULL,
    site longtext,
    why_main text,
    provider text NOT NULL,
    template text,
    sign_name text,
    directory_version longtext,
    address text,
    fingerprint text,
    message_id text NOT NULL,
    retry_after bigint NOT NULL,
    resend_after bigint NOT NULL,
    next_step bigint NOT NULL,
    paced bigint NOT NULL DEFAULT 0,
    ended_at bigint,
    outcome varchar(32),
    stage varchar(32),
    blame varchar(32),
    code text,
    reply text,
    remote_id varchar(255),
    lapsed bigint NOT NULL DEFAULT 0,
    price bigint,
    parts bigint,
    PRIMARY KEY (intent_id, n),
    INDEX (remote_id)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_facts (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    kind varchar(32) NOT NULL,
    at bigint NOT NULL,
    attempt bigint,
    claim bigint,
    claimed_at bigint,
    reason varchar(32),
    outcome varchar(32),
    blame varchar(32),
    evidence varchar(32),
    source text,
    code text,
    remote_id text,
    note longtext,
    parts bigint,
    PRIMARY KEY (intent_id, n)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_routes (
    route varchar(600) NOT NULL PRIMARY KEY,
    pause text,
    why text,
    settings text,
    paused_at bigint,
    probe_at bigint,
    accepted_at bigint,
    throttled_until bigint,
    saved_at bigint,
    suspect bigint,
    failures bigint,
    lost bigint,
    last_lost bigint,
    refusals text
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_fallbacks (
    site varchar(600) NOT NULL PRIMARY KEY,
    why text NOT NULL,
    attempts bigint NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_holds (
    name varchar(600) NOT NULL PRIMARY KEY,
    reason varchar(32) NOT NULL,
    cause varchar(500),
    wakes_on varchar(500),
    opens_at bigint NOT NULL,
    basis bigint NOT NULL,
    why longtext,
    returns bigint NOT NULL,
    since bigint NOT NULL,
    held_at bigint NOT NULL,
    INDEX (opens_at),
    INDEX (wakes_on)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_feeds (
    worker varchar(360) NOT NULL,
    stream varchar(400) NOT NULL,
    claimer text NOT NULL,
    room bigint NOT NULL,
    priority bigint NOT NULL,
    limited bigint NOT NULL,
    lease_until bigint NOT NULL,
    PRIMARY KEY (worker, stream)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_limits (
    scope varchar(600) NOT NULL PRIMARY KEY,
    sends longtext NOT NULL,
    forget_at bigint NOT NULL,
    INDEX (forget_at)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_connections (
    route varchar(400) NOT NULL,
    worker varchar(360) NOT NULL,
    held bigint NOT NULL,
    since bigint NOT NULL,
    lease_until bigint NOT NULL,
    PRIMARY KEY (route, worker)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_contacts (
    recipient varchar(255) NOT NULL,
    tenant varchar(255) NOT NULL,
    email text,
    phone text,
    locale text,
    timezone text,
    disabled bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1,
    person varchar(511) AS (concat(tenant, '/', recipient)) STORED,
    PRIMARY KEY (recipient, tenant),
    INDEX (person)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_subscriptions (
    recipient varchar(255) NOT NULL,
    tenant varchar(255) NOT NULL,
    event varchar(255) NOT NULL,
    subscribed bigint NOT NULL,
    changed_at bigint NOT NULL,
    PRIMARY KEY (recipient, tenant, event)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_suppressions (
    fingerprint varchar(100) NOT NULL PRIMARY KEY,
    cause text,
    intent_id bigint,
    attempt_at bigint NOT NULL DEFAULT 0,
    lifted_at bigint NOT NULL DEFAULT 0,
    since bigint,
    complained_at bigint NOT NULL DEFAULT 0,
    tenant longtext,
    recipient longtext,
    address text
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_receipts (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    remote_id varchar(255),
    poll_at bigint,
    PRIMARY KEY (intent_id, n),
    INDEX (remote_id),
    INDEX (poll_at)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_strays (
    digest varchar(100) NOT NULL PRIMARY KEY,
    received_at bigint NOT NULL,
    intent_id bigint,
    revision bigint,
    remote_id varchar(255),
    report text,
    INDEX (received_at),
    INDEX (intent_id, revision),
    INDEX (remote_id)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_queue_ids (
    queue varchar(600) NOT NULL PRIMARY KEY,
    changed_at bigint NOT NULL,
    messages longtext NOT NULL,
    INDEX (changed_at)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_scans (
    scan varchar(600) NOT NULL PRIMARY KEY,
    event text NOT NULL,
    stale_after bigint NOT NULL,
    through bigint NOT NULL,
    left_from bigint NOT NULL,
    left_to bigint NOT NULL
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

-- It is never replaced, so that its age tells a ledger from its restored dump.
CREATE VIEW notify_home AS SELECT 1 AS here;

CREATE TABLE IF NOT EXISTS notify_grants (
    name varchar(32) NOT NULL PRIMARY KEY,
    sealed longtext,
    worker text,
    ticket bigint,
    taken_at bigint,
    lease_until bigint
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;

CREATE TABLE IF NOT EXISTS notify_pruned_sends (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    route text NOT NULL,
    site text,
    fingerprint text,
    outcome text,
    accepted_at bigint,
    price bigint,
    parts bigint NOT NULL,
    PRIMARY KEY (intent_id, n)
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;
