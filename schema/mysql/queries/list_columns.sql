-- Of each column: its table, its name, whether it is an integer, its place in the primary key or 0,
-- and how to read it. Left out are those that are computed, or mean something only on this server.
SELECT c.table_name, c.column_name, c.data_type IN ('bigint', 'int'),
    coalesce(k.ordinal_position, 0), c.column_name
FROM information_schema.columns c
LEFT JOIN information_schema.key_column_usage k ON k.table_schema = database()
    AND k.table_name = c.table_name AND k.column_name = c.column_name AND k.constraint_name = 'PRIMARY'
WHERE c.table_schema = database() AND left(c.table_name, 7) = 'notify_'
    AND coalesce(c.generation_expression, '') = ''
    AND concat(c.table_name, '.', c.column_name) NOT IN ('notify_keys.seq', 'notify_ledger.views')
ORDER BY c.table_name, c.ordinal_position
