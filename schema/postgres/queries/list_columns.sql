-- Of each column: its table, its name, whether it is an integer, its place in the primary key or 0,
-- and how to read it.
SELECT relname::text, attname::text, (atttypid IN ('bigint'::regtype, 'integer'::regtype))::int,
    coalesce(array_position(conkey, attnum), 0), attname::text
FROM pg_class t JOIN pg_attribute ON attrelid = t.oid
LEFT JOIN pg_constraint ON conrelid = t.oid AND contype = 'p'
WHERE left(relname, 7) = 'notify_' AND relkind = 'r' AND pg_table_is_visible(t.oid)
    AND attnum > 0 AND NOT attisdropped
ORDER BY relname, attnum
