/*
 * For LD_PRELOAD: the look-up of slow.invalid leaves the file "looking", and never ends.
 * quick.invalid is loopback.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef int Lookup(const char *name, const char *service, const void *hints, void *found);
Lookup getaddrinfo;

int getaddrinfo(const char *name, const char *service, const void *hints, void *found)
{
    if (name && strcmp(name, "quick.invalid") == 0)
        name = "127.0.0.1";
    if (!name || strcmp(name, "slow.invalid") != 0)
        return ((Lookup *)dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints, found);
    close(creat("looking", 0600));
    for (;;)
        pause();
}
