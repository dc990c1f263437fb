/* Metric configs, which belong to the device and outlive the process, and the checks on them. */
#include "gpu.h"

#include <ctype.h>
#include <sys/stat.h>

long read_sysctl(const char *path) {
    char buffer[4096];
    long value = 1;
    FILE *file = fopen(in_tree(buffer, "/proc/sys/dev/%s", path), "re");
    if (file && fscanf(file, "%ld", &value) != 1) abort();
    if (file) fclose(file);
    return value;
}

bool is_denied(const struct gpu *gpu) {
    return setting(gpu, "lsm_denies", 0) ||
           (read_sysctl(gpu->xe ? "xe/observation_paranoid" : "i915/perf_stream_paranoid") &&
            !setting(gpu, "privileged", 0));
}

/* The kernel's allow-lists: m is mux, b boolean and f flex, for graphics versions from and to. */
static const struct {
    char list;
    int from, to;
    u32 first, last;
} ALLOWED[] = {
    {'f', 80, 999, 0xe458, 0xe45c},      {'f', 80, 999, 0xe558, 0xe55c},
    {'f', 80, 999, 0xe658, 0xe65c},      {'f', 80, 999, 0xe758, 0xe758},
    {'b', 75, 110, 0x2710, 0x272c},      {'b', 75, 110, 0x2740, 0x275c},
    {'b', 75, 110, 0x2770, 0x27ac},      {'b', 120, 999, 0x2b2c, 0x2b2c},
    {'b', 120, 999, 0xd900, 0xd97c},     {'b', 120, 999, 0xdc00, 0xdc44},
    {'b', 125, 999, 0xdc48, 0xdc48},     {'b', 125, 999, 0xdd00, 0xdd48},
    {'b', 127, 999, 0x393000, 0x39307c}, {'b', 127, 999, 0x393200, 0x39323c},
    {'b', 200, 999, 0x394200, 0x39423c}, {'b', 200, 999, 0x394a00, 0x394a3c},
    {'m', 75, 110, 0x91b8, 0x91cc},      {'m', 75, 110, 0x9800, 0x9888},
    {'m', 75, 110, 0xe180, 0xe180},      {'m', 75, 75, 0x9e80, 0x9ea4},
    {'m', 75, 75, 0x9ec0, 0x9ec0},       {'m', 75, 75, 0x25100, 0x2ff90},
    {'m', 80, 110, 0xd00, 0xd2c},        {'m', 80, 125, 0x20cc, 0x20cc},
    {'m', 110, 110, 0x91c8, 0x91dc},     {'m', 120, 127, 0xd00, 0xd04},
    {'m', 120, 127, 0xd0c, 0xd2c},       {'m', 120, 127, 0x9840, 0x9840},
    {'m', 120, 127, 0x9884, 0x9888},     {'m', 127, 127, 0x38d100, 0x38d114},
    {'m', 200, 999, 0x5194, 0x5194},     {'m', 200, 999, 0x8704, 0x8704},
    {'m', 200, 999, 0xb1bc, 0xb1bc},     {'m', 200, 999, 0xd0e0, 0xd0f4},
    {'m', 200, 999, 0xe18c, 0xe18c},     {'m', 200, 999, 0xe590, 0xe590},
    {'m', 200, 999, 0x13000, 0x137fc},   {'m', 200, 999, 0xb01c, 0xb01c},
    {'m', 200, 999, 0x145194, 0x145194}, {'m', 200, 999, 0x145340, 0x14537c},
};

/* xe has one list, which is asked for with 0. */
bool is_allowed(const struct gpu *gpu, char list, u32 address) {
    for (size_t i = 0;
         i < sizeof ALLOWED / sizeof *ALLOWED && !setting(gpu, "rejects_registers", 0); i++)
        if ((!list || list == ALLOWED[i].list) && gpu->model->version >= ALLOWED[i].from &&
            gpu->model->version <= ALLOWED[i].to && address >= ALLOWED[i].first &&
            address <= ALLOWED[i].last)
            return true;
    return false;
}

static const char *folder_of(char *buffer, const struct gpu *gpu, const char *uuid,
                             const char *file) {
    return in_tree(buffer, "/sys/class/drm/card%d/metrics/%.36s%s", gpu->minor - 127, uuid, file);
}

static const char *file_of(char *buffer, const struct gpu *gpu, u64 id) {
    return in_tree(buffer, "/config-%d-%lu", gpu->minor, id);
}

long add_config(const struct gpu *gpu, const char *uuid, const struct config *config) {
    char buffer[4096];
    for (int i = 0; i < 36; i++)
        if (i == 8 || i == 13 || i == 18 || i == 23 ? uuid[i] != '-' : !isxdigit(uuid[i]))
            return -EINVAL;
    if (!config->count) return -EINVAL;
    if (mkdir(folder_of(buffer, gpu, uuid, ""), 0777)) return -EADDRINUSE;
    long id = gpu->xe ? 1 : 2;
    FILE *file;
    while (!(file = fopen(file_of(buffer, gpu, id), "wxe"))) id++;
    fwrite(uuid, 36, 1, file), fwrite(config, sizeof *config, 1, file), fclose(file);
    file = fopen(folder_of(buffer, gpu, uuid, "/id"), "we");
    fprintf(file, "%ld\n", id), fclose(file);
    return id;
}

static bool load_config(const struct gpu *gpu, u64 id, char *uuid, struct config *config) {
    char buffer[4096];
    FILE *file = fopen(file_of(buffer, gpu, id), "re");
    bool found =
        file && fread(uuid, 36, 1, file) && (!config || fread(config, sizeof *config, 1, file));
    if (file) fclose(file);
    return found;
}

bool find_config(const struct gpu *gpu, u64 id, struct config *config) {
    return load_config(gpu, id, (char[36]){0}, config);
}

long remove_config(const struct gpu *gpu, u64 id) {
    char buffer[4096], uuid[36];
    if (is_denied(gpu)) return -EACCES;
    if (!load_config(gpu, id, uuid, NULL)) return -ENOENT;
    unlink(folder_of(buffer, gpu, uuid, "/id")), unlink(file_of(buffer, gpu, id));
    return rmdir(folder_of(buffer, gpu, uuid, ""));
}
