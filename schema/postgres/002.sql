-- Format 2.

-- What tells a restored or copied ledger from the original: see ledger/home.c.
ALTER TABLE notify_ledger ADD COLUMN home text;
ALTER TABLE notify_ledger ADD COLUMN openings bigint NOT NULL DEFAULT 0;
ALTER TABLE notify_ledger ADD COLUMN adopted_at bigint;
-- Of a move to another database: see ledger/copy.c.
ALTER TABLE notify_ledger ADD COLUMN retired_at bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_at bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_through bigint;
ALTER TABLE notify_ledger ADD COLUMN copied_from text;
ALTER TABLE notify_ledger ADD COLUMN forwarded_keys bigint;
-- What the key inherits from those that it replaced, sealed: see base/key.h.
ALTER TABLE notify_ledger ADD COLUMN former_keys text;

DROP FUNCTION IF EXISTS notify_announce();
ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;
DROP INDEX IF EXISTS notify_work_lane;

-- The queue ids under which a relay's log last showed a message of ours. feedback/postfix.h has
-- the form of "messages". From format 1 come the lines that opened an id (step 0), unless a later
-- one opened it again or removed it (step 4).
CREATE TABLE notify_queue_ids (
    queue text COLLATE "C" NOT NULL PRIMARY KEY,
    changed_at bigint NOT NULL,
    messages text NOT NULL
);
INSERT INTO notify_queue_ids (queue, changed_at, messages)
SELECT queue, max(received_at),
       json_object_agg(instance, json_build_object('token', token, 'at', at))::text
FROM (SELECT queue, instance, step, at, received_at, report::json ->> 'token' AS token,
             row_number() OVER (PARTITION BY queue, instance
                                ORDER BY at DESC, step DESC, received_at DESC) AS place
      FROM notify_queue_lines WHERE step IN (0, 4)) AS latest
WHERE place = 1 AND step = 0
GROUP BY queue HAVING max(token) <> '';
DROP TABLE notify_queue_lines;

-- notify-internals(7) lists the queues.
ALTER TABLE notify_work ADD COLUMN turn text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE notify_work ADD COLUMN claimer text;
UPDATE notify_work SET queue = 'later', sort_key = 0,
    wake_at = least(due_at, coalesce(deadline, expires_at, due_at))
WHERE queue IS NOT NULL AND state = 'pending' AND held_for IS NULL
    AND due_at > date_part('epoch', now()) * 1000;
UPDATE notify_work SET wake_at = CASE WHEN held_for IS NOT NULL THEN wake_at END,
    queue = CASE WHEN held_for IS NULL THEN 'due:' ELSE 'hold:' END
        || (SELECT substr(event, 1, 100) FROM notify_keys k WHERE k.id = notify_work.id)
        || chr(9) || substr(coalesce(site, ''), 1, 100)
        || coalesce(chr(9) || reason || ' ' || held_for, ''),
    turn = (SELECT substr(tenant, 1, 100) FROM notify_keys k WHERE k.id = notify_work.id)
WHERE queue IS NOT NULL AND state = 'pending' AND queue <> 'later';

-- Why the intents in the queue of this name wait: the Hold of ledger/queues.h.
CREATE TABLE notify_holds (
    name text COLLATE "C" NOT NULL PRIMARY KEY,
    reason text NOT NULL,
    cause text,
    wakes_on text COLLATE "C",
    opens_at bigint NOT NULL,
    basis bigint NOT NULL,
    why text,
    returns bigint NOT NULL, -- how many times an intent has been put in it,
    since bigint NOT NULL,   -- when first,
    held_at bigint NOT NULL  -- and when last
);
-- With no basis, they open at the first run, and a sender holds their intents anew if need be.
INSERT INTO notify_holds (name, reason, cause, wakes_on, opens_at, basis, returns, since, held_at)
SELECT w.queue, w.reason, w.held_for, w.held_for,
    max(CASE r.pause WHEN 'manual' THEN 253402300799999 WHEN 'automatic' THEN r.probe_at
        ELSE coalesce(r.throttled_until, 0) END), 0, count(*), min(w.changed_at), 0
FROM notify_work w LEFT JOIN notify_routes r ON r.route = w.held_for
WHERE w.queue >= 'hold:' AND w.queue < 'hold;' GROUP BY w.queue, w.reason, w.held_for;

