-- MariaDB indexes no expression, so the table has it as a column.
SELECT email, phone, locale, timezone, disabled, version, tenant, recipient
FROM notify_contacts WHERE person
