-- Format 2.

DROP INDEX IF EXISTS notify_work_lane;
ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;
