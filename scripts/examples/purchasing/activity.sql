-- Three orders commit and one does not.

INSERT INTO orders (id, org, order_no, applicant, item) VALUES
    (1001, 'north', 'PO-1001', 'u1', 'Desks & chairs'),
    (1002, 'south', 'PO-1002', 'u1', '打印纸');

-- Only south has a u2, so north's order reaches nobody, and the ledger says why.
INSERT INTO orders (id, org, order_no, applicant, item) VALUES (1003, 'north', 'PO-1003', 'u2', 'Toner');

BEGIN;
INSERT INTO orders (id, org, order_no, applicant, item) VALUES (1004, 'south', 'PO-1004', 'u2', 'Lamps');
ROLLBACK;
