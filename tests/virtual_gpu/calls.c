/* Stands between the program and libc: redirects paths into the tree, and routes calls on our
 * descriptors. */
#undef _FORTIFY_SOURCE
#include "gpu.h"

#include <dirent.h>
#include <dlfcn.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define FDS 1024
#define RENDER_GID 4242

static const struct model MODELS[] = {
    {"hsw", 75, 12500000, 12500000, 2, 10, 7, 1000},
    {"bdw", 80, 12500000, 12500000, 3, 8, 7, 900},
    {"skl", 90, 12000000, 12000000, 3, 8, 7, 1000},
    {"icl", 110, 19200000, 19200000, 8, 8, 7, 1000},
    {"tgl", 120, 19200000, 19200000, 6, 16, 7, 1200},
    {"dg2", 125, 38400000, 19200000, 32, 16, 8, 2000},
    {"mtl", 127, 38400000, 19200000, 8, 16, 8, 2000},
    {"lnl", 200, 19200000, 19200000, 8, 8, 8, 1800},
    {"ptl", 300, 19200000, 19200000, 12, 8, 10, 2000},
};

static struct gpu *gpus[FDS];
static struct stream *streams[FDS];

const char *in_tree(char *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int used = snprintf(buffer, 4096, "%s", getenv("VGPU_ROOT"));
    vsnprintf(buffer + used, 4096 - used, format, arguments);
    va_end(arguments);
    return buffer;
}

static const char *redirect(char *buffer, const char *path) {
    static const char *const OURS[] = {"/sys/class/drm",
                                       "/sys/dev/char",
                                       "/sys/bus/pci",
                                       "/dev/dri",
                                       "/dev/dxg",
                                       "/proc/sys/dev",
                                       "/proc/self/uid_map",
                                       "/etc/sysctl.d",
                                       "/.dockerenv",
                                       "/run/.containerenv",
                                       "/proc/sys/kernel/osrelease"};
    for (size_t i = 0; path && i < sizeof OURS / sizeof *OURS; i++)
        if (!strncmp(path, OURS[i], strlen(OURS[i]))) return in_tree(buffer, "%s", path);
    return path;
}

long setting(const struct gpu *gpu, const char *key, long otherwise) {
    char word[64];
    snprintf(word, sizeof word, " %s=", key);
    const char *found = strstr(gpu->settings, word);
    return found ? strtol(found + strlen(word), NULL, 0) : otherwise;
}

static long finish(long result) {
    if (result < 0) errno = -result;
    return result < 0 ? -1 : result;
}

static int open_path(const char *path, int flags, mode_t mode) {
    char buffer[4096];
    int minor, fd = openat(AT_FDCWD, redirect(buffer, path), flags, mode);
    if (fd < 0 || fd >= FDS || sscanf(path, "/dev/dri/renderD%d", &minor) != 1) return fd;
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (pread(fd, gpu->settings, sizeof gpu->settings - 1, 0) <= 0) abort();
    for (size_t i = 0; i < sizeof MODELS / sizeof *MODELS; i++)
        if (!strncmp(gpu->settings, MODELS[i].name, 3)) gpu->model = &MODELS[i];
    gpu->minor = minor;
    gpu->xe = setting(gpu, "xe", 0);
    gpus[fd] = gpu;
    long refusal = setting(gpu, "node_errno", 0);
    if (refusal) close(fd);
    return refusal ? finish(-refusal) : fd;
}

#define OPEN(name)                                                                                 \
    int name(const char *path, int flags, ...) {                                                   \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = va_arg(rest, mode_t);                                                        \
        va_end(rest);                                                                              \
        return open_path(path, flags, mode);                                                       \
    }
OPEN(open)
OPEN(open64)

DIR *opendir(const char *path) {
    char buffer[4096];
    return REAL(opendir)(redirect(buffer, path));
}

ssize_t readlink(const char *path, char *target, size_t size) {
    char buffer[4096];
    ssize_t length = REAL(readlink)(redirect(buffer, path), target, size);
    /* The file that stands for a held stream shows in /proc as the kernel's would. */
    if (length > 12 && !memcmp(target + length - 12, ".stream-lock", 12))
        return snprintf(target, size, "anon_inode:[i915_perf]");
    return length;
}

