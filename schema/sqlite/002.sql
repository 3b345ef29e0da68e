-- Format 2.

-- What tells a restored or copied ledger from the original: see ledger/home.c.
ALTER TABLE notify_ledger ADD COLUMN home TEXT;
ALTER TABLE notify_ledger ADD COLUMN openings INTEGER NOT NULL DEFAULT 0;
ALTER TABLE notify_ledger ADD COLUMN adopted_at INTEGER;
-- Of a move to another database: see ledger/copy.c.
ALTER TABLE notify_ledger ADD COLUMN retired_at INTEGER;
ALTER TABLE notify_ledger ADD COLUMN copied_at INTEGER;
ALTER TABLE notify_ledger ADD COLUMN copied_through INTEGER;
ALTER TABLE notify_ledger ADD COLUMN copied_from TEXT;
ALTER TABLE notify_ledger ADD COLUMN forwarded_keys INTEGER;
-- What the key inherits from those that it replaced, sealed: see base/key.h.
ALTER TABLE notify_ledger ADD COLUMN former_keys TEXT;

DROP INDEX IF EXISTS notify_work_lane;
ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;

-- The queue ids under which a relay's log last showed a message of ours. feedback/postfix.h has
-- the form of "messages". From format 1 come the lines that opened an id (step 0), unless a later
-- one opened it again or removed it (step 4).
CREATE TABLE notify_queue_ids (
    queue TEXT NOT NULL PRIMARY KEY,
    changed_at INTEGER NOT NULL,
    messages TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO notify_queue_ids (queue, changed_at, messages)
SELECT queue, max(received_at),
       json_group_object(instance, json_object('token', token, 'at', at))
FROM (SELECT queue, instance, step, at, received_at, json_extract(report, '$.token') AS token,
             row_number() OVER (PARTITION BY queue, instance
                                ORDER BY at DESC, step DESC, received_at DESC) AS place
      FROM notify_queue_lines WHERE step IN (0, 4)) AS latest
WHERE place = 1 AND step = 0
GROUP BY queue HAVING max(token) <> '';
DROP TABLE notify_queue_lines;

-- notify-internals(7) lists the queues.
ALTER TABLE notify_work ADD COLUMN turn TEXT NOT NULL DEFAULT '';
ALTER TABLE notify_work ADD COLUMN claimer TEXT;
UPDATE notify_work SET queue = 'later', sort_key = 0,
    wake_at = min(due_at, coalesce(deadline, expires_at, due_at))
WHERE queue IS NOT NULL AND state = 'pending' AND held_for IS NULL
    AND due_at > CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER);
UPDATE notify_work SET wake_at = CASE WHEN held_for IS NOT NULL THEN wake_at END,
    queue = CASE WHEN held_for IS NULL THEN 'due:' ELSE 'hold:' END
        || (SELECT substr(event, 1, 100) FROM notify_keys k WHERE k.id = notify_work.id)
        || char(9) || substr(coalesce(site, ''), 1, 100)
        || coalesce(char(9) || reason || ' ' || held_for, ''),
    turn = (SELECT substr(tenant, 1, 100) FROM notify_keys k WHERE k.id = notify_work.id)
WHERE queue IS NOT NULL AND state = 'pending' AND queue <> 'later';

-- Why the intents in the queue of this name wait: the Hold of ledger/queues.h.
CREATE TABLE notify_holds (
    name TEXT NOT NULL PRIMARY KEY,
    reason TEXT NOT NULL,
    cause TEXT,
    wakes_on TEXT,
    opens_at INTEGER NOT NULL,
    basis INTEGER NOT NULL,
    why TEXT,
    returns INTEGER NOT NULL, -- how many times an intent has been put in it,
    since INTEGER NOT NULL,   -- when first,
    held_at INTEGER NOT NULL  -- and when last
) WITHOUT ROWID;
-- With no basis, they open at the first run, and a sender holds their intents anew if need be.
INSERT INTO notify_holds (name, reason, cause, wakes_on, opens_at, basis, returns, since, held_at)
SELECT w.queue, w.reason, w.held_for, w.held_for,
    max(CASE r.pause WHEN 'manual' THEN 253402300799999 WHEN 'automatic' THEN r.probe_at
        ELSE coalesce(r.throttled_until, 0) END), 0, count(*), min(w.changed_at), 0
FROM notify_work w LEFT JOIN notify_routes r ON r.route = w.held_for
WHERE w.queue >= 'hold:' AND w.queue < 'hold;' GROUP BY w.queue, w.reason, w.held_for;

-- What running senders tell notify-claim: the Feed of ledger/queues.h.
CREATE TABLE notify_feeds (
    worker TEXT NOT NULL,
    stream TEXT NOT NULL,
    claimer TEXT NOT NULL,
    room INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    limited INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    PRIMARY KEY (worker, stream)
) WITHOUT ROWID;

