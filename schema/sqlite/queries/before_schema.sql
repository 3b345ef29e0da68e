-- Until objects.sql. Without it, any view or trigger that does not resolve, the application's too,
-- would stop a rename.
PRAGMA writable_schema = ON;
