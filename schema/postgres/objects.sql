-- All that holds no data of its own. It runs after the migrations, and again to repair a ledger.
-- A view is replaced and never dropped, so that its grants and the views built on it stay.

-- An index entry holds under 3 KB, and a key may be longer: hence the hash and the prefixes.
CREATE OR REPLACE FUNCTION notify_key(text, text, text, text, text) RETURNS bytea
LANGUAGE sql IMMUTABLE AS $$
    SELECT sha256(replace(
        length($1)::text || ':' || $1 || length($2)::text || ':' || $2 ||
        length($3)::text || ':' || $3 || length($4)::text || ':' || $4 || $5,
        chr(92), repeat(chr(92), 2))::bytea)
$$;
CREATE UNIQUE INDEX IF NOT EXISTS notify_keys_key
    ON notify_keys (notify_key(tenant, event, object, version, recipient));
CREATE INDEX IF NOT EXISTS notify_keys_object
    ON notify_keys (substr(object, 1, 200), substr(recipient, 1, 200));
-- For an application's plain comparisons. SP-GiST takes a value of any length.
CREATE INDEX IF NOT EXISTS notify_keys_whole_object ON notify_keys USING spgist (object);
CREATE INDEX IF NOT EXISTS notify_keys_recipient ON notify_keys USING spgist (recipient);
CREATE INDEX IF NOT EXISTS notify_work_queue ON notify_work (queue, sort_key, turn, due_at, id)
    WHERE queue IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_wake ON notify_work (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_site ON notify_work (substr(site, 1, 200), id)
    WHERE site IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_merged ON notify_work (merged_into)
    WHERE merged_into IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_work_gathering ON notify_work (gathering, next_at)
    WHERE gathering IS NOT NULL;
CREATE INDEX IF NOT EXISTS notify_requests_due ON notify_requests (due_at);
CREATE INDEX IF NOT EXISTS notify_requests_object ON notify_requests USING hash (object);
CREATE INDEX IF NOT EXISTS notify_requests_recipient ON notify_requests USING hash (recipient);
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
CREATE OR REPLACE FUNCTION notify_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING MESSAGE = 'notify: ' || TG_ARGV[0];
END $$;

CREATE OR REPLACE FUNCTION notify_refuse_unless_pruned() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM notify_work WHERE id = OLD.intent_id AND pruned = 1) THEN
        RAISE 'notify: only notify-admin prune removes history';
    END IF;
    RETURN OLD;
END $$;

CREATE OR REPLACE TRIGGER notify_keys_no_update BEFORE UPDATE ON notify_keys
    FOR EACH ROW EXECUTE FUNCTION notify_refuse('a key cannot be changed');
CREATE OR REPLACE TRIGGER notify_keys_no_delete BEFORE DELETE ON notify_keys
    FOR EACH ROW EXECUTE FUNCTION notify_refuse('a key cannot be removed');
CREATE OR REPLACE TRIGGER notify_work_no_delete BEFORE DELETE ON notify_work
    FOR EACH ROW EXECUTE FUNCTION notify_refuse('an intent cannot be removed; cancel or prune it');
CREATE OR REPLACE TRIGGER notify_attempt_log_no_update BEFORE UPDATE ON notify_attempt_log
    FOR EACH ROW WHEN (OLD.outcome IS NOT NULL)
    EXECUTE FUNCTION notify_refuse('a finished attempt cannot be changed');
CREATE OR REPLACE TRIGGER notify_attempt_log_no_delete BEFORE DELETE ON notify_attempt_log
    FOR EACH ROW EXECUTE FUNCTION notify_refuse_unless_pruned();
CREATE OR REPLACE TRIGGER notify_facts_no_update BEFORE UPDATE ON notify_facts
    FOR EACH ROW EXECUTE FUNCTION notify_refuse('history cannot be changed');
CREATE OR REPLACE TRIGGER notify_facts_no_delete BEFORE DELETE ON notify_facts
    FOR EACH ROW EXECUTE FUNCTION notify_refuse_unless_pruned();
CREATE OR REPLACE TRIGGER notify_keys_no_truncate BEFORE TRUNCATE ON notify_keys
    FOR EACH STATEMENT EXECUTE FUNCTION notify_refuse('a key cannot be removed');
