-- A row for each key in a JSON array, in order.
SELECT k.id, w.id, w.data, w.state
FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS asked (a, n)
JOIN notify_keys k ON notify_key(tenant, event, object, version, recipient)
    = notify_key(a->>0, a->>1, a->>2, a->>3, a->>4)
LEFT JOIN notify_work w ON w.id = k.id ORDER BY n
