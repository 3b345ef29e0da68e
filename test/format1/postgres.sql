SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.notify_announce() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('max_prepared_transactions') = '0' AND pg_notification_queue_usage() < 0.01
    THEN
        PERFORM pg_notify('notify_outbox', '');
    END IF;
END $$;
CREATE FUNCTION public.notify_insert_key(text, text, text, text, text) RETURNS bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    new_id bigint;
    noted bigint := nullif(current_setting('notify.lastval', true), '');
BEGIN
    IF current_setting('transaction_isolation') = 'read committed' THEN
        INSERT INTO notify_keys (tenant, event, object, version, recipient)
        SELECT $1, $2, $3, $4, $5 WHERE NOT EXISTS (SELECT FROM notify_keys
            WHERE notify_key(tenant, event, object, version, recipient)
                = notify_key($1, $2, $3, $4, $5))
        ON CONFLICT DO NOTHING RETURNING id INTO new_id;
    ELSE
        -- At the stricter levels a race fails ON CONFLICT, and a read invites such failures.
        BEGIN
            INSERT INTO notify_keys (tenant, event, object, version, recipient)
            VALUES ($1, $2, $3, $4, $5) RETURNING id INTO new_id;
        EXCEPTION WHEN unique_violation THEN
            new_id := NULL;
        END;
    END IF;
    IF noted IS NOT NULL THEN
        PERFORM nextval('notify_lastval');
        PERFORM setval('notify_lastval', noted);
        PERFORM setval('notify_lastval', 0, false); -- hides it from other sessions
    END IF;
    RETURN new_id;
END $_$;
CREATE FUNCTION public.notify_key(text, text, text, text, text) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $_$
    SELECT sha256(replace(
        length($1)::text || ':' || $1 || length($2)::text || ':' || $2 ||
        length($3)::text || ':' || $3 || length($4)::text || ':' || $4 || $5,
        chr(92), repeat(chr(92), 2))::bytea)
$_$;
CREATE FUNCTION public.notify_note_lastval() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM set_config('notify.lastval', lastval()::text, true);
    RETURN NEW;
EXCEPTION WHEN object_not_in_prerequisite_state OR insufficient_privilege THEN
    PERFORM set_config('notify.lastval', '', true);
    RETURN NEW;
