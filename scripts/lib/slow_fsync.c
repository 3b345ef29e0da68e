/* For LD_PRELOAD: makes each fsync and fdatasync take 2 ms more, as on an ordinary disk. */
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int fd)
{
    usleep(2000);
    return (int)syscall(call, fd);
}

int fsync(int fd)
{
    return slowly(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return slowly(SYS_fdatasync, fildes);
}
