-- The ledger of notify-outbox, for MySQL 8.0.17, MariaDB 10.6 and later; see notify-mysql(7).
-- Each numbered file runs once, in order, and never changes after its release. No ledger of format 1
-- was ever kept here, so the other tables come with format 2.

CREATE TABLE IF NOT EXISTS notify_ledger (
    version bigint NOT NULL PRIMARY KEY,
    key_check text
) ENGINE InnoDB CHARSET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */;