CREATE OR REPLACE TRIGGER notify_work_no_truncate BEFORE TRUNCATE ON notify_work
    FOR EACH STATEMENT EXECUTE FUNCTION notify_refuse('an intent cannot be removed');
CREATE OR REPLACE TRIGGER notify_attempt_log_no_truncate BEFORE TRUNCATE ON notify_attempt_log
    FOR EACH STATEMENT EXECUTE FUNCTION notify_refuse('only notify-admin prune removes history');
CREATE OR REPLACE TRIGGER notify_facts_no_truncate BEFORE TRUNCATE ON notify_facts
    FOR EACH STATEMENT EXECUTE FUNCTION notify_refuse('only notify-admin prune removes history');

-- What an application reads.
CREATE OR REPLACE VIEW notify_intents AS
SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.data, w.priority,
    to_timestamp(w.not_before / 1000.0) AS not_before,
    to_timestamp(w.expires_at / 1000.0) AS expires_at,
    w.template_version, w.state, w.reason, w.attempts, w.copies_min, w.copies_max, w.delivery,
    to_timestamp(w.created_at / 1000.0) AS created_at,
    CASE WHEN w.state = 'pending' THEN to_timestamp(greatest(w.next_at, h.opens_at) / 1000.0)
        END AS next_at,
    w.merged_into
FROM notify_keys k
JOIN notify_work w ON w.id = k.id
LEFT JOIN notify_holds h ON h.name = w.queue AND h.opens_at < 253402300799999;

CREATE OR REPLACE VIEW notify_attempts AS
SELECT intent_id, n, claim, worker,
    to_timestamp(started_at / 1000.0) AS started_at,
    to_timestamp(ended_at / 1000.0) AS ended_at,
    route, site, template, sign_name, directory_version, address, message_id,
    stage, outcome, code, reply, remote_id
FROM notify_attempt_log;

-- What an application writes. All is text, so that a bad value gets as far as the trigger.
CREATE OR REPLACE VIEW notify_enqueue AS
SELECT NULL::text AS tenant, NULL::text AS event, NULL::text AS object, NULL::text AS version,
    NULL::text AS recipient, NULL::text AS site, NULL::text AS data, NULL::text AS priority,
    NULL::text AS not_before, NULL::text AS expires_at, NULL::text AS template_version
WHERE false;

-- As time_parse, or a date or timestamp as the caller's session prints it. NULL if it is neither.
CREATE OR REPLACE FUNCTION notify_parse_time(given text) RETURNS bigint
LANGUAGE plpgsql STRICT AS $$
DECLARE
    seconds numeric;
    moment timestamptz;
    rest text;
    zone text;
