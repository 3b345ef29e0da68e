-- Format 2.

ALTER TABLE notify_work RENAME COLUMN lane TO queue;
ALTER TABLE notify_work RENAME COLUMN rank TO sort_key;
ALTER TABLE notify_work RENAME COLUMN renewed_after TO retried_after;
ALTER TABLE notify_work RENAME COLUMN renewed_at TO retried_at;
ALTER INDEX IF EXISTS notify_work_lane RENAME TO notify_work_queue;

-- The queue ids under which a relay's log last showed a message of ours. feedback/postfix.h has
-- the form of "messages". From format 1 come the lines that opened an id (step 0), unless a later
-- one opened it again or removed it (step 4).
CREATE TABLE notify_queue_ids (
    queue text COLLATE "C" NOT NULL PRIMARY KEY,
    changed_at bigint NOT NULL,
    messages text NOT NULL
);
INSERT INTO notify_queue_ids (queue, changed_at, messages)
SELECT queue, max(received_at),
       json_object_agg(instance, json_build_object('token', token, 'at', at))::text
FROM (SELECT queue, instance, step, at, received_at, report::json ->> 'token' AS token,
             row_number() OVER (PARTITION BY queue, instance
                                ORDER BY at DESC, step DESC, received_at DESC) AS place
      FROM notify_queue_lines WHERE step IN (0, 4)) AS latest
WHERE place = 1 AND step = 0
GROUP BY queue HAVING max(token) <> '';
DROP TABLE notify_queue_lines;
