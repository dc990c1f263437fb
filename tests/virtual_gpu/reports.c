/* Counts the scripted load into reports, in whichever slots the stream's config has selected. */
#include "gpu.h"

static void run(struct stream *stream, u64 until_ns, u64 start_ns, u64 end_ns,
                struct script script) {
    u64 from = start_ns > stream->last_ns ? start_ns : stream->last_ns,
        to = end_ns < until_ns ? end_ns : until_ns;
    if (to <= from) return;
    const struct model *model = stream->gpu.model;
    double clocks = (to - from) * (model->mhz / 1e3),
           eu_clocks = clocks * model->cores * model->eus / 100;
    stream->busy += clocks * setting(&stream->gpu, "busy_scale", 1);
    stream->active += eu_clocks * script.active;
    stream->stall += eu_clocks * script.stall;
    stream->occupancy += eu_clocks * model->threads * (script.active + script.stall);
    stream->bytes += clocks * script.bytes_per_clock;
}

static void advance(struct stream *stream, u64 ns) {
    struct load *load = shared_load();
    if (ns <= stream->last_ns) return;
    while (stream->load_index < load->count &&
           load->kernels[stream->load_index].end_ns <= stream->last_ns)
        stream->load_index++;
    for (u64 index = stream->load_index; index < load->count && load->kernels[index].start_ns < ns;
         index++)
        run(stream, ns, load->kernels[index].start_ns, load->kernels[index].end_ns,
            load->kernels[index].script);
    u64 burst = stream->opened_ns + setting(&stream->gpu, "burst_at_ms", 0) * 1000000;
    run(stream, ns, burst, burst + setting(&stream->gpu, "burst_ms", 0) * 1000000,
        (struct script){0, 70, 25, 8});
    stream->clocks += (ns - stream->last_ns) * (stream->gpu.model->mhz / 1e3) *
                      setting(&stream->gpu, "clock_scale", 1);
    stream->last_ns = ns;
}

static u32 programmed(const struct stream *stream, u32 address) {
    u32 value = 0;
    for (u32 index = 0; index < stream->config.count; index++)
        if (stream->config.writes[index][0] == address) value = stream->config.writes[index][1];
    return value;
}

/* A7 to A20. Half of the active time is FP32 work. */
static double flexible(const struct stream *stream, int counter) {
    static const u32 REGISTERS[] = {0xe458, 0xe558, 0xe658, 0xe758, 0xe45c, 0xe55c, 0xe65c};
    u32 selector =
        programmed(stream, REGISTERS[(counter - 7) / 2]) >> 12 * ((counter - 7) % 2) & 0xfff;
    double part = selector & 0xf0 ? 0 : selector >> 8 ? 0.25 : 1;
    switch (selector & 0xf) {
    case 0:
    case 7: return part * stream->active / 2;
    case 4: return part * stream->active;
    case 5: return part * stream->stall;
    case 8: return part * stream->occupancy / 8;
    default: return 0;
    }
}

static double event(const struct stream *stream, int slot) {
    bool xe3 = stream->gpu.model->version >= 300;
    u32 code = programmed(stream, slot < 32 ? 0x13000 + 8 * slot : 0x13300 + 8 * (slot - 32));
    if (slot >= 32 && (code != programmed(stream, 0x13500 + 8 * (slot - 32)) ||
                       code != programmed(stream, 0x13700 + 8 * (slot - 32))))
        return 0;
    switch (code) {
    case 0x5a00: return stream->busy;
    case 0x604: return stream->occupancy / (xe3 ? 1 : 8);
    case 0x605: return stream->active;
    case 0x606: return stream->stall;
    case 0x610: return stream->active / 2;
    case 0x5e0a: return stream->bytes * 0.75 / (xe3 ? 1 : 2);
    case 0x5e0b: return stream->bytes * 0.25 / (xe3 ? 1 : 2);
    default: return 0;
    }
}

/* Every counter starts just below its wrap. */
static u64 raw(double count) { return (u64)count - 1000; }

void make_report(struct stream *stream, u64 ns, u8 *report) {
    static const double TEST_FACTORS[8] = {0, 1, 1, 1. / 2, 1. / 3, 1. / 3, 1. / 6, 2. / 3};
    int version = stream->gpu.model->version;
    u32 *words = memset(report, 0, stream->size),
        id = setting(&stream->gpu, "only_switches", 0) ? 1 << 22 : 1 << 19;
    advance(stream, ns);
    if (stream->layout == PEC || stream->layout == MEDIA) {
        memcpy(report, (u64[]){id, stream->next, 0, stream->clocks}, 32);
        for (int slot = 0; slot < 64 && stream->layout == PEC; slot++)
            AT(u64, report, 32 + 8 * slot) = raw(event(stream, slot));
        return;
    }
    words[0] = id, words[1] = stream->next;
    if (stream->layout == HASWELL) {
        words[3] = raw(stream->active), words[4] = raw(stream->stall),
        words[3 + 41] = raw(stream->busy);
        words[56 + 2] = programmed(stream, 0x25380) ? raw(stream->clocks) : 0;
        return;
    }
    words[2] = version < 125 && !stream->gpu.xe ? 0xffffffff : 0, words[3] = raw(stream->clocks);
    for (int counter = 0; counter < 36; counter++) {
        u64 value = raw(counter == 0                    ? stream->busy
                        : counter >= 7 && counter <= 20 ? flexible(stream, counter)
                                                        : 0);
        words[4 + counter] = value;
        if (counter < 32 && (stream->layout == WIDE_32 || (counter >= 4 && counter / 4 != 6)))
            report[160 + counter] = value >> 32;
    }
    for (int counter = 0; counter < 8; counter++)
        words[48 + counter] =
            raw(stream->clocks * TEST_FACTORS[counter] * setting(&stream->gpu, "test_scale", 1));
    if (stream->layout == WIDE_24) {
        int request = version == 127 ? 32 : 128;
        words[40] = raw(stream->bytes * 0.75 / request),
        words[46] = raw(stream->bytes * 0.25 / request);
    } else if (programmed(stream, 0x9888)) {
        for (int counter = 2; counter < 8; counter++)
            words[56 + counter] = raw(stream->bytes / 64 * (counter < 4 ? 0.25 / 2 : 0.75 / 4));
    }
}
