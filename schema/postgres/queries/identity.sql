-- The same on every physical standby; new after a dump is loaded or a database is cloned.
SELECT concat_ws(' ', (pg_control_system()).system_identifier, oid, 'notify_ledger'::regclass::oid)
FROM pg_database WHERE datname = current_database()