-- What running senders tell notify-claim: the Feed of ledger/queues.h.
CREATE TABLE notify_feeds (
    worker text COLLATE "C" NOT NULL,
    stream text COLLATE "C" NOT NULL,
    claimer text NOT NULL,
    room bigint NOT NULL,
    priority bigint NOT NULL,
    limited bigint NOT NULL,
    lease_until bigint NOT NULL,
    PRIMARY KEY (worker, stream)
);

-- The RouteStatus of each scope in policy/route.h.
DELETE FROM notify_routes WHERE pause IS NULL;
ALTER TABLE notify_routes RENAME COLUMN last_intent TO last_lost;
ALTER TABLE notify_routes DROP COLUMN prober, DROP COLUMN refused, DROP COLUMN held_under,
    DROP COLUMN held_changed_at, DROP COLUMN pace_us, DROP COLUMN feeder,
    ADD COLUMN accepted_at bigint, ADD COLUMN saved_at bigint, ADD COLUMN suspect bigint,
    -- Of each refusal: its intent, its attempt, and a hash of its recipient.
    ADD COLUMN refusals text;

-- The sites whose messages main has sent, and paid for, because of a defect.
CREATE TABLE notify_fallbacks (
    site text COLLATE "C" NOT NULL PRIMARY KEY,
    why text NOT NULL,
    attempts bigint NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL
);

-- The recent sends that a scope's limits count. Four numbers make an entry: the limit's window,
-- how many sends, when they started, and how long they took.
CREATE TABLE notify_limits (
    scope text COLLATE "C" NOT NULL PRIMARY KEY,
    sends text NOT NULL,
    forget_at bigint NOT NULL
);
INSERT INTO notify_limits (scope, sends, forget_at)
SELECT scope, string_agg(' ' || keep_for || ' ' || count || ' ' || at || ' 0', ''), max(at + keep_for)
FROM (SELECT p.scope, p.keep_for, count(*) AS count,
             max(least(p.at, coalesce(a.ended_at, a.started_at, p.at))) AS at
      FROM notify_pace p LEFT JOIN notify_attempt_log a ON a.intent_id = p.intent_id AND a.n = p.n
      GROUP BY p.scope, p.keep_for, p.at * 128 / p.keep_for) AS slots
GROUP BY scope;
DROP TABLE notify_pace;

-- What an application has asked through notify_cancel, notify_subscribe and notify_erase.
-- ledger/requests.c carries it out.
CREATE TABLE notify_requests (
    seq bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    verb text NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    event text COLLATE "C",
    object text COLLATE "C",
    version text COLLATE "C",
    recipient text COLLATE "C",
    subscribed bigint,
    through bigint, -- the last id that had been given to an intent
    asked_at bigint NOT NULL,
    stage bigint NOT NULL DEFAULT 0,
    forwarded bigint, -- the move that has passed it on; 0 if one brought it here
    due_at bigint NOT NULL DEFAULT 0
);

-- How many intents were folded into this digest; the digest that this one is in; and what it has
-- in common with those that it waits to be folded with.
ALTER TABLE notify_work ADD COLUMN members bigint NOT NULL DEFAULT 0;
ALTER TABLE notify_work ADD COLUMN merged_into bigint;
ALTER TABLE notify_work ADD COLUMN gathering text COLLATE "C";
-- Its priority was given as 0, so the event's does not apply.
ALTER TABLE notify_work ADD COLUMN zero_priority bigint NOT NULL DEFAULT 0;

-- The newest tokens of each OAuth grant, and who is renewing them: ledger/grants.h.
CREATE TABLE notify_grants (
    name text NOT NULL PRIMARY KEY,
    sealed text,
    worker text,
    ticket bigint,
    taken_at bigint,
    lease_until bigint
);

-- When an address was suppressed, and whose it is where no intent says so. The address is masked.
ALTER TABLE notify_suppressions ADD COLUMN since bigint;
ALTER TABLE notify_suppressions ADD COLUMN tenant text;
ALTER TABLE notify_suppressions ADD COLUMN recipient text;
ALTER TABLE notify_suppressions ADD COLUMN address text;
ALTER TABLE notify_suppressions ADD COLUMN complained_at bigint NOT NULL DEFAULT 0;
UPDATE notify_suppressions SET complained_at = attempt_at WHERE cause = 'complained';

-- The route's price, in millionths, and the parts that its provider said it bills.
ALTER TABLE notify_attempt_log ADD COLUMN price bigint;
ALTER TABLE notify_attempt_log ADD COLUMN parts bigint;
ALTER TABLE notify_facts ADD COLUMN parts bigint;

-- What prune keeps of each attempt, for reports and filters: the Send of policy/sends.h.
CREATE TABLE notify_pruned_sends (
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
);
