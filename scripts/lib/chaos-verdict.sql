-- Holds the ledger (the table `ledger`) against the sink's log (`copies`) without the product's
-- help: a copy is known by the order number in its content, never by its message id.
-- Prints one line for each broken promise. `plan` has the orders that were committed.

CREATE INDEX copies_n ON copies (n);
CREATE INDEX ledger_n ON ledger (n);
CREATE TABLE seen AS
SELECT ledger.*, count(copies.n) AS taken, total(effect) AS effects,
       count(DISTINCT message_id) AS message_ids
FROM ledger LEFT JOIN copies USING (n) GROUP BY ledger.rowid;

-- The unknown outcomes on the routes that have callbacks. No person settles any in a run.
CREATE TABLE doubts AS
SELECT total(taken > 0) AS accepted, total(taken > 0 AND state = 'accepted' AND evidence > 0) AS settled,
       total(taken = 0 AND (state = 'accepted' OR evidence > 0)) AS wrong
FROM seen WHERE event IN ('hosted', 'text') AND unknowns > 0;

SELECT printf('callbacks settled only %d of %d', settled, accepted) FROM doubts
WHERE settled < 0.99 * accepted;

SELECT 'order:' || n || ' ' || fault FROM (
    SELECT n, 'was committed and has no intent' AS fault FROM plan
    WHERE n NOT IN (SELECT n FROM ledger)
    UNION ALL SELECT n, 'was rolled back and has an intent' FROM ledger
    WHERE n NOT IN (SELECT n FROM plan)
    UNION ALL SELECT n, 'has several intents' FROM ledger GROUP BY n HAVING count(*) > 1
    UNION ALL SELECT n, 'was sent and has no intent' FROM copies WHERE n NOT IN (SELECT n FROM ledger)
    UNION ALL SELECT n, 'went to ' || recipient FROM copies JOIN plan USING (n)
    WHERE recipient NOT IN ('u' || contact || '@example.com', printf('138%08d', contact), '/hook')
    UNION ALL SELECT n, printf('has %d copies, outside %d..%d', taken, copies_min, copies_max)
    FROM seen WHERE taken NOT BETWEEN copies_min AND copies_max
    UNION ALL SELECT n, 'ended ' || state || ' ' || reason FROM seen
    WHERE state NOT IN ('accepted', 'failed', 'review')
    UNION ALL SELECT n, 'is accepted and has no copy' FROM seen WHERE state = 'accepted' AND taken = 0
    UNION ALL SELECT n, 'has evidence and no copy' FROM seen WHERE evidence > 0 AND taken = 0
    UNION ALL SELECT n, 'has failed and has a copy' FROM seen WHERE state = 'failed' AND taken > 0
    UNION ALL SELECT n, 'is in review and in no doubt' FROM seen
    WHERE state = 'review' AND copies_max = 0
    UNION ALL SELECT n, printf('has %d copies, more than %s allows', taken, event) FROM seen
    WHERE taken > CASE event WHEN 'mail' THEN 2 WHEN 'hook' THEN 10 ELSE 1 END
    UNION ALL SELECT n, 'was resent under another id' FROM seen WHERE message_ids > 1
    UNION ALL SELECT n, 'took effect twice' FROM seen WHERE effects > 1
) ORDER BY n;
