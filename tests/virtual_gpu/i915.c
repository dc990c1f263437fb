/* i915's ioctls. */
#include "gpu.h"

#define ENOTSUPP 524

static long revision(const struct gpu *gpu) { return setting(gpu, "perf_revision", 7); }

static long get_parameter(const struct gpu *gpu, void *argument) {
    int *value = AT(int *, argument, 8);
    switch (AT(int, argument, 0)) {
    case 4: return *value = setting(gpu, "pci_id", 0), 0;
    case 32: return *value = 1, 0;
    case 51: return *value = gpu->model->cs_hz, 0;
    case 54: return *value = revision(gpu), 0;
    case 57: return revision(gpu) < 6 ? -EINVAL : (*value = gpu->model->oa_hz, 0);
    default: return -EINVAL;
    }
}

static int answer(const struct gpu *gpu, u64 query, u8 *data) {
    const struct model *model = gpu->model;
    if (query == 1 && !setting(gpu, "no_topology", 0)) {
        u16 most = model->version >= 125 ? 32 : model->cores, stride = (most + 7) / 8;
        memcpy(data, (u16[]){0, 1, most, model->eus, 1, stride, 1 + stride, 2}, 16);
        data[16] = 1;
        for (u32 core = 0; core < model->cores; core++) {
            data[17 + core / 8] |= 1 << core % 8;
            memcpy(data + 17 + stride + 2 * core, &(u16){(1 << model->eus) - 1}, 2);
        }
        return 17 + stride + 2 * most;
    }
    if (query != 2) return -EINVAL;
    AT(u32, data, 0) = 3;
    for (int engine = 0; engine < 3; engine++) AT(u16, data, 16 + 56 * engine) = engine;
    return 16 + 3 * 56;
}

static long query(const struct gpu *gpu, void *argument) {
    if (AT(u32, argument, 4)) return -EINVAL;
    for (u32 index = 0; index < AT(u32, argument, 0); index++) {
        u8 *item = AT(u8 *, argument, 8) + 24 * index, data[1024] = {0};
        int length = AT(u32, item, 12) ? -EINVAL : answer(gpu, AT(u64, item, 0), data),
            room = AT(int, item, 8);
        if (length > 0 && room && (room < length || AT(u32, AT(u8 *, item, 16), 0)))
            length = -EINVAL;
        if (length > 0 && room) memcpy(AT(u8 *, item, 16), data, length);
        AT(int, item, 8) = length;
    }
    return 0;
}

static long add(const struct gpu *gpu, void *argument) {
    static __thread struct config config;
    config.count = 0;
    if (is_denied(gpu)) return -EACCES;
    for (int list = 0; list < 3; list++)
        for (u32 index = 0; index < AT(u32, argument, 36 + 4 * list); index++) {
            u32 *write = AT(u32 *, argument, 48 + 8 * list) + 2 * index;
            if (!is_allowed(gpu, "mbf"[list], write[0])) return -EINVAL;
            memcpy(config.writes[config.count++], write, 8);
        }
    return add_config(gpu, argument, &config);
}

static long open_perf(const struct gpu *gpu, void *argument) {
    static const int FIRST_REVISION[] = {0, 1, 1, 1, 1, 1, 3, 4, 5, 6, 6};
    u32 flags = AT(u32, argument, 0), count = AT(u32, argument, 4), given = 0;
    u64 *pairs = AT(u64 *, argument, 8), value[11] = {0};
    int version = gpu->model->version;
    if (flags & ~7u || !count || count > 10) return -EINVAL;
    for (u32 index = 0; index < count; index++) {
        u64 id = pairs[2 * index];
        if (!id || id > 10 || FIRST_REVISION[id] > revision(gpu)) return -EINVAL;
        value[id] = pairs[2 * index + 1], given |= 1 << id;
    }
    if (given & 1 << 1) return -ENOENT;
    if (value[5] > 31 || !(given & 1 << 5) || value[6] || (given & 1 << 8 && value[8] < 100000) ||
        (given >> 9 & 1) != (given >> 10 & 1))
        return -EINVAL;
    if (given & 1 << 7 && (version >= 125 || AT(u64, value[7], 8) != 1))
        return version >= 125 ? -ENODEV : -EINVAL;
    if (gpu->model->oa_hz / (2ull << value[5]) > (u64)read_sysctl("i915/oa_max_sample_rate") &&
        !setting(gpu, "privileged", 0))
        return -EACCES;
    if (is_denied(gpu)) return -EACCES;
    bool media = value[9] == 2 && version == 127 && revision(gpu) >= 7;
    u64 format = media ? 14 : version >= 125 ? 12 : version >= 80 ? 10 : 5;
    if (value[2] != 1 || value[4] != format || (value[9] && !media)) return -EINVAL;
    /* The real driver would quietly run the program on half the GPU. */
    if (version == 110 && revision(gpu) >= 4 && !(given & 1 << 7)) abort();
    enum layout layout = media            ? MEDIA
                         : version >= 125 ? WIDE_24
                         : version >= 80  ? WIDE_32
                                          : HASWELL;
    return open_stream(gpu, value[3], layout, value[5], !(flags & 4),
                       (flags & 1 ? O_CLOEXEC : 0) | (flags & 2 ? O_NONBLOCK : 0));
}

long i915_ioctl(struct gpu *gpu, u32 request, void *argument) {
    bool has_oa = !setting(gpu, "no_oa", 0);
    switch (request) {
    case 0xC0106446: return get_parameter(gpu, argument);
    case 0xC0106479: return query(gpu, argument);
    case 0xC0106471:
        if (AT(u64, argument, 0) != 0x2359) return -EINVAL;
        while (has_struck(gpu, "stall_ms") && !has_struck(gpu, "stall_end_ms")) usleep(1000);
        return AT(u64, argument, 8) = cs_ticks(gpu, monotonic_ns()) & ((1ull << 36) - 1), 0;
    case 0xC0186474:
        if (AT(u32, argument, 0) || AT(u32, argument, 4) < 32 || AT(u64, argument, 8) != 7)
            return -EINVAL;
        return AT(u64, AT(u8 *, argument, 16), 8) = 1, 0;
    case 0x40486477: return has_oa ? add(gpu, argument) : -ENOTSUPP;
    case 0x40086478: return has_oa ? remove_config(gpu, AT(u64, argument, 0)) : -ENOTSUPP;
    case 0x40106476: return has_oa ? open_perf(gpu, argument) : -ENOTSUPP;
    default: return -EACCES;
    }
}
