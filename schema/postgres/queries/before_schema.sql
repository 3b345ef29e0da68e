-- One change of the schema at a time. It locks in the order that an enqueue does, and in a deadlock
-- with the application it gives way, before the server would choose a victim.
DO $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('notify_ledger'));
    SET LOCAL lock_timeout = 1000; -- enqueues wait behind us meanwhile
    IF to_regclass('notify_enqueue') IS NOT NULL THEN
        LOCK notify_enqueue;
    END IF;
    SET LOCAL lock_timeout = 200;
    IF to_regclass('notify_intents') IS NOT NULL THEN
        LOCK notify_intents; -- and so the tables beneath it
    END IF;
END $$;
