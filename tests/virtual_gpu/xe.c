/* xe's ioctls. */
#include "gpu.h"

/* Class, instance and GT: render, copy, compute, and video on the media GT. */
static const u16 ENGINES[][4] = {{0, 0, 0}, {1, 0, 0}, {4, 0, 0}, {2, 0, 1}};
/* As on recent kernels, unit 1 has no engines and the media unit is number 2. */
static const struct {
    u32 type, first_engine, engines;
} UNITS[] = {{0, 0, 1}, {2, 0, 0}, {1, 3, 1}};

static u8 *put_mask(u8 *data, u16 gt, u16 type, u64 mask) {
    memcpy(data, (u16[]){gt, type, 8, 0}, 8);
    return (u8 *)memcpy(data + 8, &mask, 8) + 8;
}

static long answer(const struct gpu *gpu, u32 query, u8 *data) {
    const struct model *model = gpu->model;
    u8 *end = data;
    switch (query) {
    case 0:
        AT(u32, data, 0) = 4;
        for (int engine = 0; engine < 4; engine++)
            memcpy(data + 8 + 32 * engine, ENGINES[engine], 8);
        return 8 + 4 * 32;
    case 1:
        /* One region, of system memory. */
        AT(u32, data, 0) = 1, AT(u32, data, 12) = 4096, AT(u64, data, 16) = 1ull << 34;
        return 8 + 88;
    case 2:
        AT(u32, data, 0) = 5, AT(u64, data, 8) = setting(gpu, "pci_id", 0), AT(u64, data, 32) = 48;
        return 8 + 5 * 8;
    case 3:
        AT(u32, data, 0) = 2;
        for (int gt = 0; gt < 2; gt++)
            memcpy(data + 8 + 96 * gt, (u16[]){gt, 0, gt}, 6),
                AT(u32, data, 20 + 96 * gt) = model->cs_hz, AT(u64, data, 24 + 96 * gt) = 1;
        return 8 + 2 * 96;
    case 4:
        /* Key, length and value: the most slices, cores, and execution units in a core. */
        memcpy(data, (u32[]){1, 1, 2, 2, 1, model->cores, 3, 1, model->eus}, 36);
        return 36;
    case 5:
        /* One core is in the compute mask alone, and the media GT's mask must be ignored. */
        end = put_mask(end, 0, 1, (1ull << model->cores) - 2), end = put_mask(end, 0, 2, 1),
        end = put_mask(end, 0, 3, 0xff);
        end = put_mask(end, 0, model->version >= 200 ? 5 : 4, (1 << model->eus) - 1);
        if (setting(gpu, "future_mask", 1)) end = put_mask(end, 0, 99, ~0ull);
        return put_mask(end, 1, 1, 0xffffffffff) - data;
    case 8:
        if (setting(gpu, "before_oa", 0)) return -EINVAL;
        end += 16;
        for (u32 id = 0; id < 3 && !setting(gpu, "no_oa", 0); id++, AT(u32, data, 8)++) {
            AT(u32, end, 8) = id, AT(u32, end, 12) = UNITS[id].type, AT(u64, end, 16) = 3;
            AT(u64, end, 24) = model->oa_hz, AT(u64, end, 64) = UNITS[id].engines;
            end = (u8 *)memcpy(end + 72, ENGINES[UNITS[id].first_engine], 8 * UNITS[id].engines) +
                  8 * UNITS[id].engines;
        }
        return end - data;
    default: return -EINVAL;
    }
}

static long engine_cycles(const struct gpu *gpu, u8 *data) {
    struct timespec time;
    if (AT(u16, data, 4) > 1 || clock_gettime(AT(int, data, 8), &time)) return -EINVAL;
    AT(u32, data, 12) = gpu->model->version >= 200 ? 64 : 36;
    AT(u64, data, 16) = cs_ticks(gpu, monotonic_ns()) & (~0ull >> (64 - AT(u32, data, 12)));
    AT(u64, data, 24) = time.tv_sec * 1000000000ull + time.tv_nsec;
    clock_gettime(AT(int, data, 8), &time);
    AT(u64, data, 32) = time.tv_sec * 1000000000ull + time.tv_nsec - AT(u64, data, 24);
    return 0;
}

static long query(const struct gpu *gpu, void *argument) {
    u8 data[1024] = {0};
    u32 id = AT(u32, argument, 8), room = AT(u32, argument, 12);
    long length = id == 6 ? 40 : answer(gpu, id, data);
    if (AT(u64, argument, 0) || AT(u64, argument, 24) || AT(u64, argument, 32) || length < 0 ||
        (room && room != length))
        return -EINVAL;
    AT(u32, argument, 12) = length;
    if (room && id == 6) return engine_cycles(gpu, AT(u8 *, argument, 16));
    if (room) memcpy(AT(u8 *, argument, 16), data, length);
    return 0;
}

static long add(const struct gpu *gpu, u8 *given) {
    static __thread struct config config;
    if (AT(u64, given, 0)) return -EINVAL;
    for (config.count = 0; config.count < AT(u32, given, 44); config.count++) {
        memcpy(config.writes[config.count], AT(u32 *, given, 48) + 2 * config.count, 8);
        if (!is_allowed(gpu, 0, config.writes[config.count][0])) return -EINVAL;
    }
    return add_config(gpu, (char *)given + 8, &config);
}

static long open_oa(const struct gpu *gpu, u8 *link) {
    u64 value[10] = {0};
    for (int links = 0; link; link = AT(u8 *, link, 0)) {
        if (++links > 16) return -E2BIG;
        u32 id = AT(u32, link, 16);
        if (AT(u64, link, 8) || AT(u32, link, 20) || AT(u64, link, 32) || AT(u64, link, 40) ||
            !id || id > 9)
            return -EINVAL;
        value[id] = AT(u64, link, 24);
    }
    int version = gpu->model->version;
    bool media = value[1] == 2;
    if (value[7]) return -ENOENT;
    if ((value[1] && !media) || value[2] != 1 ||
        value[4] != (media            ? 0x204
                     : version >= 200 ? 0x10105
                                      : 0x500) ||
        !value[5] || value[5] > 31)
        return -EINVAL;
    return open_stream(gpu, value[3],
                       media            ? MEDIA
                       : version >= 200 ? PEC
                       : version >= 125 ? WIDE_24
                                        : WIDE_32,
                       value[5], !value[6], 0);
}

long xe_ioctl(struct gpu *gpu, u32 request, void *argument) {
    if (request == 0xC0286440) return query(gpu, argument);
    if (request != 0x4020644B || AT(u64, argument, 0) || AT(u64, argument, 8) ||
        AT(u64, argument, 16) > 2)
        return -EINVAL;
    u8 *parameter = AT(u8 *, argument, 24);
    if (setting(gpu, "no_oa", 0)) return -ENODEV;
    if (!parameter) return -EFAULT;
    if (is_denied(gpu)) return -EACCES;
    u64 operation = AT(u64, argument, 16);
    return operation == 0   ? open_oa(gpu, parameter)
           : operation == 1 ? add(gpu, parameter)
                            : remove_config(gpu, AT(u64, parameter, 0));
}
