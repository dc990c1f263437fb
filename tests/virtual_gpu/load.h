/* The scripted load: test drivers list kernels here before they start, and the virtual GPU counts
 * them. */
#pragma once
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LOAD_CAPACITY 262144

struct script {
    double us, active, stall, bytes_per_clock; /* shares are in percent */
};

struct load {
    _Atomic uint64_t count;
    struct {
        uint64_t start_ns, end_ns;
        struct script script;
    } kernels[LOAD_CAPACITY];
};

/* The GPU's time stands still in suspend, as this clock does. */
static inline uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The GPU's clock reads $VGPU_START_TICKS at $VGPU_EPOCH_NS, which lets a test place its wrap. */
static inline uint64_t env_number(const char *name) {
    return getenv(name) ? strtoull(getenv(name), NULL, 0) : 0;
}

static inline uint64_t ticks_at(uint64_t ns, double hz) {
    return env_number("VGPU_START_TICKS") +
           (uint64_t)((long double)(ns - env_number("VGPU_EPOCH_NS")) * hz / 1e9L);
}

static inline struct load *shared_load(void) {
    static struct load *load;
    if (!load) {
        char path[4096];
        snprintf(path, sizeof path, "%s/load", getenv("VGPU_ROOT"));
        int fd = open(path, O_RDWR | O_CLOEXEC);
        load = mmap(NULL, sizeof *load, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (load == MAP_FAILED) abort();
        close(fd);
    }
    return load;
}

/* $VGPU_KERNELS holds entries such as "VectorAdd=5000:62:30:8", the fields of a script. */
static inline struct script script_of(const char *kernel) {
    struct script script = {100, 50, 20, 4};
    char name[256];
    for (const char *entry = getenv("VGPU_KERNELS"); entry; entry = strchr(entry + 1, ',')) {
        struct script found = script;
        if (sscanf(entry + (*entry == ','), "%255[^=]=%lf:%lf:%lf:%lf", name, &found.us,
                   &found.active, &found.stall, &found.bytes_per_clock) > 1 &&
            strstr(kernel, name))
            return found;
    }
    return script;
}

static inline void post_load(uint64_t start_ns, uint64_t end_ns, struct script script) {
    struct load *load = shared_load();
    if (load->count == LOAD_CAPACITY) return;
    load->kernels[load->count].start_ns = start_ns;
    load->kernels[load->count].end_ns = end_ns;
    load->kernels[load->count].script = script;
    load->count++;
}
