-- The argument is a JSON array of keys. The WHERE keeps ON from being read as part of a join.
INSERT INTO notify_keys (tenant, event, object, version, recipient)
SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
    json_extract(value, '$[3]'), json_extract(value, '$[4]')
FROM json_each(?) WHERE true ON CONFLICT DO NOTHING
