-- The application's own tables, for SQLite or PostgreSQL. Two organisations share them, and each
-- numbers its people from u1, so a person is known only by both.

CREATE TABLE users (
    org TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    email TEXT,
    locale TEXT,
    disabled INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (org, id)
);

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    org TEXT NOT NULL,
    order_no TEXT NOT NULL,
    applicant TEXT NOT NULL,
    item TEXT NOT NULL,
    created_at TIMESTAMP WITH TIME ZONE NOT NULL DEFAULT CURRENT_TIMESTAMP
);

INSERT INTO users (org, id, name, email, locale) VALUES
    ('north', 'u1', 'North buyer', 'buyer@north.example', 'en'),
    ('south', 'u1', '南方采购员', 'buyer@south.example', 'zh-CN'),
    ('south', 'u2', 'South clerk', 'clerk@south.example', 'en');
