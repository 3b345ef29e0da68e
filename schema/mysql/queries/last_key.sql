-- The last id, and a seq for keys that do not come through notify_enqueue.
SELECT max(id), uuid_short() & 9223372036854775807 FROM notify_keys
