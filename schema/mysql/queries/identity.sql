-- The database's name, and when something in it was made. Replication carries that time, and loading
-- a dump renews it. MySQL keeps it for a view; MariaDB only for a trigger, which there may be none
-- of, or none that this user can see: then the name alone decides.
SELECT CASE WHEN substring_index(home, '/', 1) = database() AND (born IS NULL OR home = database())
    THEN home ELSE concat_ws('/', database(), born) END
FROM notify_ledger, (SELECT floor(100 * unix_timestamp(coalesce(
    (SELECT create_time FROM information_schema.tables
        WHERE table_schema = database() AND table_name = 'notify_home'),
    (SELECT created FROM information_schema.triggers WHERE event_object_schema = database()
        AND event_object_table = 'notify_ledger' AND trigger_name = 'notify_ledger_born')))) AS born) AS b
