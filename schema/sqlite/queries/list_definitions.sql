-- The name and the text of each view and trigger.
SELECT name, sql FROM sqlite_master WHERE name GLOB 'notify_*' AND type IN ('view', 'trigger')