END $$;
CREATE FUNCTION public.notify_parse_integer(given text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $_$
    SELECT CASE WHEN given ~ '^ *[-+]?[0-9]{1,9}([.]0*)? *$'
        THEN split_part(given, '.', 1)::bigint END
$_$;
CREATE FUNCTION public.notify_parse_time(given text) RETURNS bigint
    LANGUAGE plpgsql STRICT
    AS $_$
DECLARE
    seconds numeric;
    moment timestamptz;
BEGIN
    IF given ~ '^ *[0-9]+([.][0-9]*)? *$' THEN
        seconds := given::numeric;
    ELSE
        -- Outside the ISO style a timestamptz arrives with an abbreviation, and CST is ambiguous.
        moment := regexp_replace(given, ' (?![AP]M)[A-Z]+$', '')::timestamptz;
        IF moment::text <> given THEN
            moment := given::timestamptz;
        END IF;
        seconds := extract(epoch FROM moment);
    END IF;
    RETURN CASE WHEN seconds * 1000 <= 253402300799999 THEN greatest(round(seconds * 1000), 1) END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $_$;
CREATE FUNCTION public.notify_record() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET enable_seqscan TO 'off'
    SET search_path TO 'pg_catalog', 'public', 'pg_temp'
    AS $$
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
    INSERT INTO notify_work (id, lane, rank, due_at, next_at, wake_at, reason, created_at,
        changed_at, site, priority, not_before, expires_at, template_version, defect, data)
    VALUES (new_id, 'event:' || substr(NEW.event, 1, 200), -coalesce(urgency, 0), due, due,
        CASE WHEN closes < due THEN closes END,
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
        CASE WHEN NOT too_large THEN nullif(NEW.data, '') END);
    PERFORM notify_announce();
    RETURN NEW;
END $$;
CREATE FUNCTION public.notify_refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'notify: %', TG_ARGV[0];
END $$;
CREATE FUNCTION public.notify_refuse_unless_pruned() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM notify_work WHERE id = OLD.intent_id AND pruned = 1) THEN
        RAISE 'notify: only notify-admin prune removes history';
    END IF;
    RETURN OLD;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.notify_attempt_log (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    claim bigint NOT NULL,
    claimed_at bigint,
    started_at bigint NOT NULL,
    worker text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    site text COLLATE pg_catalog."C",
    why_main text,
    provider text NOT NULL,
    template text,
    sign_name text,
    directory_version text,
    address text,
    fingerprint text COLLATE pg_catalog."C",
    message_id text NOT NULL,
    retry_after bigint NOT NULL,
    resend_after bigint NOT NULL,
    next_step bigint NOT NULL,
    paced bigint DEFAULT 0 NOT NULL,
    ended_at bigint,
    outcome text,
    stage text,
    blame text,
    code text,
    reply text,
    remote_id text COLLATE pg_catalog."C",
    lapsed bigint DEFAULT 0 NOT NULL
);
CREATE VIEW public.notify_attempts AS
 SELECT notify_attempt_log.intent_id,
    notify_attempt_log.n,
    notify_attempt_log.claim,
    notify_attempt_log.worker,
    to_timestamp((((notify_attempt_log.started_at)::numeric / 1000.0))::double precision) AS started_at,
    to_timestamp((((notify_attempt_log.ended_at)::numeric / 1000.0))::double precision) AS ended_at,
    notify_attempt_log.route,
    notify_attempt_log.site,
    notify_attempt_log.template,
    notify_attempt_log.sign_name,
    notify_attempt_log.directory_version,
    notify_attempt_log.address,
    notify_attempt_log.message_id,
    notify_attempt_log.stage,
    notify_attempt_log.outcome,
    notify_attempt_log.code,
    notify_attempt_log.reply,
    notify_attempt_log.remote_id
   FROM public.notify_attempt_log;
CREATE TABLE public.notify_connections (
    route text NOT NULL COLLATE pg_catalog."C",
    worker text NOT NULL COLLATE pg_catalog."C",
    held bigint NOT NULL,
    since bigint NOT NULL,
    lease_until bigint NOT NULL
);
CREATE TABLE public.notify_contacts (
    recipient text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    email text,
    phone text,
    locale text,
    timezone text,
    disabled bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 1 NOT NULL
);
CREATE VIEW public.notify_enqueue AS
 SELECT NULL::text AS tenant,
    NULL::text AS event,
    NULL::text AS object,
    NULL::text AS version,
    NULL::text AS recipient,
    NULL::text AS site,
    NULL::text AS data,
    NULL::text AS priority,
    NULL::text AS not_before,
    NULL::text AS expires_at,
    NULL::text AS template_version
  WHERE false;
