-- History is never rewritten. init makes these where its user has the rights; nothing needs them.
-- A statement ends only with the semicolon at the end of a line.
CREATE TRIGGER notify_keys_no_update BEFORE UPDATE ON notify_keys FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: a key cannot be changed';
CREATE TRIGGER notify_keys_no_delete BEFORE DELETE ON notify_keys FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: a key cannot be removed';
CREATE TRIGGER notify_work_no_delete BEFORE DELETE ON notify_work FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: an intent cannot be removed; cancel or prune it';
CREATE TRIGGER notify_attempt_log_no_update BEFORE UPDATE ON notify_attempt_log FOR EACH ROW
    IF OLD.outcome IS NOT NULL THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: a finished attempt cannot be changed'; END IF;
CREATE TRIGGER notify_attempt_log_no_delete BEFORE DELETE ON notify_attempt_log FOR EACH ROW
    IF NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1) THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: only notify-admin prune removes history'; END IF;
CREATE TRIGGER notify_facts_no_update BEFORE UPDATE ON notify_facts FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: history cannot be changed';
CREATE TRIGGER notify_facts_no_delete BEFORE DELETE ON notify_facts FOR EACH ROW
    IF NOT EXISTS (SELECT 1 FROM notify_work WHERE id = OLD.intent_id AND pruned = 1) THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'notify: only notify-admin prune removes history'; END IF;

-- TRUNCATE fires no trigger, but is refused for a table that another refers to. This stays empty.
CREATE TABLE notify_no_truncate (id bigint NOT NULL, n bigint NOT NULL, PRIMARY KEY (id, n),
    FOREIGN KEY (id) REFERENCES notify_keys (id),
    FOREIGN KEY (id) REFERENCES notify_work (id),
    FOREIGN KEY (id, n) REFERENCES notify_attempt_log (intent_id, n),
    FOREIGN KEY (id, n) REFERENCES notify_facts (intent_id, n)
) ENGINE InnoDB;

-- It does nothing but have an age, for identity.sql.
CREATE TRIGGER notify_ledger_born BEFORE INSERT ON notify_ledger FOR EACH ROW
    SET NEW.version = NEW.version;
