/* The stated limits on input, in bytes unless named otherwise. */
#pragma once

enum {
    LIMIT_LINE = 1024 * 1024,
    LIMIT_DATA = 256 * 1024,
    LIMIT_NESTING = 32, /* levels, of data and of a template's sections */
    LIMIT_CONFIG = 16 * 1024 * 1024,
    LIMIT_SECRET = 64 * 1024,
    LIMIT_TEMPLATE = 1024 * 1024,
    LIMIT_MAIL = 8 * 1024 * 1024,      /* without its files, */
    LIMIT_ATTACHED = 25 * 1024 * 1024, /* which may come to this before they are encoded */
    LIMIT_ATTACHMENTS = 100,           /* rows */
    LIMIT_BOUNCE = 32 * 1024 * 1024,
    LIMIT_PUSH = 8 * 1024 * 1024,
    LIMIT_PUSH_ENTRY = 256 * 1024,
    LIMIT_SMTP_REPLY = 64 * 1024,
    LIMIT_HTTP_REPLY = 1024 * 1024,
};
