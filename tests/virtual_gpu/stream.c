/* The OA stream: its clock, its ring, its losses and its faults. */
#include "gpu.h"

#include <sys/file.h>

#define RING_BYTES (16 << 20)
#define REPORT_LOST 1
#define OVERFLOW 2

static double true_hz(const struct gpu *gpu) {
    return gpu->model->cs_hz * (1 + setting(gpu, "clock_ppm", 0) / 1e6);
}

u64 cs_ticks(const struct gpu *gpu, u64 ns) { return ticks_at(ns, true_hz(gpu)); }

static u64 oa_ticks(const struct gpu *gpu, u64 ns) {
    return cs_ticks(gpu, ns) * (gpu->model->oa_hz / gpu->model->cs_hz);
}

/* Faults strike so many milliseconds after the epoch. */
bool has_struck(const struct gpu *gpu, const char *fault) {
    long ms = setting(gpu, fault, -1);
    return ms >= 0 && monotonic_ns() >= env_number("VGPU_EPOCH_NS") + ms * 1000000;
}

static void empty_ring(struct stream *stream) {
    stream->next = (oa_ticks(&stream->gpu, monotonic_ns()) / stream->period + 1) * stream->period;
}

long open_stream(const struct gpu *gpu, u64 config, enum layout layout, u64 exponent, bool enabled,
                 int fd_flags) {
    char path[4096];
    struct stream *stream = malloc(sizeof *stream);
    *stream = (struct stream){.gpu = *gpu,
                              .layout = layout,
                              .enabled = enabled,
                              .period = 2ull << exponent,
                              .log_fd = -1};
    stream->size = layout == PEC ? 576 : layout == MEDIA ? 128 : 256;
    stream->opened_ns = stream->last_ns = monotonic_ns();
    if (!find_config(gpu, config, &stream->config)) return free(stream), -EINVAL;
    stream->lock_fd = open(in_tree(path, "/%d-%d.stream-lock", gpu->minor, layout == MEDIA),
                           O_CREAT | O_RDONLY | O_CLOEXEC, 0666);
    if (flock(stream->lock_fd, LOCK_EX | LOCK_NB))
        return close(stream->lock_fd), free(stream), -EBUSY;
    if (setting(gpu, "log", 0))
        stream->log_fd =
            open(in_tree(path, "/delivered"), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
    empty_ring(stream);
    return adopt_stream(stream, fd_flags);
}

long stream_ioctl(struct stream *stream, u32 request, void *argument) {
    if (request == 0x6900 && !stream->enabled) empty_ring(stream);
    if (request == 0x6900 || request == 0x6901) return stream->enabled = request == 0x6900, 0;
    if (request != 0x6903 || !stream->gpu.xe) return -EINVAL;
    memcpy(argument, (u64[5]){0, stream->status}, 40);
    return 0;
}

/* Loses what the script, or a reader that is too slow, says must be lost before the next report. */
static u32 lose(struct stream *stream, u64 now) {
    const struct gpu *gpu = &stream->gpu;
    if (has_struck(gpu, "errors_ms") || has_struck(gpu, "unplug_ms"))
        return gpu->xe ? 15 : REPORT_LOST;
    bool overflows = (long)stream->made == setting(gpu, "overflow_at", -1) &&
                     now > stream->next + 100 * stream->period;
    if (overflows ||
        (now > stream->next && (now - stream->next) / stream->period > RING_BYTES / stream->size)) {
        /* i915 restarts the unit; xe leaves that to its reader, and would go on with stale data. */
        if (!gpu->xe) empty_ring(stream);
        return stream->made++, OVERFLOW;
    }
    if ((long)stream->made != setting(gpu, "lose_at", -1)) return 0;
    stream->next += 3 * stream->period;
    return stream->made++, REPORT_LOST;
}

long stream_read(struct stream *stream, u8 *buffer, size_t length) {
    const struct gpu *gpu = &stream->gpu;
    u64 now_ns = monotonic_ns(), now = oa_ticks(gpu, now_ns);
    size_t header = gpu->xe ? 0 : 8, record = header + stream->size, used = 0;
    if (!stream->enabled) return gpu->xe ? -EAGAIN : -EIO;
    if (length < record) return -ENOSPC;
    if (setting(gpu, "silent", 0)) return -EAGAIN;
    if ((stream->status = lose(stream, now))) {
        if (gpu->xe) return -EIO;
        memcpy(buffer, (u32[]){1 + stream->status, 8 << 16}, used = 8);
        return used;
    }
    double ns_per_tick = 1e9 / true_hz(gpu) * gpu->model->cs_hz / gpu->model->oa_hz;
    long lose_at = setting(gpu, "lose_at", -1), overflow_at = setting(gpu, "overflow_at", -1);
    /* The newest report is held back until the next one lands. */
    while (stream->next + stream->period <= now && used + record <= length &&
           (long)stream->made != lose_at && (long)stream->made != overflow_at) {
        memcpy(buffer + used, (u32[]){1, record << 16}, header);
        make_report(stream, now_ns - (u64)((now - stream->next) * ns_per_tick),
                    buffer + used + header);
        if (stream->log_fd >= 0 && write(stream->log_fd, buffer + used + header, stream->size) < 0)
            abort();
        used += record, stream->next += stream->period, stream->made++;
    }
    return used ? (long)used : -EAGAIN;
}
