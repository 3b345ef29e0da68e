-- A view whose text is not as objects.sql left it. Without SHOW VIEW, the text is empty.
SELECT table_name FROM information_schema.views, notify_ledger
WHERE table_schema = database() AND view_definition <> '' AND table_name IN ('notify_intents',
    'notify_attempts', 'notify_withdrawn', 'notify_preferences', 'notify_cancel', 'notify_subscribe',
    'notify_erase')
    AND NOT instr(CAST(coalesce(views, '') AS BINARY), CAST(
        left(sha2(replace(view_definition, concat('`', database(), '`.'), ''), 256), 16) AS BINARY))
