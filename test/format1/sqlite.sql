PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE notify_ledger (
    version INTEGER NOT NULL,
    key_check TEXT
);
INSERT INTO notify_ledger VALUES(1,'cc20af767d1ad089826b3749234d05dc');
CREATE TABLE notify_keys (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    event TEXT NOT NULL,
    object TEXT NOT NULL,
    version TEXT NOT NULL,
    recipient TEXT NOT NULL
);
INSERT INTO notify_keys VALUES(1,'default','order_created','pruned','1','u1');
INSERT INTO notify_keys VALUES(2,'default','order_created','accepted','1','u1');
INSERT INTO notify_keys VALUES(3,'default','order_created','dead','1','u2');
INSERT INTO notify_keys VALUES(4,'default','order_created','deferred','1','u3');
INSERT INTO notify_keys VALUES(5,'default','careful','review','1','u4');
INSERT INTO notify_keys VALUES(6,'default','order_created','bounced','1','u5');
INSERT INTO notify_keys VALUES(7,'default','watched','watched','1','u6');
INSERT INTO notify_keys VALUES(8,'default','order_created','skipped','1','u9');
INSERT INTO notify_keys VALUES(9,'default','order_created','retried','1','u10');
INSERT INTO notify_keys VALUES(10,'default','order_created','expired','1','u1');
INSERT INTO notify_keys VALUES(11,'default','order_created','defect','1','u1');
INSERT INTO notify_keys VALUES(12,'default','text','text','1','u1');
INSERT INTO notify_keys VALUES(13,'default','held','held:1','1','u1');
INSERT INTO notify_keys VALUES(14,'default','held','held:2','1','u1');
INSERT INTO notify_keys VALUES(15,'default','slow','slow:1','1','u1');
INSERT INTO notify_keys VALUES(16,'default','slow','slow:2','1','u1');
INSERT INTO notify_keys VALUES(17,'default','order_created','cancelled','1','u1');
INSERT INTO notify_keys VALUES(18,'default','order_created','later','1','u1');
INSERT INTO notify_keys VALUES(19,'default','order_created','open','1','u7');
INSERT INTO notify_keys VALUES(20,'default','order_created','claimed','1','u8');
INSERT INTO notify_keys VALUES(21,'default','order_created','new 猫','1','u11');
INSERT INTO notify_keys VALUES(22,'other','order_created','new','1','u12');
CREATE TABLE notify_work (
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
INSERT INTO notify_work VALUES(1,NULL,0,NULL,NULL,4,'accepted',NULL,NULL,1798720002519,1798720002622,1801312002519,NULL,0,1,1,1798720002549,300000,0,NULL,1,0,1,1,1798720002519,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notify_work VALUES(2,NULL,0,NULL,NULL,3,'accepted',NULL,NULL,1798720004027,1798720004738,1801312004027,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,1,1,1798720004027,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(3,'troubled',0,1798720004746,NULL,3,'failed','rejected',NULL,1798720004061,1798720004746,1801312004061,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,0,0,1798720004061,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(4,'event:order_created',0,1798720064933,NULL,3,'pending','deferred',NULL,1798720064933,1798720004746,1801312004085,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,0,0,1798720004085,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(5,'review',0,1798720004755,NULL,3,'review','unknown',NULL,1798720004149,1798720004755,1801312004149,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,0,1,1798720004149,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(6,NULL,0,NULL,NULL,4,'accepted',NULL,'bounced',1798720004186,1798720004755,1801312004186,NULL,0,0,1,1798720004696,300000,0,NULL,1,1,1,1,1798720004186,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(7,'watched',0,1798806404763,NULL,3,'accepted',NULL,NULL,1798720004226,1798720004763,1801312004226,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,1,1,1798720004226,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(8,NULL,0,NULL,NULL,2,'skipped','unsubscribed',NULL,1798720004266,1798720004738,1801312004266,NULL,0,0,1,1798720004727,300000,0,NULL,0,1,0,0,1798720004266,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(9,'event:order_created',0,1798720005306,NULL,4,'pending','retried',NULL,1798720005306,1798720005306,NULL,NULL,0,0,1,1798720004727,300000,1,1798720005306,1,1,0,0,1798720004298,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(10,'troubled',0,1798720004731,NULL,2,'expired','expired',NULL,1798720004334,1798720004731,1000000000000,NULL,0,0,1,1798720004696,300000,0,NULL,0,1,0,0,1798720004334,NULL,0,NULL,1000000000000,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(11,'troubled',0,1798720004738,NULL,2,'skipped','bad_data',NULL,1798720004374,1798720004738,1801312004374,NULL,0,0,1,1798720004727,300000,0,NULL,0,1,0,0,1798720004374,NULL,0,NULL,NULL,NULL,'priority is not a whole number of at most nine digits','{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(12,NULL,0,NULL,NULL,3,'accepted',NULL,NULL,1798720004420,1798720004746,1798979204420,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,1,1,1798720004420,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(13,'route:held',0,1798720004731,1801312004453,2,'pending','route_paused',NULL,1798720004731,1798720004731,1801312004453,'held',0,0,1,1798720004696,300000,0,NULL,0,1,0,0,1798720004453,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(14,'route:held',-5,1798720004731,1801312004495,2,'pending','route_paused',NULL,1798720004731,1798720004731,1801312004495,'held',0,0,1,1798720004696,300000,0,NULL,0,1,0,0,1798720004495,NULL,5,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(15,NULL,0,NULL,NULL,3,'accepted',NULL,NULL,1798720004531,1798720004755,1801312004531,NULL,0,0,1,1798720004696,300000,0,NULL,1,0,1,1,1798720004531,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(16,'route:slow',0,1798720004566,1801312004566,2,'pending','rate',NULL,1798720004566,1798720004758,1801312004566,'slow',0,0,1,1798720004696,300000,0,NULL,0,1,0,0,1798720004566,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(17,NULL,0,NULL,NULL,1,'cancelled','cancelled',NULL,4102444800000,1798720004830,NULL,NULL,0,0,0,NULL,NULL,0,NULL,0,1,0,0,1798720004615,NULL,0,4102444800000,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(18,'event:order_created',0,4102444800000,NULL,0,'pending','not_before',NULL,4102444800000,1798720004655,NULL,NULL,0,0,0,NULL,NULL,0,NULL,0,0,0,0,1798720004655,NULL,0,4102444800000,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(19,'leased',0,1798720305086,NULL,2,'claimed',NULL,NULL,1798720005045,1798720005086,1801312005045,NULL,0,0,1,1798720005086,300000,0,NULL,1,0,0,1,1798720005045,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(20,'leased',0,1798720305259,NULL,1,'claimed',NULL,NULL,1798720005222,1798720005259,NULL,NULL,0,0,1,1798720005259,300000,0,NULL,0,0,0,0,1798720005222,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(21,'event:order_created',0,1798720005342,NULL,0,'pending',NULL,NULL,1798720005342,1798720005342,NULL,NULL,0,0,0,NULL,NULL,0,NULL,0,0,0,0,1798720005342,NULL,0,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
INSERT INTO notify_work VALUES(22,'event:order_created',3,1798720005386,NULL,0,'pending',NULL,NULL,1798720005386,1798720005386,NULL,NULL,0,0,0,NULL,NULL,0,NULL,0,0,0,0,1798720005386,NULL,-3,NULL,NULL,NULL,NULL,'{"order_no":"PO-1"}');
CREATE TABLE notify_attempt_log (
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
INSERT INTO notify_attempt_log VALUES(2,1,1,1798720004696,1798720004733,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','ecb1354f9a6217512080ae80646bd212','2-a772100883febfecbe06f6433ecb9e46@example.com',64629,64629,0,0,1798720004738,'accepted','final',NULL,'250','2.0.0 Ok: queued as BC2A327AB76F','BC2A327AB76F',0);
INSERT INTO notify_attempt_log VALUES(3,1,1,1798720004696,1798720004738,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','71289b879ca53900579037e59e5a46fc','3-5e6b944322ddeb5ea3498d23ba5f5021@example.com',60329,60329,0,0,1798720004746,'rejected','rcpt','dead_address','550','5.1.1 User unknown',NULL,0);
INSERT INTO notify_attempt_log VALUES(4,1,1,1798720004696,1798720004738,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','4bff5217bb72bd6ed0a768c3de1e4d18','4-98293e721a2c8061c63a7af4a5447e5f@example.com',60187,60187,0,0,1798720004746,'deferred','rcpt','address','451','4.2.0 Try later',NULL,0);
INSERT INTO notify_attempt_log VALUES(5,1,1,1798720004696,1798720004746,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','3f8551ff664ff7b657cbda216ffe995f','5-f5cfb12701cb4874f0d8e90c4cc20911@example.com',63583,-1,0,0,1798720004755,'unknown','final',NULL,NULL,'the connection closed without a reply',NULL,0);
INSERT INTO notify_attempt_log VALUES(6,1,1,1798720004696,1798720004746,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','988f9d3c23a8039fda85cf77c1bb3f68','6-5c6ec098b65f0ae42fdcbc2b4ef9418e@example.com',63216,63216,0,0,1798720004755,'accepted','final',NULL,'250','2.0.0 Ok: queued as 8046375D2D4C','8046375D2D4C',0);
INSERT INTO notify_attempt_log VALUES(7,1,1,1798720004696,1798720004755,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','0f54af9ae7517baca7090f850f2fba48','7-5f71362e6f85f7cb6ca8fe9d7f3ed8f0@example.com',60347,60347,0,0,1798720004763,'accepted','final',NULL,'250','2.0.0 Ok: queued as 7200B8E2118E','7200B8E2118E',0);
INSERT INTO notify_attempt_log VALUES(9,1,1,1798720004727,1798720004755,'shop:29105:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','1ef2075acae47c8ded6069d6188ae1fe','9-c3dc2a84638fde2939d68dfccc2ab176@example.com',61676,61676,0,0,1798720004763,'rejected','rcpt','message','550','5.7.1 Not today',NULL,0);
INSERT INTO notify_attempt_log VALUES(12,1,1,1798720004696,1798720004733,'shop:29105:1:1:00000000-0000','sms',NULL,NULL,'aliyun','SMS_1','Main','1','+86***0001','dec488f55ba62521b5030fe13140ddb0','12-fc690d13a6a72fee06963a35253a2ceb',306028,-1,0,0,1798720004746,'accepted','response',NULL,'OK','OK','184739813915703691^0',0);
INSERT INTO notify_attempt_log VALUES(15,1,1,1798720004696,1798720004752,'shop:29105:1:1:00000000-0000','slow',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','ecb1354f9a6217512080ae80646bd212','15-7ff043ea1235e4e5295ff8e8ca1a369e@example.com',63433,63433,0,1,1798720004755,'accepted','final',NULL,'250','2.0.0 Ok: queued as DCC584AD0955','DCC584AD0955',0);
INSERT INTO notify_attempt_log VALUES(19,1,1,1798720005086,1798720005154,'shop:29232:1:1:00000000-0000','mail',NULL,NULL,'smtp','order_created',NULL,'1','u***@example.com','ea237a104e5f9a2d854bec28920e8b1f','19-e533b6c2257d564e58c26802a7b2450a@example.com',60125,60125,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE TABLE notify_facts (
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
INSERT INTO notify_facts VALUES(6,1,'evidence',1798720004901,NULL,NULL,NULL,NULL,NULL,'dead_address','bounced','mail','5.1.1',NULL,'550 5.1.1 <***@example.com>: User unknown');
INSERT INTO notify_facts VALUES(8,1,'closed',1798720004738,NULL,1,1798720004727,'unsubscribed',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notify_facts VALUES(9,1,'retry',1798720005306,1,NULL,NULL,NULL,NULL,NULL,NULL,'ops@shop',NULL,NULL,'try again');
INSERT INTO notify_facts VALUES(10,1,'closed',1798720004731,NULL,1,1798720004696,'expired',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO notify_facts VALUES(11,1,'closed',1798720004738,NULL,1,1798720004727,'bad_data',NULL,NULL,NULL,NULL,NULL,NULL,'priority is not a whole number of at most nine digits');
INSERT INTO notify_facts VALUES(13,1,'held',1798720004731,NULL,1,1798720004696,'route_paused',NULL,NULL,NULL,NULL,NULL,NULL,'held');
INSERT INTO notify_facts VALUES(14,1,'held',1798720004731,NULL,1,1798720004696,'route_paused',NULL,NULL,NULL,NULL,NULL,NULL,'held');
INSERT INTO notify_facts VALUES(16,1,'held',1798720004758,NULL,1,1798720004696,'rate',NULL,NULL,NULL,NULL,NULL,NULL,'slow');
INSERT INTO notify_facts VALUES(17,1,'cancel',1798720004830,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'ops@shop',NULL,NULL,'not wanted');
CREATE TABLE notify_routes (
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
INSERT INTO notify_routes VALUES('held','manual','by ops@shop: moving house',1798720003992,0,NULL,'','',0,0,0,'c5e26f684ec6c9b820baeab6ffa48f41',1798720004731,NULL,0,'');
INSERT INTO notify_routes VALUES('mail',NULL,'',NULL,0,NULL,'','',0,0,0,'',NULL,NULL,0,'');
INSERT INTO notify_routes VALUES('slow',NULL,'',NULL,0,NULL,'','',0,0,0,'c5e26f684ec6c9b820baeab6ffa48f41',1798720004758,1798806404757,0,'');
CREATE TABLE notify_pace (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    scope TEXT NOT NULL,
    at INTEGER NOT NULL, -- when the attempt ended; the far future while it is open
    keep_for INTEGER NOT NULL,
    forget_at INTEGER NOT NULL,
    PRIMARY KEY (intent_id, n, scope)
) WITHOUT ROWID;
INSERT INTO notify_pace VALUES(15,1,'route:slow',1798720004755,86400002,1798806404757);
CREATE TABLE notify_connections (
    route TEXT NOT NULL,
    worker TEXT NOT NULL,
    held INTEGER NOT NULL,
    since INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    PRIMARY KEY (route, worker)
) WITHOUT ROWID;
CREATE TABLE notify_contacts (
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
INSERT INTO notify_contacts VALUES('u1','default','u1@example.com','+8613800000001',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u10','default','u10@example.com','+8613800000010',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u11','default','u11@example.com','+8613800000011',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u12','default','u12@example.com','+8613800000012',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u12','other','other@example.com',NULL,'zh','Asia/Shanghai',0,1);
INSERT INTO notify_contacts VALUES('u2','default','u2@example.com','+8613800000002',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u3','default','u3@example.com','+8613800000003',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u4','default','u4@example.com','+8613800000004',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u5','default','u5@example.com','+8613800000005',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u6','default','u6@example.com','+8613800000006',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u7','default','u7@example.com','+8613800000007',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u8','default','u8@example.com','+8613800000008',NULL,NULL,0,1);
INSERT INTO notify_contacts VALUES('u9','default','u9@example.com','+8613800000009',NULL,NULL,0,1);
CREATE TABLE notify_subscriptions (
    recipient TEXT NOT NULL,
    tenant TEXT NOT NULL,
    event TEXT NOT NULL,
    subscribed INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    PRIMARY KEY (recipient, tenant, event)
) WITHOUT ROWID;
INSERT INTO notify_subscriptions VALUES('u9','default','',0,1798720002442);
CREATE TABLE notify_suppressions (
    fingerprint TEXT NOT NULL PRIMARY KEY,
    cause TEXT, -- dead or complained
    intent_id INTEGER,
    attempt_at INTEGER NOT NULL DEFAULT 0,
    lifted_at INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
INSERT INTO notify_suppressions VALUES('71289b879ca53900579037e59e5a46fc','dead',3,1798720004738,0);
INSERT INTO notify_suppressions VALUES('988f9d3c23a8039fda85cf77c1bb3f68','dead',6,1798720004746,0);
CREATE TABLE notify_receipts (
    intent_id INTEGER NOT NULL,
    n INTEGER NOT NULL,
    remote_id TEXT,
    poll_at INTEGER, -- NULL once there is nothing more to learn
    PRIMARY KEY (intent_id, n)
) WITHOUT ROWID;
INSERT INTO notify_receipts VALUES(12,1,'184739813915703691^0',1798720064746);
CREATE TABLE notify_strays (
    digest TEXT NOT NULL PRIMARY KEY,
    received_at INTEGER NOT NULL,
    intent_id INTEGER,
    revision INTEGER,
    remote_id TEXT,
    report TEXT
) WITHOUT ROWID;
INSERT INTO notify_strays VALUES('18e5faef19deb09c95a7c6bcb94b9db4',1798720004955,NULL,-1,'123^0','{"token":"","id":0,"remote_id":"123^0","attempt":0,"kind":"delivered","dead":false,"source":"aliyun","code":"","note":"","to":"","orig_to":"","needs_to":false,"others":false,"origin":""}');
CREATE TABLE notify_queue_lines (
    queue TEXT NOT NULL,
    digest TEXT NOT NULL,
    received_at INTEGER NOT NULL,
    instance TEXT NOT NULL,
    step INTEGER NOT NULL,
    at INTEGER NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (queue, digest)
) WITHOUT ROWID;
CREATE TABLE notify_scans (
    scan TEXT NOT NULL PRIMARY KEY,
    event TEXT NOT NULL,
    stale_after INTEGER NOT NULL,
    through INTEGER NOT NULL,
    left_from INTEGER NOT NULL, -- what a full batch left over; nothing if left_from > left_to
    left_to INTEGER NOT NULL
) WITHOUT ROWID;
CREATE UNIQUE INDEX notify_keys_key
    ON notify_keys (object, recipient, event, tenant, version);
CREATE INDEX notify_work_lane ON notify_work (lane, rank, due_at)
    WHERE lane IS NOT NULL;
CREATE INDEX notify_work_wake ON notify_work (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX notify_pace_scope ON notify_pace (scope, at);
CREATE INDEX notify_pace_forget ON notify_pace (forget_at);
CREATE INDEX notify_contacts_person ON notify_contacts ((tenant || '/' || recipient));
CREATE INDEX notify_receipts_remote ON notify_receipts (remote_id);
CREATE INDEX notify_receipts_poll ON notify_receipts (poll_at)
    WHERE poll_at IS NOT NULL;
CREATE INDEX notify_strays_age ON notify_strays (received_at);
CREATE INDEX notify_strays_intent ON notify_strays (intent_id, revision)
    WHERE intent_id IS NOT NULL;
CREATE INDEX notify_strays_remote ON notify_strays (remote_id)
    WHERE remote_id IS NOT NULL;
CREATE INDEX notify_queue_lines_age ON notify_queue_lines (received_at);
CREATE TRIGGER notify_keys_no_update BEFORE UPDATE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be changed'); END;
CREATE TRIGGER notify_keys_no_delete BEFORE DELETE ON notify_keys
BEGIN SELECT RAISE(ABORT, 'notify: a key cannot be removed'); END;
CREATE TRIGGER notify_work_no_delete BEFORE DELETE ON notify_work
BEGIN SELECT RAISE(ABORT, 'notify: an intent cannot be removed; cancel or prune it'); END;
CREATE TRIGGER notify_attempt_log_no_update BEFORE UPDATE ON notify_attempt_log
WHEN OLD.outcome IS NOT NULL
BEGIN SELECT RAISE(FAIL, 'notify: a finished attempt cannot be changed'); END;
CREATE TRIGGER notify_attempt_log_no_delete BEFORE DELETE ON notify_attempt_log
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;
CREATE TRIGGER notify_facts_no_update BEFORE UPDATE ON notify_facts
BEGIN SELECT RAISE(ABORT, 'notify: history cannot be changed'); END;
CREATE TRIGGER notify_facts_no_delete BEFORE DELETE ON notify_facts
WHEN NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1)
BEGIN SELECT RAISE(ABORT, 'notify: only notify-admin prune removes history'); END;
CREATE VIEW notify_intents AS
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
CREATE VIEW notify_attempts AS
SELECT intent_id, n, claim, worker,
    strftime('%Y-%m-%dT%H:%M:%fZ', started_at / 1000.0, 'unixepoch') AS started_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', ended_at / 1000.0, 'unixepoch') AS ended_at,
    route, site, template, sign_name, directory_version, address, message_id,
    stage, outcome, code, reply, remote_id
FROM notify_attempt_log;
CREATE VIEW notify_enqueue AS
SELECT NULL AS tenant, NULL AS event, NULL AS object, NULL AS version, NULL AS recipient,
    NULL AS site, NULL AS data, NULL AS priority, NULL AS not_before, NULL AS expires_at,
    NULL AS template_version
WHERE 0;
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
END
;
COMMIT;
