-- The keys of the objects in a JSON array, and of any that start alike: the index holds no more.
SELECT tenant, event, object FROM notify_keys WHERE substr(object, 1, 200)
    = ANY(ARRAY(SELECT substr(o, 1, 200) FROM jsonb_array_elements_text(?::jsonb) AS o))
