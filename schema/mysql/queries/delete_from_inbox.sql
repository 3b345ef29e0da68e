-- The rows of a JSON array. WHERE seq IN would also wait for a neighbour that is not yet committed.
DELETE e FROM JSON_TABLE(?, '$[*]' COLUMNS (seq bigint PATH '$')) AS moved
STRAIGHT_JOIN notify_enqueue e FORCE INDEX (PRIMARY) ON e.seq = moved.seq