BEGIN
    given := btrim(given, ' ' || chr(9) || chr(10) || chr(13));
    IF given ~ '^[0-9]+([.][0-9]+){0,1}$' THEN
        seconds := given::numeric;
        seconds := CASE
            WHEN seconds BETWEEN 2440587.5 AND 2488070 THEN (seconds - 2440587.5) * 86400
            WHEN seconds BETWEEN 19e6 AND 21e6 OR seconds BETWEEN 19e10 AND 21e10 THEN NULL
            WHEN seconds < 253402300800 THEN seconds
            WHEN seconds <= 1e13 THEN seconds * 1e-3
            WHEN seconds BETWEEN 1e15 AND 1e16 THEN seconds * 1e-6
            WHEN seconds BETWEEN 62e16 AND 67e16 THEN seconds * 1e-7 - 62135596800
            WHEN seconds BETWEEN 1e18 AND 9e18 THEN seconds * 1e-9
        END;
    ELSIF given ~* ('^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9]'
        '(:[0-9]{2}([.,][0-9]+){0,1}){0,1} *(Z([[].*){0,1}|UTC|GMT|[-+](0[0-9]|1[0-4])'
        '(:[0-9]{2}:00|:{0,1}[0-9]{2}([ [].*){0,1}){0,1}){0,1}){0,1}$') THEN
        rest := substr(given, 17);
        zone := ltrim(rest, '0123456789:., ');
        moment := left(given, 16)
            || replace(replace(left(left(rest, length(rest) - length(zone)), 7), ',', '.'), ':60', ':59')
            || ' ' || split_part(split_part(zone, ' ', 1), '[', 1);
        seconds := extract(epoch FROM moment);
    ELSE
        -- Outside the ISO style a timestamptz arrives with an abbreviation, and CST is ambiguous.
        moment := regexp_replace(given, ' [A-Z]+$', '');
        IF moment::text <> given THEN
            moment := given;
        END IF;
        IF given IN (moment::text, moment::date::text, moment::timestamp::text)
            OR given || ':00' = moment::timestamp::text THEN
            seconds := extract(epoch FROM moment);
        END IF;
    END IF;
    RETURN CASE WHEN seconds * 1000 <= 253402300799999 THEN greatest(round(seconds * 1000), 1) END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION notify_parse_integer(given text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN given ~ '^ *[-+]{0,1}[0-9]{1,9}([.]0*){0,1} *$'
        THEN split_part(given, '.', 1)::bigint END
$$;

-- Taking an id changes what lastval() returns, and an application may yet ask it for its own row's.
-- So one trigger notes the value, with the caller's rights, and the next puts it back by way of
-- this sequence.
CREATE SEQUENCE IF NOT EXISTS notify_lastval MINVALUE -9223372036854775808 CYCLE;
GRANT USAGE ON SEQUENCE notify_lastval TO PUBLIC;

CREATE OR REPLACE FUNCTION notify_note_lastval() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('notify.lastval', lastval()::text, true);
    RETURN NEW;
EXCEPTION WHEN object_not_in_prerequisite_state OR insufficient_privilege THEN
    PERFORM set_config('notify.lastval', '', true);
    RETURN NEW;
END $$;

-- Rows that were copied in, as by logical replication, leave the sequence of ids behind them.
CREATE OR REPLACE FUNCTION notify_catch_up() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ids regclass := pg_get_serial_sequence('notify_keys', 'id');
    highest bigint := (SELECT max(id) FROM notify_keys);
BEGIN
    IF highest > coalesce(pg_sequence_last_value(ids), 0) THEN
        PERFORM setval(ids, highest);
    END IF;
    RETURN true;
END $$;

-- The id of a new key, or NULL for a replay.
CREATE OR REPLACE FUNCTION notify_insert_key(text, text, text, text, text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    new_id bigint;
    clash text;
    noted bigint := nullif(current_setting('notify.lastval', true), '');
BEGIN
    LOOP
        IF current_setting('transaction_isolation') = 'read committed' THEN
            EXIT WHEN EXISTS (SELECT FROM notify_keys
                WHERE notify_key(tenant, event, object, version, recipient)
                    = notify_key($1, $2, $3, $4, $5));
            INSERT INTO notify_keys (tenant, event, object, version, recipient)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING id INTO new_id;
            EXIT WHEN new_id IS NOT NULL;
        ELSE
            -- At the stricter levels a race fails ON CONFLICT, and a read invites such failures.
            BEGIN
                INSERT INTO notify_keys (tenant, event, object, version, recipient)
                VALUES ($1, $2, $3, $4, $5) RETURNING id INTO new_id;
                EXIT;
            EXCEPTION WHEN unique_violation THEN
                GET STACKED DIAGNOSTICS clash = CONSTRAINT_NAME;
                EXIT WHEN clash <> 'notify_keys_pkey';
            END;
        END IF;
        PERFORM notify_catch_up(); -- it may be the id that was taken, and not the key
    END LOOP;
    IF noted IS NOT NULL THEN
        PERFORM nextval('notify_lastval');
        PERFORM setval('notify_lastval', noted);
        PERFORM setval('notify_lastval', 0, false); -- hides it from other sessions
    END IF;
    RETURN new_id;
END $$;

CREATE OR REPLACE FUNCTION notify_record() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET enable_seqscan = off AS $$
DECLARE
    new_id bigint;
    now_ms bigint := floor(date_part('epoch', clock_timestamp()) * 1000);
    opens bigint := notify_parse_time(nullif(NEW.not_before, ''));
    closes bigint := notify_parse_time(nullif(NEW.expires_at, ''));
    due bigint := greatest(now_ms, opens);
    urgency bigint := notify_parse_integer(NEW.priority);
    edition bigint := nullif(greatest(notify_parse_integer(NEW.template_version), 0), 0);
    too_large boolean := coalesce(octet_length(NEW.data), 0) > 262144;
BEGIN
    IF coalesce(NEW.event, '') = '' THEN
        RAISE not_null_violation USING MESSAGE = 'notify_enqueue: event is required';
    ELSIF coalesce(NEW.object, '') = '' THEN
        RAISE not_null_violation USING MESSAGE = 'notify_enqueue: object is required';
    END IF;

    new_id := notify_insert_key(coalesce(nullif(NEW.tenant, ''), 'default'), NEW.event, NEW.object,
        coalesce(nullif(NEW.version, ''), '1'), coalesce(NEW.recipient, ''));
    IF new_id IS NULL THEN
        RETURN NEW;
    END IF;

    INSERT INTO notify_work (id, queue, sort_key, turn, due_at, next_at, wake_at, reason,
        created_at, changed_at, site, priority, not_before, expires_at, template_version, defect, data,
        zero_priority)
    VALUES (new_id, CASE WHEN due > now_ms THEN 'later' ELSE 'due:' || substr(NEW.event, 1, 100)
            || chr(9) || substr(coalesce(NEW.site, ''), 1, 100) END,
        CASE WHEN due > now_ms THEN 0 WHEN urgency = 0 THEN 2000000000
            ELSE -coalesce(urgency, 0) END,
        CASE WHEN due > now_ms THEN ''
            ELSE substr(coalesce(nullif(NEW.tenant, ''), 'default'), 1, 100) END, due, due,
        CASE WHEN due > now_ms THEN least(due, closes) END,
        CASE WHEN due > now_ms THEN 'not_before' END,
        now_ms, now_ms, nullif(NEW.site, ''), coalesce(urgency, 0), opens, closes, edition,
        CASE
            WHEN urgency IS NULL AND NEW.priority <> ''
                THEN 'priority is not a whole number of at most nine digits'
            WHEN edition IS NULL AND NEW.template_version <> ''
                THEN 'template_version is not a whole number from 1'
            WHEN opens IS NULL AND NEW.not_before <> '' THEN 'not_before is not a time'
            WHEN closes IS NULL AND NEW.expires_at <> '' THEN 'expires_at is not a time'
            WHEN too_large THEN 'data is larger than 256 KiB'
        END,
        CASE WHEN NOT too_large THEN nullif(NEW.data, '') END,
        CASE urgency WHEN 0 THEN 1 ELSE 0 END);
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION notify_record() FROM PUBLIC;

-- The intents that each standing cancel or erase applies to.
CREATE OR REPLACE VIEW notify_withdrawn AS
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
CREATE OR REPLACE VIEW notify_preferences AS
SELECT tenant, recipient, event, subscribed = 1 AS subscribed,
    to_timestamp(changed_at / 1000.0) AS changed_at
FROM (SELECT tenant, recipient, event, subscribed, changed_at, 0 AS seq FROM notify_subscriptions
    UNION ALL SELECT tenant, recipient, event, subscribed, asked_at, seq FROM notify_requests
    WHERE verb = 'subscribe' AND stage = 0) AS c
WHERE NOT EXISTS (SELECT 1 FROM notify_requests r
    WHERE r.recipient = c.recipient AND r.tenant = c.tenant AND r.event IN ('', c.event)
        AND r.verb = 'subscribe' AND r.stage = 0 AND r.seq > c.seq);

-- What else an application writes.
CREATE OR REPLACE VIEW notify_cancel AS
SELECT NULL::text AS tenant, NULL::text AS event, NULL::text AS object, NULL::text AS version,
    NULL::text AS recipient
WHERE false;
CREATE OR REPLACE VIEW notify_subscribe AS
SELECT NULL::text AS tenant, NULL::text AS recipient, NULL::text AS event, NULL::text AS subscribed
WHERE false;
CREATE OR REPLACE VIEW notify_erase AS
SELECT NULL::text AS tenant, NULL::text AS recipient
WHERE false;

CREATE OR REPLACE FUNCTION notify_request() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    given jsonb := to_jsonb(NEW);
    required text;
    choice boolean;
    highest bigint;
    noted bigint := nullif(current_setting('notify.lastval', true), '');
BEGIN
    FOREACH required IN ARRAY TG_ARGV LOOP
        IF coalesce(given ->> required, '') = '' THEN
            RAISE not_null_violation
                USING MESSAGE = TG_TABLE_NAME || ': ' || required || ' is required';
        END IF;
    END LOOP;
    IF TG_TABLE_NAME = 'notify_subscribe' THEN
        choice := lower(NEW.subscribed) IN ('1', 't', 'true');
        IF NOT choice AND lower(NEW.subscribed) NOT IN ('0', 'f', 'false') THEN
            RAISE check_violation USING MESSAGE = 'notify_subscribe: subscribed must be true or false';
        ELSIF octet_length(concat(NEW.tenant, NEW.recipient, NEW.event)) > 2000 THEN
            RAISE check_violation USING MESSAGE = 'notify_subscribe: the names exceed 2000 bytes';
        END IF;
    END IF;
    -- The sequence also counts the intents of transactions that have yet to commit. It lags only in
    -- a copy, and at the strictest level a look for that would invite serialization failures.
    IF current_setting('transaction_isolation') <> 'serializable' THEN
        highest := (SELECT max(id) FROM notify_keys);
    END IF;
    INSERT INTO notify_requests (verb, tenant, event, object, version, recipient, subscribed,
        through, asked_at)
    VALUES (substr(TG_TABLE_NAME, 8), coalesce(nullif(NEW.tenant, ''), 'default'),
        coalesce(given ->> 'event', ''), given ->> 'object', nullif(given ->> 'version', ''),
        nullif(NEW.recipient, ''), choice::int,
        (SELECT greatest(last_value - (NOT is_called)::int, highest) FROM notify_keys_id_seq),
        floor(date_part('epoch', clock_timestamp()) * 1000));
    IF noted IS NOT NULL THEN
        PERFORM nextval('notify_lastval');
        PERFORM setval('notify_lastval', noted);
        PERFORM setval('notify_lastval', 0, false);
    END IF;
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION notify_request() FROM PUBLIC;

-- No table or function of the caller's may stand in for ours.
DO $$
DECLARE
    pinned text := 'SET search_path = pg_catalog, ' || quote_ident(current_schema()) || ', pg_temp';
BEGIN
    EXECUTE 'ALTER FUNCTION notify_record() ' || pinned;
    EXECUTE 'ALTER FUNCTION notify_request() ' || pinned;
    EXECUTE 'ALTER FUNCTION notify_refuse_unless_pruned() ' || pinned;
END $$;

-- They fire in the order of their names.
CREATE OR REPLACE TRIGGER notify_enqueue_first INSTEAD OF INSERT ON notify_enqueue
    FOR EACH ROW EXECUTE FUNCTION notify_note_lastval();
CREATE OR REPLACE TRIGGER notify_enqueue_insert INSTEAD OF INSERT ON notify_enqueue
    FOR EACH ROW EXECUTE FUNCTION notify_record();
CREATE OR REPLACE TRIGGER notify_cancel_first INSTEAD OF INSERT ON notify_cancel
    FOR EACH ROW EXECUTE FUNCTION notify_note_lastval();
CREATE OR REPLACE TRIGGER notify_cancel_insert INSTEAD OF INSERT ON notify_cancel
    FOR EACH ROW EXECUTE FUNCTION notify_request('event', 'object');
CREATE OR REPLACE TRIGGER notify_subscribe_first INSTEAD OF INSERT ON notify_subscribe
    FOR EACH ROW EXECUTE FUNCTION notify_note_lastval();
CREATE OR REPLACE TRIGGER notify_subscribe_insert INSTEAD OF INSERT ON notify_subscribe
    FOR EACH ROW EXECUTE FUNCTION notify_request('recipient', 'subscribed');
CREATE OR REPLACE TRIGGER notify_erase_first INSTEAD OF INSERT ON notify_erase
    FOR EACH ROW EXECUTE FUNCTION notify_note_lastval();
CREATE OR REPLACE TRIGGER notify_erase_insert INSTEAD OF INSERT ON notify_erase
    FOR EACH ROW EXECUTE FUNCTION notify_request('recipient');
