-- The first ?2 rows up to seq ?1. No row may stop those behind it: a text that is longer than ?3
-- bytes, or holds a NUL, gives way to one that is still its own, and the intent gets a defect.
SELECT seq, timestampdiff(microsecond, '1970-01-01', at_utc) DIV 1000,
    round(timestampdiff(second, at_utc, at_local) / 60) * 60,
    CASE WHEN length(data) > ?3 THEN 'data is larger than 256 KiB'
        WHEN length(concat_ws('', tenant, event, object, version, recipient, site)) > ?3
            THEN 'the key is larger than 256 KiB'
        WHEN instr(CAST(concat_ws('', tenant, event, object, version, recipient, site, data,
                priority, template_version, not_before, expires_at) AS BINARY), x'00')
            THEN 'the key or data holds a NUL character' END,
    if(length(tenant) > ?3 OR instr(CAST(tenant AS BINARY), x'00'), sha2(tenant, 256), tenant),
    if(length(event) > ?3 OR instr(CAST(event AS BINARY), x'00'), sha2(event, 256), event),
    if(length(object) > ?3 OR instr(CAST(object AS BINARY), x'00'), sha2(object, 256), object),
    if(length(version) > ?3 OR instr(CAST(version AS BINARY), x'00'), sha2(version, 256), version),
    if(length(recipient) > ?3 OR instr(CAST(recipient AS BINARY), x'00'), sha2(recipient, 256), recipient),
    if(length(site) > ?3 OR instr(CAST(site AS BINARY), x'00'), sha2(site, 256), site),
    if(length(data) > ?3, NULL, data),
    left(priority, 100), left(template_version, 100), left(not_before, 100), left(expires_at, 100)
FROM notify_enqueue WHERE seq <= ?1 ORDER BY seq LIMIT ?2
