-- Format 2.

DROP INDEX IF EXISTS notify_work_lane;
-- Without the pragma, a view or trigger of the application's that we cannot resolve stops a rename.
PRAGMA writable_schema = ON;
ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;
PRAGMA writable_schema = OFF;
