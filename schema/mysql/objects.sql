-- All that holds no data of its own. It runs after the migrations, and again to repair a ledger.

-- What an application reads. Times are in UTC. The second half shows the first row of each new key
-- that is still in notify_enqueue, without what only reading that row will tell.
CREATE OR REPLACE VIEW notify_intents AS
SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.data, w.priority,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL w.not_before * 1000 MICROSECOND AS not_before,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL w.expires_at * 1000 MICROSECOND AS expires_at,
    w.template_version, w.state, w.reason, w.attempts, w.copies_min, w.copies_max, w.delivery,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL w.created_at * 1000 MICROSECOND AS created_at,
    CASE WHEN w.state = 'pending' THEN TIMESTAMP '1970-01-01 00:00:00.000'
        + INTERVAL greatest(w.next_at, coalesce(h.opens_at, 0)) * 1000 MICROSECOND END AS next_at,
    w.merged_into
FROM notify_keys k
JOIN notify_work w ON w.id = k.id
LEFT JOIN notify_holds h ON h.name = w.queue AND h.opens_at < 253402300799999
UNION ALL
SELECT CAST(NULL AS SIGNED), coalesce(nullif(e.tenant, ''), 'default'), e.event, e.object,
    coalesce(nullif(e.version, ''), '1'), coalesce(e.recipient, ''), nullif(e.site, ''),
    nullif(e.data, ''), CASE WHEN coalesce(e.priority, '') = '' THEN 0
        WHEN e.priority REGEXP '^-{0,1}[0-9]{1,9}$' THEN CAST(e.priority AS SIGNED) END,
    NULL, NULL,
    CASE WHEN e.template_version REGEXP '^[1-9][0-9]{0,8}$' THEN CAST(e.template_version AS SIGNED) END,
    'pending', NULL, 0, 0, 0, NULL, e.at_utc,
    CASE WHEN coalesce(e.not_before, '') = '' THEN e.at_utc END, CAST(NULL AS SIGNED)
FROM notify_enqueue e
WHERE NOT EXISTS (SELECT 1 FROM notify_keys k WHERE k.digest = e.digest)
    AND NOT EXISTS (SELECT 1 FROM notify_enqueue f WHERE f.digest = e.digest AND f.seq < e.seq);

CREATE OR REPLACE VIEW notify_attempts AS
SELECT intent_id, n, claim, worker,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL started_at * 1000 MICROSECOND AS started_at,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL ended_at * 1000 MICROSECOND AS ended_at,
    route, site, template, sign_name, directory_version, address, message_id,
    stage, outcome, code, reply, remote_id
FROM notify_attempt_log;

-- The intents that each standing cancel or erase applies to. The first byte of a seq names the
-- server that gave it; after a failover, only the clock can tell which came first.
CREATE OR REPLACE VIEW notify_withdrawn AS
SELECT k.id, r.seq, r.verb, r.asked_at
FROM notify_requests r JOIN notify_keys k ON k.object = r.object
WHERE r.verb = 'cancel' AND k.event = r.event AND k.tenant = coalesce(nullif(r.tenant, ''), 'default')
    AND coalesce(r.version, '') IN ('', k.version) AND coalesce(r.recipient, '') IN ('', k.recipient)
    AND CASE WHEN r.through IS NOT NULL THEN k.id <= r.through WHEN k.seq IS NULL THEN 1
        WHEN k.seq >> 56 = r.seq >> 56 THEN k.seq < r.seq
        ELSE (SELECT created_at FROM notify_work WHERE id = k.id) <= r.asked_at END
UNION ALL
SELECT k.id, r.seq, r.verb, r.asked_at
FROM notify_requests r JOIN notify_keys k ON k.recipient = r.recipient
WHERE r.verb = 'erase' AND k.tenant = coalesce(nullif(r.tenant, ''), 'default')
    AND CASE WHEN r.through IS NOT NULL THEN k.id <= r.through WHEN k.seq IS NULL THEN 1
        WHEN k.seq >> 56 = r.seq >> 56 THEN k.seq < r.seq
        ELSE (SELECT created_at FROM notify_work WHERE id = k.id) <= r.asked_at END;

-- The choices on record and those still to be recorded, but for any that a later one replaces.
CREATE OR REPLACE VIEW notify_preferences AS
SELECT tenant, recipient, event, subscribed,
    TIMESTAMP '1970-01-01 00:00:00.000' + INTERVAL changed_at * 1000 MICROSECOND AS changed_at
FROM (SELECT tenant, recipient, event, subscribed, changed_at, 0 AS seq FROM notify_subscriptions
    UNION ALL SELECT coalesce(nullif(tenant, ''), 'default'), recipient, coalesce(event, ''),
        subscribed, asked_at, seq
    FROM notify_requests WHERE verb = 'subscribe' AND stage = 0) AS c
WHERE NOT EXISTS (SELECT 1 FROM notify_requests r
    WHERE r.recipient = c.recipient AND coalesce(nullif(r.tenant, ''), 'default') = c.tenant
        AND coalesce(r.event, '') IN ('', c.event)
        AND r.verb = 'subscribe' AND r.stage = 0 AND r.seq > c.seq);

-- What else an application writes. The check keeps a row that lacks a value from being another verb.
CREATE OR REPLACE VIEW notify_cancel AS
SELECT tenant, event, object, version, recipient FROM notify_requests
WHERE length(event) > 0 AND length(object) > 0
WITH CHECK OPTION;

CREATE OR REPLACE VIEW notify_subscribe AS
SELECT tenant, recipient, event, choice AS subscribed FROM notify_requests
WHERE lower(choice) IN ('1', 't', 'true', '0', 'f', 'false') AND char_length(recipient) BETWEEN 1 AND 255
    AND char_length(coalesce(tenant, '')) <= 255 AND char_length(coalesce(event, '')) <= 255
WITH CHECK OPTION;

CREATE OR REPLACE VIEW notify_erase AS
SELECT tenant, recipient FROM notify_requests
WHERE length(recipient) > 0 AND object IS NULL AND choice IS NULL
WITH CHECK OPTION;

-- The server rewrites a view, so its own text of each is noted, to compare with later.
INSERT INTO notify_ledger (version) SELECT 1 FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM notify_ledger);
UPDATE notify_ledger SET views = (
    SELECT group_concat(left(sha2(replace(view_definition, concat('`', database(), '`.'), ''), 256), 16))
    FROM information_schema.views WHERE table_schema = database() AND left(table_name, 7) = 'notify_');