int statx(int folder, const char *restrict path, int flags, unsigned mask,
          struct statx *restrict found) {
    char buffer[4096];
    const char *volatile given = path, *actual = redirect(buffer, given);
    int result = REAL(statx)(folder, actual, flags, mask, found);
    if (!result && actual != given && !strncmp(path, "/dev/dri/", 9))
        found->stx_gid = RENDER_GID, found->stx_mode = S_IFCHR | 0660;
    return result;
}

#define FSTAT(name, type)                                                                          \
    int name(int fd, struct type *found) {                                                         \
        int result = REAL(name)(fd, found);                                                        \
        if (!result && fd < FDS && gpus[fd])                                                       \
            found->st_mode = S_IFCHR | 0660, found->st_rdev = makedev(226, gpus[fd]->minor);       \
        return result;                                                                             \
    }
FSTAT(fstat, stat)
FSTAT(fstat64, stat64)

int getgrgid_r(gid_t gid, struct group *group, char *buffer, size_t size, struct group **result) {
    static char *members[2];
    if (gid != RENDER_GID) return REAL(getgrgid_r)(gid, group, buffer, size, result);
    members[0] = getenv("VGPU_IN_RENDER_GROUP") ? getpwuid(getuid())->pw_name : NULL;
    *group = (struct group){"render", "x", gid, members};
    *result = group;
    return 0;
}

/* The machine "sleeps" for five seconds, $VGPU_SUSPEND_MS after the epoch. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    static __typeof__(&clock_gettime) real;
    static uint64_t suspend_ns;
    if (!real) {
        if (getenv("VGPU_SUSPEND_MS"))
            suspend_ns = env_number("VGPU_EPOCH_NS") + env_number("VGPU_SUSPEND_MS") * 1000000;
        real = REAL(clock_gettime);
    }
    int result = real(clock, time);
    if (clock == CLOCK_BOOTTIME && suspend_ns && monotonic_ns() > suspend_ns) time->tv_sec += 5;
    return result;
}

/* Like the kernel's, a stream wakes its reader from a 5 ms timer. */
int adopt_stream(struct stream *stream, int fd_flags) {
    int fd = timerfd_create(CLOCK_MONOTONIC, fd_flags);
    timerfd_settime(fd, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
    streams[fd] = stream;
    return fd;
}

int close(int fd) {
    if (fd >= 0 && fd < FDS) {
        struct stream *stream = streams[fd];
        free(gpus[fd]);
        gpus[fd] = NULL, streams[fd] = NULL;
        if (stream) close(stream->lock_fd), close(stream->log_fd), free(stream);
    }
    return REAL(close)(fd);
}

ssize_t read(int fd, void *buffer, size_t length) {
    static __typeof__(&read) real;
    if (!real) real = REAL(read);
    if (fd < 0 || fd >= FDS || !streams[fd]) return real(fd, buffer, length);
    for (;;) {
        uint64_t expirations;
        bool blocking = !(fcntl(fd, F_GETFL) & O_NONBLOCK);
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0 && real(fd, &expirations, 8) < 0)
            abort();
        long result = stream_read(streams[fd], buffer, length);
        if (result != -EAGAIN || !blocking) return finish(result);
        usleep(5000);
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (fd >= 0 && fd < FDS && streams[fd])
        return finish(stream_ioctl(streams[fd], request, argument));
    if (fd < 0 || fd >= FDS || !gpus[fd]) return REAL(ioctl)(fd, request, argument);
    struct gpu *gpu = gpus[fd];
    if (has_struck(gpu, "unplug_ms")) return finish(-ENODEV);
    if (has_struck(gpu, "wedge_ms")) return finish(gpu->xe ? -ECANCELED : -EIO);
    if ((u32)request == 0xC0406400) {
        const char *name = gpu->xe ? "xe" : "i915";
        if (AT(u64, argument, 16) >= strlen(name))
            memcpy(AT(char *, argument, 24), name, strlen(name));
        AT(u64, argument, 16) = strlen(name);
        return 0;
    }
    return finish((gpu->xe ? xe_ioctl : i915_ioctl)(gpu, request, argument));
}
