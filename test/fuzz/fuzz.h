/* What the fuzzers share. */
#pragma once

#include "config/config.h"
#include "provider/provider.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, for g_free. */
static inline char *input_text(const uint8_t *data, size_t size)
{
    return g_strndup(size ? (const char *)data : "", size);
}

/* A path to these bytes, which serves until the next call. */
static inline const char *input_file(const void *data, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0)
        fd = memfd_create("input", MFD_CLOEXEC);
    g_assert(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

/* A resolved configuration, from JSON that is written with single quotes. */
static inline Config *fixed_config(const char *quoted)
{
    g_autofree char *text = g_strdelimit(g_strdup(quoted), "'", '"');
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) plain = config_load(PROVIDERS, input_file(text, strlen(text)), NULL, &error);
    g_assert_no_error(error);
    return config_resolve(plain, NULL, NULL);
}

#define SMTP_ROUTE "'provider':'smtp','url':'smtp://127.0.0.1','from':'a@b.example'"
