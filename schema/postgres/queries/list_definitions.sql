-- The name and the text of each trigger, and the body of each function. The server rewrites a view,
-- so that has no text, and is known by its plan.
WITH ours AS (SELECT oid, relname, relkind FROM pg_class
    WHERE relname LIKE 'notify%' AND pg_table_is_visible(oid))
SELECT relname::text, NULL FROM ours WHERE relkind = 'v'
UNION ALL SELECT tgname, pg_get_triggerdef(t.oid, true)
    FROM pg_trigger t JOIN ours ON ours.oid = tgrelid
UNION ALL SELECT proname, CASE WHEN prosecdef THEN 'SECURITY DEFINER ' ELSE '' END || prosrc
    FROM pg_proc WHERE proname LIKE 'notify%' AND pg_function_is_visible(oid)