CREATE TABLE public.notify_facts (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    kind text NOT NULL,
    at bigint NOT NULL,
    attempt bigint,
    claim bigint,
    claimed_at bigint,
    reason text COLLATE pg_catalog."C",
    outcome text,
    blame text,
    evidence text,
    source text,
    code text,
    remote_id text COLLATE pg_catalog."C",
    note text
);
CREATE TABLE public.notify_keys (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL COLLATE pg_catalog."C",
    object text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.notify_routes (
    route text NOT NULL COLLATE pg_catalog."C",
    pause text,
    why text,
    paused_at bigint,
    failures bigint,
    probe_at bigint,
    prober text,
    settings text,
    lost bigint,
    refused bigint,
    last_intent bigint,
    held_under text,
    held_changed_at bigint,
    throttled_until bigint,
    pace_us bigint,
    feeder text
);
CREATE TABLE public.notify_work (
    id bigint NOT NULL,
    lane text COLLATE pg_catalog."C",
    rank bigint DEFAULT 0 NOT NULL,
    due_at bigint,
    wake_at bigint,
    revision bigint DEFAULT 0 NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    delivery text,
    next_at bigint,
    changed_at bigint,
    deadline bigint,
    held_for text COLLATE pg_catalog."C",
    cancelling bigint DEFAULT 0 NOT NULL,
    pruned bigint DEFAULT 0 NOT NULL,
    claim bigint DEFAULT 0 NOT NULL,
    claimed_at bigint,
    lease bigint,
    renewed_after bigint DEFAULT 0 NOT NULL,
    renewed_at bigint,
    attempts bigint DEFAULT 0 NOT NULL,
    facts bigint DEFAULT 0 NOT NULL,
    copies_min bigint DEFAULT 0 NOT NULL,
    copies_max bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL,
    site text COLLATE pg_catalog."C",
    priority bigint DEFAULT 0 NOT NULL,
    not_before bigint,
    expires_at bigint,
    template_version bigint,
    defect text,
    data text
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE VIEW public.notify_intents AS
 SELECT k.id,
    k.tenant,
    k.event,
    k.object,
    k.version,
    k.recipient,
    w.site,
    w.data,
    w.priority,
    to_timestamp((((w.not_before)::numeric / 1000.0))::double precision) AS not_before,
    to_timestamp((((w.expires_at)::numeric / 1000.0))::double precision) AS expires_at,
    w.template_version,
    w.state,
    w.reason,
    w.attempts,
    w.copies_min,
    w.copies_max,
    w.delivery,
    to_timestamp((((w.created_at)::numeric / 1000.0))::double precision) AS created_at,
        CASE
            WHEN (w.state = 'pending'::text) THEN to_timestamp((((GREATEST(w.next_at, r.throttled_until,
            CASE
                WHEN (r.pause = 'automatic'::text) THEN r.probe_at
                ELSE NULL::bigint
            END))::numeric / 1000.0))::double precision)
            ELSE NULL::timestamp with time zone
        END AS next_at
   FROM ((public.notify_keys k
     JOIN public.notify_work w ON ((w.id = k.id)))
     LEFT JOIN public.notify_routes r ON ((r.route = w.held_for)));
ALTER TABLE public.notify_keys ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.notify_keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE public.notify_lastval
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;
CREATE TABLE public.notify_ledger (
    version bigint NOT NULL,
    key_check text
);
CREATE TABLE public.notify_pace (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    keep_for bigint NOT NULL,
    forget_at bigint NOT NULL
);
CREATE TABLE public.notify_queue_lines (
    queue text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    received_at bigint NOT NULL,
    instance text NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    report text NOT NULL
);
CREATE TABLE public.notify_receipts (
    intent_id bigint NOT NULL,
    n bigint NOT NULL,
    remote_id text COLLATE pg_catalog."C",
    poll_at bigint
);
CREATE TABLE public.notify_scans (
    scan text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL COLLATE pg_catalog."C",
    stale_after bigint NOT NULL,
    through bigint NOT NULL,
    left_from bigint NOT NULL,
    left_to bigint NOT NULL
);
CREATE TABLE public.notify_strays (
    digest text NOT NULL COLLATE pg_catalog."C",
    received_at bigint NOT NULL,
    intent_id bigint,
    revision bigint,
    remote_id text COLLATE pg_catalog."C",
    report text
);
CREATE TABLE public.notify_subscriptions (
    recipient text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL COLLATE pg_catalog."C",
    subscribed bigint NOT NULL,
    changed_at bigint NOT NULL
);
CREATE TABLE public.notify_suppressions (
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    cause text,
    intent_id bigint,
    attempt_at bigint DEFAULT 0 NOT NULL,
    lifted_at bigint DEFAULT 0 NOT NULL
);
COPY public.notify_attempt_log (intent_id, n, claim, claimed_at, started_at, worker, route, site, why_main, provider, template, sign_name, directory_version, address, fingerprint, message_id, retry_after, resend_after, next_step, paced, ended_at, outcome, stage, blame, code, reply, remote_id, lapsed) FROM stdin;
12	1	1	1798720010610	1798720010633	shop:31043:1:1:00000000-0000	sms	\N	\N	aliyun	SMS_1	Main	1	+86***0001	dec488f55ba62521b5030fe13140ddb0	12-fc690d13a6a72fee06963a35253a2ceb	308760	-1	0	0	1798720010647	accepted	response	\N	OK	OK	314761379303809927^0	0
2	1	1	1798720010610	1798720010633	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	ecb1354f9a6217512080ae80646bd212	2-a772100883febfecbe06f6433ecb9e46@example.com	62561	62561	0	0	1798720010647	accepted	final	\N	250	2.0.0 Ok: queued as 9495E33B490B	9495E33B490B	0
15	1	1	1798720010610	1798720010633	shop:31043:1:1:00000000-0000	slow	\N	\N	smtp	order_created	\N	1	u***@example.com	ecb1354f9a6217512080ae80646bd212	15-7ff043ea1235e4e5295ff8e8ca1a369e@example.com	64324	64324	0	1	1798720010647	accepted	final	\N	250	2.0.0 Ok: queued as DBC28973CDA9	DBC28973CDA9	0
4	1	1	1798720010610	1798720010647	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	4bff5217bb72bd6ed0a768c3de1e4d18	4-98293e721a2c8061c63a7af4a5447e5f@example.com	65854	65854	0	0	1798720010671	deferred	rcpt	address	451	4.2.0 Try later	\N	0
3	1	1	1798720010610	1798720010647	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	71289b879ca53900579037e59e5a46fc	3-5e6b944322ddeb5ea3498d23ba5f5021@example.com	64823	64823	0	0	1798720010671	rejected	rcpt	dead_address	550	5.1.1 User unknown	\N	0
5	1	1	1798720010610	1798720010658	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	3f8551ff664ff7b657cbda216ffe995f	5-f5cfb12701cb4874f0d8e90c4cc20911@example.com	62094	-1	0	0	1798720010671	unknown	final	\N	\N	the connection closed without a reply	\N	0
9	1	1	1798720010621	1798720010671	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	1ef2075acae47c8ded6069d6188ae1fe	9-c3dc2a84638fde2939d68dfccc2ab176@example.com	65030	65030	0	0	1798720010678	rejected	rcpt	message	550	5.7.1 Not today	\N	0
7	1	1	1798720010610	1798720010671	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	0f54af9ae7517baca7090f850f2fba48	7-5f71362e6f85f7cb6ca8fe9d7f3ed8f0@example.com	61984	61984	0	0	1798720010678	accepted	final	\N	250	2.0.0 Ok: queued as A2A4FDF81F15	A2A4FDF81F15	0
6	1	1	1798720010610	1798720010671	shop:31043:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	988f9d3c23a8039fda85cf77c1bb3f68	6-5c6ec098b65f0ae42fdcbc2b4ef9418e@example.com	64863	64863	0	0	1798720010678	accepted	final	\N	250	2.0.0 Ok: queued as 549364135E14	549364135E14	0
19	1	1	1798720011097	1798720011128	shop:31198:1:1:00000000-0000	mail	\N	\N	smtp	order_created	\N	1	u***@example.com	ea237a104e5f9a2d854bec28920e8b1f	19-e533b6c2257d564e58c26802a7b2450a@example.com	61679	61679	0	0	\N	\N	\N	\N	\N	\N	\N	0
\.
COPY public.notify_connections (route, worker, held, since, lease_until) FROM stdin;
\.
COPY public.notify_contacts (recipient, tenant, email, phone, locale, timezone, disabled, version) FROM stdin;
u1	default	u1@example.com	+8613800000001	\N	\N	0	1
u2	default	u2@example.com	+8613800000002	\N	\N	0	1
u3	default	u3@example.com	+8613800000003	\N	\N	0	1
u4	default	u4@example.com	+8613800000004	\N	\N	0	1
u5	default	u5@example.com	+8613800000005	\N	\N	0	1
u6	default	u6@example.com	+8613800000006	\N	\N	0	1
u7	default	u7@example.com	+8613800000007	\N	\N	0	1
u8	default	u8@example.com	+8613800000008	\N	\N	0	1
u9	default	u9@example.com	+8613800000009	\N	\N	0	1
u10	default	u10@example.com	+8613800000010	\N	\N	0	1
u11	default	u11@example.com	+8613800000011	\N	\N	0	1
u12	default	u12@example.com	+8613800000012	\N	\N	0	1
u12	other	other@example.com	\N	zh	Asia/Shanghai	0	1
\.
COPY public.notify_facts (intent_id, n, kind, at, attempt, claim, claimed_at, reason, outcome, blame, evidence, source, code, remote_id, note) FROM stdin;
10	1	closed	1798720010629	\N	1	1798720010610	expired	\N	\N	\N	\N	\N	\N	\N
14	1	held	1798720010629	\N	1	1798720010610	route_paused	\N	\N	\N	\N	\N	\N	held
13	1	held	1798720010629	\N	1	1798720010610	route_paused	\N	\N	\N	\N	\N	\N	held
8	1	closed	1798720010647	\N	1	1798720010621	unsubscribed	\N	\N	\N	\N	\N	\N	\N
11	1	closed	1798720010647	\N	1	1798720010621	bad_data	\N	\N	\N	\N	\N	\N	priority is not a whole number of at most nine digits
16	1	held	1798720010658	\N	1	1798720010610	rate	\N	\N	\N	\N	\N	\N	slow
17	1	cancel	1798720010764	\N	\N	\N	\N	\N	\N	\N	ops@shop	\N	\N	not wanted
6	1	evidence	1798720010870	\N	\N	\N	\N	\N	dead_address	bounced	mail	5.1.1	\N	550 5.1.1 <***@example.com>: User unknown
9	1	retry	1798720011367	1	\N	\N	\N	\N	\N	\N	ops@shop	\N	\N	try again
\.
COPY public.notify_keys (id, tenant, event, object, version, recipient) FROM stdin;
1	default	order_created	pruned	1	u1
2	default	order_created	accepted	1	u1
3	default	order_created	dead	1	u2
4	default	order_created	deferred	1	u3
5	default	careful	review	1	u4
6	default	order_created	bounced	1	u5
7	default	watched	watched	1	u6
8	default	order_created	skipped	1	u9
9	default	order_created	retried	1	u10
10	default	order_created	expired	1	u1
11	default	order_created	defect	1	u1
12	default	text	text	1	u1
13	default	held	held:1	1	u1
14	default	held	held:2	1	u1
15	default	slow	slow:1	1	u1
16	default	slow	slow:2	1	u1
17	default	order_created	cancelled	1	u1
18	default	order_created	later	1	u1
19	default	order_created	open	1	u7
20	default	order_created	claimed	1	u8
21	default	order_created	new 猫	1	u11
22	other	order_created	new	1	u12
\.
COPY public.notify_ledger (version, key_check) FROM stdin;
1	cc20af767d1ad089826b3749234d05dc
\.
COPY public.notify_pace (intent_id, n, scope, at, keep_for, forget_at) FROM stdin;
15	1	route:slow	1798720010647	86400002	1798806410649
\.
COPY public.notify_queue_lines (queue, digest, received_at, instance, step, at, report) FROM stdin;
\.
COPY public.notify_receipts (intent_id, n, remote_id, poll_at) FROM stdin;
12	1	314761379303809927^0	1798720070647
\.
COPY public.notify_routes (route, pause, why, paused_at, failures, probe_at, prober, settings, lost, refused, last_intent, held_under, held_changed_at, throttled_until, pace_us, feeder) FROM stdin;
held	manual	by ops@shop: moving house	1798720009763	0	\N			0	0	0	78a21285d2ba59482f0477b40dabf219	1798720010629	\N	0	
slow	\N		\N	0	\N			0	0	0	78a21285d2ba59482f0477b40dabf219	1798720010658	1798806410649	0	
mail	\N		\N	0	\N			0	0	0		\N	\N	0	
\.
COPY public.notify_scans (scan, event, stale_after, through, left_from, left_to) FROM stdin;
\.
COPY public.notify_strays (digest, received_at, intent_id, revision, remote_id, report) FROM stdin;
18e5faef19deb09c95a7c6bcb94b9db4	1798720010917	\N	-1	123^0	{"token":"","id":0,"remote_id":"123^0","attempt":0,"kind":"delivered","dead":false,"source":"aliyun","code":"","note":"","to":"","orig_to":"","needs_to":false,"others":false,"origin":""}
\.
COPY public.notify_subscriptions (recipient, tenant, event, subscribed, changed_at) FROM stdin;
u9	default		0	1798720008216
\.
COPY public.notify_suppressions (fingerprint, cause, intent_id, attempt_at, lifted_at) FROM stdin;
71289b879ca53900579037e59e5a46fc	dead	3	1798720010647	0
988f9d3c23a8039fda85cf77c1bb3f68	dead	6	1798720010671	0
\.
COPY public.notify_work (id, lane, rank, due_at, wake_at, revision, state, reason, delivery, next_at, changed_at, deadline, held_for, cancelling, pruned, claim, claimed_at, lease, renewed_after, renewed_at, attempts, facts, copies_min, copies_max, created_at, site, priority, not_before, expires_at, template_version, defect, data) FROM stdin;
1	\N	0	\N	\N	4	accepted	\N	\N	1798720008293	1798720008406	1801312008293	\N	0	1	1	1798720008360	300000	0	\N	1	0	1	1	1798720008293	\N	0	\N	\N	\N	\N	\N
18	event:order_created	0	4102444800000	\N	0	pending	not_before	\N	4102444800000	1798720010500	\N	\N	0	0	0	\N	\N	0	\N	0	0	0	0	1798720010500	\N	0	4102444800000	\N	\N	\N	{"order_no":"PO-1"}
10	troubled	0	1798720010629	\N	2	expired	expired	\N	1798720010120	1798720010629	1000000000000	\N	0	0	1	1798720010610	300000	0	\N	0	1	0	0	1798720010120	\N	0	\N	1000000000000	\N	\N	{"order_no":"PO-1"}
14	route:held	-5	1798720010629	1801312010281	2	pending	route_paused	\N	1798720010629	1798720010629	1801312010281	held	0	0	1	1798720010610	300000	0	\N	0	1	0	0	1798720010281	\N	5	\N	\N	\N	\N	{"order_no":"PO-1"}
13	route:held	0	1798720010629	1801312010228	2	pending	route_paused	\N	1798720010629	1798720010629	1801312010228	held	0	0	1	1798720010610	300000	0	\N	0	1	0	0	1798720010228	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
5	review	0	1798720010671	\N	3	review	unknown	\N	1798720009897	1798720010671	1801312009897	\N	0	0	1	1798720010610	300000	0	\N	1	0	0	1	1798720009897	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
7	watched	0	1798806410678	\N	3	accepted	\N	\N	1798720009993	1798720010678	1801312009993	\N	0	0	1	1798720010610	300000	0	\N	1	0	1	1	1798720009993	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
19	leased	0	1798720311097	\N	2	claimed	\N	\N	1798720010973	1798720011097	1801312010973	\N	0	0	1	1798720011097	300000	0	\N	1	0	0	1	1798720010973	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
8	\N	0	\N	\N	2	skipped	unsubscribed	\N	1798720010041	1798720010647	1801312010041	\N	0	0	1	1798720010621	300000	0	\N	0	1	0	0	1798720010041	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
11	troubled	0	1798720010647	\N	2	skipped	bad_data	\N	1798720010158	1798720010647	1801312010158	\N	0	0	1	1798720010621	300000	0	\N	0	1	0	0	1798720010158	\N	0	\N	\N	\N	priority is not a whole number of at most nine digits	{"order_no":"PO-1"}
12	\N	0	\N	\N	3	accepted	\N	\N	1798720010192	1798720010647	1798979210192	\N	0	0	1	1798720010610	300000	0	\N	1	0	1	1	1798720010192	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
2	\N	0	\N	\N	3	accepted	\N	\N	1798720009796	1798720010647	1801312009796	\N	0	0	1	1798720010610	300000	0	\N	1	0	1	1	1798720009796	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
15	\N	0	\N	\N	3	accepted	\N	\N	1798720010331	1798720010647	1801312010331	\N	0	0	1	1798720010610	300000	0	\N	1	0	1	1	1798720010331	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
20	leased	0	1798720311280	\N	1	claimed	\N	\N	1798720011217	1798720011280	\N	\N	0	0	1	1798720011280	300000	0	\N	0	0	0	0	1798720011217	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
16	route:slow	0	1798720010384	1801312010384	2	pending	rate	\N	1798720010384	1798720010658	1801312010384	slow	0	0	1	1798720010610	300000	0	\N	0	1	0	0	1798720010384	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
9	event:order_created	0	1798720011367	\N	4	pending	retried	\N	1798720011367	1798720011367	\N	\N	0	0	1	1798720010621	300000	1	1798720011367	1	1	0	0	1798720010089	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
21	event:order_created	0	1798720011409	\N	0	pending	\N	\N	1798720011409	1798720011409	\N	\N	0	0	0	\N	\N	0	\N	0	0	0	0	1798720011409	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
22	event:order_created	3	1798720011462	\N	0	pending	\N	\N	1798720011462	1798720011462	\N	\N	0	0	0	\N	\N	0	\N	0	0	0	0	1798720011462	\N	-3	\N	\N	\N	\N	{"order_no":"PO-1"}
4	event:order_created	0	1798720076525	\N	3	pending	deferred	\N	1798720076525	1798720010671	1801312009865	\N	0	0	1	1798720010610	300000	0	\N	1	0	0	0	1798720009865	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
3	troubled	0	1798720010671	\N	3	failed	rejected	\N	1798720009829	1798720010671	1801312009829	\N	0	0	1	1798720010610	300000	0	\N	1	0	0	0	1798720009829	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
17	\N	0	\N	\N	1	cancelled	cancelled	\N	4102444800000	1798720010764	\N	\N	0	0	0	\N	\N	0	\N	0	1	0	0	1798720010437	\N	0	4102444800000	\N	\N	\N	{"order_no":"PO-1"}
6	\N	0	\N	\N	4	accepted	\N	bounced	1798720009941	1798720010678	1801312009941	\N	0	0	1	1798720010610	300000	0	\N	1	1	1	1	1798720009941	\N	0	\N	\N	\N	\N	{"order_no":"PO-1"}
\.
SELECT pg_catalog.setval('public.notify_keys_id_seq', 22, true);
SELECT pg_catalog.setval('public.notify_lastval', -9223372036854775808, false);
ALTER TABLE ONLY public.notify_attempt_log
    ADD CONSTRAINT notify_attempt_log_pkey PRIMARY KEY (intent_id, n);
ALTER TABLE ONLY public.notify_connections
    ADD CONSTRAINT notify_connections_pkey PRIMARY KEY (route, worker);
ALTER TABLE ONLY public.notify_contacts
    ADD CONSTRAINT notify_contacts_pkey PRIMARY KEY (recipient, tenant);
ALTER TABLE ONLY public.notify_facts
    ADD CONSTRAINT notify_facts_pkey PRIMARY KEY (intent_id, n);
ALTER TABLE ONLY public.notify_keys
    ADD CONSTRAINT notify_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notify_pace
    ADD CONSTRAINT notify_pace_pkey PRIMARY KEY (intent_id, n, scope);
ALTER TABLE ONLY public.notify_queue_lines
    ADD CONSTRAINT notify_queue_lines_pkey PRIMARY KEY (queue, digest);
ALTER TABLE ONLY public.notify_receipts
    ADD CONSTRAINT notify_receipts_pkey PRIMARY KEY (intent_id, n);
ALTER TABLE ONLY public.notify_routes
    ADD CONSTRAINT notify_routes_pkey PRIMARY KEY (route);
ALTER TABLE ONLY public.notify_scans
    ADD CONSTRAINT notify_scans_pkey PRIMARY KEY (scan);
ALTER TABLE ONLY public.notify_strays
    ADD CONSTRAINT notify_strays_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.notify_subscriptions
    ADD CONSTRAINT notify_subscriptions_pkey PRIMARY KEY (recipient, tenant, event);
ALTER TABLE ONLY public.notify_suppressions
    ADD CONSTRAINT notify_suppressions_pkey PRIMARY KEY (fingerprint);
ALTER TABLE ONLY public.notify_work
    ADD CONSTRAINT notify_work_pkey PRIMARY KEY (id);
CREATE INDEX notify_contacts_person ON public.notify_contacts USING btree ((((tenant || '/'::text) || recipient)));
CREATE UNIQUE INDEX notify_keys_key ON public.notify_keys USING btree (public.notify_key(tenant, event, object, version, recipient));
CREATE INDEX notify_keys_object ON public.notify_keys USING btree (substr(object, 1, 200), substr(recipient, 1, 200));
CREATE INDEX notify_pace_forget ON public.notify_pace USING btree (forget_at);
CREATE INDEX notify_pace_scope ON public.notify_pace USING btree (scope, at);
CREATE INDEX notify_queue_lines_age ON public.notify_queue_lines USING btree (received_at);
CREATE INDEX notify_receipts_poll ON public.notify_receipts USING btree (poll_at) WHERE (poll_at IS NOT NULL);
CREATE INDEX notify_receipts_remote ON public.notify_receipts USING btree (remote_id);
CREATE INDEX notify_strays_age ON public.notify_strays USING btree (received_at);
CREATE INDEX notify_strays_intent ON public.notify_strays USING btree (intent_id, revision) WHERE (intent_id IS NOT NULL);
CREATE INDEX notify_strays_remote ON public.notify_strays USING btree (remote_id) WHERE (remote_id IS NOT NULL);
CREATE INDEX notify_work_lane ON public.notify_work USING btree (lane, rank, due_at, id) WHERE (lane IS NOT NULL);
CREATE INDEX notify_work_wake ON public.notify_work USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE TRIGGER notify_attempt_log_no_delete BEFORE DELETE ON public.notify_attempt_log FOR EACH ROW EXECUTE FUNCTION public.notify_refuse_unless_pruned();
CREATE TRIGGER notify_attempt_log_no_update BEFORE UPDATE ON public.notify_attempt_log FOR EACH ROW WHEN ((old.outcome IS NOT NULL)) EXECUTE FUNCTION public.notify_refuse('a finished attempt cannot be changed');
CREATE TRIGGER notify_enqueue_first INSTEAD OF INSERT ON public.notify_enqueue FOR EACH ROW EXECUTE FUNCTION public.notify_note_lastval();
CREATE TRIGGER notify_enqueue_insert INSTEAD OF INSERT ON public.notify_enqueue FOR EACH ROW EXECUTE FUNCTION public.notify_record();
CREATE TRIGGER notify_facts_no_delete BEFORE DELETE ON public.notify_facts FOR EACH ROW EXECUTE FUNCTION public.notify_refuse_unless_pruned();
CREATE TRIGGER notify_facts_no_update BEFORE UPDATE ON public.notify_facts FOR EACH ROW EXECUTE FUNCTION public.notify_refuse('history cannot be changed');
CREATE TRIGGER notify_keys_no_delete BEFORE DELETE ON public.notify_keys FOR EACH ROW EXECUTE FUNCTION public.notify_refuse('a key cannot be removed');
CREATE TRIGGER notify_keys_no_update BEFORE UPDATE ON public.notify_keys FOR EACH ROW EXECUTE FUNCTION public.notify_refuse('a key cannot be changed');
CREATE TRIGGER notify_work_no_delete BEFORE DELETE ON public.notify_work FOR EACH ROW EXECUTE FUNCTION public.notify_refuse('an intent cannot be removed; cancel or prune it');
REVOKE ALL ON FUNCTION public.notify_record() FROM PUBLIC;
GRANT USAGE ON SEQUENCE public.notify_lastval TO PUBLIC;
