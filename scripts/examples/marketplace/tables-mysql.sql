-- The application's own tables, for MySQL or MariaDB.

CREATE TABLE accounts (
    id INTEGER PRIMARY KEY,
    owner_phone TEXT,
    closed INTEGER NOT NULL DEFAULT 0
) CHARSET utf8mb4;

CREATE TABLE rental_listings (
    id INTEGER PRIMARY KEY,
    owner_id INTEGER NOT NULL REFERENCES accounts (id),
    site_id TEXT, -- the sub-site, if it is on one
    title TEXT NOT NULL,
    status VARCHAR(20) NOT NULL DEFAULT 'in_review', -- or rejected, published, withdrawn
    submissions INTEGER NOT NULL DEFAULT 1,          -- how often it has been sent for review
    reject_reason TEXT,
    in_transaction INTEGER NOT NULL DEFAULT 0,
    published_at TIMESTAMP NULL
) CHARSET utf8mb4;
CREATE INDEX rental_listings_on_offer ON rental_listings (status, published_at);

CREATE TABLE rental_orders (
    id INTEGER PRIMARY KEY,
    listing_id INTEGER NOT NULL REFERENCES rental_listings (id),
    order_no TEXT NOT NULL,
    status VARCHAR(20) NOT NULL DEFAULT 'created', -- or paid
    handoff TEXT NOT NULL                          -- who hands over: owner or platform
) CHARSET utf8mb4;

-- What the admin back end keeps: each value is a JSON object that overrides part of notify.json.
CREATE TABLE sms_settings (
    name VARCHAR(100) PRIMARY KEY,
    value TEXT NOT NULL
) CHARSET utf8mb4;

INSERT INTO accounts (id, owner_phone) VALUES (1, '138 0000 0001'), (2, '138 0000 0002');
INSERT INTO sms_settings VALUES ('master switch', '{"enabled": true}');
