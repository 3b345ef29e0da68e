WITH ours AS (SELECT oid, relname FROM pg_class
    WHERE relname LIKE 'notify%' AND pg_table_is_visible(oid))
SELECT relname FROM ours
UNION ALL SELECT tgname FROM pg_trigger JOIN ours ON ours.oid = tgrelid WHERE tgenabled <> 'D'
