-- Of each column: its table, its name, whether it is an integer, its place in the primary key or 0,
-- and how to read it. No text of ours can hold a NUL, so one that does is read in hex.
SELECT t.name, c.name, c.type = 'INTEGER', c.pk,
    CASE WHEN c.type = 'INTEGER' OR c.pk > 0 THEN c.name
        ELSE replace('CASE WHEN instr(@, char(0)) THEN hex(@) ELSE @ END', '@', c.name) END
FROM (SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'notify_*') t,
    pragma_table_info(t.name) c
ORDER BY t.name, c.cid
