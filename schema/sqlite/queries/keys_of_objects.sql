-- The keys of the objects in a JSON array.
SELECT tenant, event, object FROM notify_keys WHERE object IN (SELECT value FROM json_each(?))
