/* A virtual Intel GPU. Preloaded into a program, it answers that program's system calls from the
 * made-up tree in $VGPU_ROOT, as strictly as the kernel would. All its counter values are
 * synthetic.
 *
 * Each render node in the tree is a text file of "key=value" words that describes its GPU. This
 * code shares no table with gputrace, so that a slip in one shows up against the other. */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define HIDDEN __attribute__((visibility("hidden")))
/* A field of a kernel structure. */
#define AT(type, base, offset) (*(type *)((u8 *)(base) + (offset)))

struct model {
    const char *name;
    int version; /* graphics version times ten */
    u32 oa_hz, cs_hz, cores, eus, threads, mhz;
};

struct gpu {
    const struct model *model;
    char settings[1024];
    int minor;
    bool xe;
};

struct config {
    u32 count;
    u32 writes[4096][2];
};

enum layout { HASWELL, WIDE_32, WIDE_24, MEDIA, PEC };

struct stream {
    struct gpu gpu;
    struct config config;
    enum layout layout;
    int lock_fd, log_fd;
    bool enabled;
    u32 size, status;
    u64 period, opened_ns;
    u64 next;       /* timestamp of the next report */
    u64 made;       /* reports so far */
    u64 last_ns;    /* counters have been advanced up to here */
    u64 load_index; /* the first scripted kernel that may not have ended by then */
    double clocks, busy, active, stall, occupancy, bytes;
};

HIDDEN long setting(const struct gpu *gpu, const char *key, long otherwise);
HIDDEN const char *in_tree(char *buffer, const char *format, ...);
HIDDEN int adopt_stream(struct stream *stream, int fd_flags);

HIDDEN long i915_ioctl(struct gpu *gpu, u32 request, void *argument);
HIDDEN long xe_ioctl(struct gpu *gpu, u32 request, void *argument);

HIDDEN bool is_denied(const struct gpu *gpu);
HIDDEN long read_sysctl(const char *path);
HIDDEN bool is_allowed(const struct gpu *gpu, char list, u32 address);
HIDDEN long add_config(const struct gpu *gpu, const char *uuid, const struct config *config);
HIDDEN long remove_config(const struct gpu *gpu, u64 id);
HIDDEN bool find_config(const struct gpu *gpu, u64 id, struct config *config);

HIDDEN u64 cs_ticks(const struct gpu *gpu, u64 ns);
HIDDEN bool has_struck(const struct gpu *gpu, const char *fault);
HIDDEN long open_stream(const struct gpu *gpu, u64 config, enum layout layout, u64 exponent,
                        bool enabled, int fd_flags);
HIDDEN long stream_ioctl(struct stream *stream, u32 request, void *argument);
HIDDEN long stream_read(struct stream *stream, u8 *buffer, size_t length);
HIDDEN void make_report(struct stream *stream, u64 ns, u8 *report);
