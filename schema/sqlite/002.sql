-- Format 2.

DROP INDEX IF EXISTS notify_work_lane;
ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;

-- The queue ids under which a relay's log last showed a message of ours. feedback/postfix.h has
-- the form of "messages". From format 1 come the lines that opened an id (step 0), unless a later
-- one opened it again or removed it (step 4).
CREATE TABLE notify_queue_ids (
    queue TEXT NOT NULL PRIMARY KEY,
    changed_at INTEGER NOT NULL,
    messages TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO notify_queue_ids (queue, changed_at, messages)
SELECT queue, max(received_at),
       json_group_object(instance, json_object('token', token, 'at', at))
FROM (SELECT queue, instance, step, at, received_at, json_extract(report, '$.token') AS token,
             row_number() OVER (PARTITION BY queue, instance
                                ORDER BY at DESC, step DESC, received_at DESC) AS place
      FROM notify_queue_lines WHERE step IN (0, 4)) AS latest
WHERE place = 1 AND step = 0
GROUP BY queue HAVING max(token) <> '';
DROP TABLE notify_queue_lines;
