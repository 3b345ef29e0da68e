SELECT table_name FROM information_schema.tables
WHERE table_schema = database() AND left(table_name, 7) = 'notify_'
