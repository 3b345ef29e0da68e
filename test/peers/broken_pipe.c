/* For LD_PRELOAD: the write of the second SMTP envelope fails, as on a connection just reset. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/types.h>

typedef ssize_t Sender(int socket, const void *bytes, size_t length, int flags);
Sender send;

ssize_t send(int socket, const void *bytes, size_t length, int flags)
{
    static int envelopes;
    if (length > 4 && memcmp(bytes, "MAIL", 4) == 0 && ++envelopes == 2) {
        errno = EPIPE;
        return -1;
    }
    return ((Sender *)dlsym(RTLD_NEXT, "send"))(socket, bytes, length, flags);
}
