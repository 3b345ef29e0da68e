-- The keys of the objects in a JSON array.
SELECT k.tenant, k.event, k.object
FROM JSON_TABLE(?, '$[*]' COLUMNS (object longtext CHARSET utf8mb4
    /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */ PATH '$')) AS asked
STRAIGHT_JOIN notify_keys k FORCE INDEX (object) ON k.object = asked.object