-- The RouteStatus of each scope in policy/route.h.
CREATE TEMP TABLE paused AS SELECT * FROM notify_routes WHERE pause IS NOT NULL;
DROP TABLE notify_routes;
CREATE TABLE notify_routes (
    route TEXT NOT NULL PRIMARY KEY,
    pause TEXT, -- NULL, automatic, probing, manual or budget
    why TEXT,
    settings TEXT,
    paused_at INTEGER,
    probe_at INTEGER,
    accepted_at INTEGER,
    throttled_until INTEGER,
    saved_at INTEGER,
    failures INTEGER,
    lost INTEGER,
    last_lost INTEGER,
    suspect INTEGER,
    refusals TEXT -- of each: its intent, its attempt, and a hash of its recipient
) WITHOUT ROWID;
INSERT INTO notify_routes (route, pause, why, settings, paused_at, probe_at, failures)
SELECT route, pause, why, settings, paused_at, probe_at, failures FROM temp.paused;
DROP TABLE temp.paused;

-- The sites whose messages main has sent, and paid for, because of a defect.
CREATE TABLE notify_fallbacks (
    site TEXT NOT NULL PRIMARY KEY,
    why TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL
) WITHOUT ROWID;

-- The recent sends that a scope's limits count. Four numbers make an entry: the limit's window,
-- how many sends, when they started, and how long they took.
CREATE TABLE notify_limits (
    scope TEXT NOT NULL PRIMARY KEY,
    sends TEXT NOT NULL,
    forget_at INTEGER NOT NULL
);
INSERT INTO notify_limits (scope, sends, forget_at)
SELECT scope, group_concat(' ' || keep_for || ' ' || count || ' ' || at || ' 0', ''), max(at + keep_for)
FROM (SELECT p.scope, p.keep_for, count(*) AS count,
             max(min(p.at, coalesce(a.ended_at, a.started_at, p.at))) AS at
      FROM notify_pace p LEFT JOIN notify_attempt_log a ON a.intent_id = p.intent_id AND a.n = p.n
      GROUP BY p.scope, p.keep_for, p.at * 128 / p.keep_for) AS slots
GROUP BY scope;
DROP TABLE notify_pace;

-- What an application has asked through notify_cancel, notify_subscribe and notify_erase.
-- ledger/requests.c carries it out.
CREATE TABLE notify_requests (
    seq INTEGER PRIMARY KEY,
    verb TEXT NOT NULL,
    tenant TEXT NOT NULL,
    event TEXT,
    object TEXT,
    version TEXT,
    recipient TEXT,
    subscribed INTEGER,
    through INTEGER, -- the last id that had been given to an intent
    asked_at INTEGER NOT NULL,
    stage INTEGER NOT NULL DEFAULT 0,
    forwarded INTEGER, -- the move that has passed it on; 0 if one brought it here
    due_at INTEGER NOT NULL DEFAULT 0
);

-- How many intents were folded into this digest; the digest that this one is in; and what it has
-- in common with those that it waits to be folded with.
ALTER TABLE notify_work ADD COLUMN members INTEGER NOT NULL DEFAULT 0;
ALTER TABLE notify_work ADD COLUMN merged_into INTEGER;
ALTER TABLE notify_work ADD COLUMN gathering TEXT;
-- Its priority was given as 0, so the event's does not apply.
ALTER TABLE notify_work ADD COLUMN zero_priority INTEGER NOT NULL DEFAULT 0;

-- The newest tokens of each OAuth grant, and who is renewing them: ledger/grants.h.
CREATE TABLE notify_grants (
    name TEXT NOT NULL PRIMARY KEY,
    sealed TEXT,
    worker TEXT,
    ticket INTEGER,
    taken_at INTEGER,
    lease_until INTEGER
);

-- When an address was suppressed, and whose it is where no intent says so. The address is masked.
ALTER TABLE notify_suppressions ADD COLUMN since INTEGER;
ALTER TABLE notify_suppressions ADD COLUMN tenant TEXT;
ALTER TABLE notify_suppressions ADD COLUMN recipient TEXT;
ALTER TABLE notify_suppressions ADD COLUMN address TEXT;
ALTER TABLE notify_suppressions ADD COLUMN complained_at INTEGER NOT NULL DEFAULT 0;
UPDATE notify_suppressions SET complained_at = attempt_at WHERE cause = 'complained';

-- The route's price, in millionths, and the parts that its provider said it bills.
ALTER TABLE notify_attempt_log ADD COLUMN price INTEGER;
ALTER TABLE notify_attempt_log ADD COLUMN parts INTEGER;
ALTER TABLE notify_facts ADD COLUMN parts INTEGER;

-- What prune keeps of each attempt, for reports and filters: the Send of policy/sends.h.
CREATE TABLE notify_pruned_sends (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    route TEXT NOT NULL,
    site TEXT,
    fingerprint TEXT,
    outcome TEXT,
    accepted_at INTEGER,
    price INTEGER,
    parts INTEGER NOT NULL,
    PRIMARY KEY (intent_id, n)
) WITHOUT ROWID;
