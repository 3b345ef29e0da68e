-- The argument is a JSON array of keys. In a deadlock with the application we give way, before the
-- server would choose a victim.
INSERT INTO notify_keys (tenant, event, object, version, recipient)
SELECT a->>0, a->>1, a->>2, a->>3, a->>4
FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS asked (a, n)
WHERE (SELECT set_config('lock_timeout', '200', true)) IS NOT NULL AND (SELECT notify_catch_up())
    AND NOT EXISTS (SELECT FROM notify_keys
        WHERE notify_key(tenant, event, object, version, recipient)
            = notify_key(a->>0, a->>1, a->>2, a->>3, a->>4))
ORDER BY n ON CONFLICT (notify_key(tenant, event, object, version, recipient)) DO NOTHING
