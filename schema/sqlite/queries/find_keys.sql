-- A row for each key in a JSON array, in order.
SELECT k.id, w.id, w.data, w.state FROM json_each(?) a
CROSS JOIN notify_keys k ON (tenant, event, object, version, recipient) = (
    json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
    json_extract(value, '$[3]'), json_extract(value, '$[4]'))
LEFT JOIN notify_work w ON w.id = k.id ORDER BY a.key
