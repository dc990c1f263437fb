/* Marks ranges and frames, and pauses, through ITT. It loads the collector as ITT's static stub
 * does. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

struct id {
    unsigned long long words[3];
};

static void *(*domain_create)(const char *), *(*handle_create)(const char *);
static void (*task_begin)(void *, struct id, struct id, void *), (*task_end)(void *);
static void (*frame_begin)(void *, void *), (*frame_end)(void *, void *), (*pause_it)(void),
    (*resume_it)(void);

static void task(void *domain, const char *name, int ms) {
    task_begin(domain, (struct id){0}, (struct id){0}, handle_create(name));
    usleep(ms * 1000);
    task_end(domain);
}

int main(void) {
    void *table[][5] = {{"__itt_domain_create", &domain_create},
                        {"__itt_string_handle_create", &handle_create},
                        {"__itt_task_begin", &task_begin},
                        {"__itt_task_end", &task_end},
                        {"__itt_frame_begin_v3", &frame_begin},
                        {"__itt_frame_end_v3", &frame_end},
                        {"__itt_pause", &pause_it},
                        {"__itt_resume", &resume_it},
                        {0}};
    void *global[32] = {[15] = table};
    void (*init)(void *, int) =
        dlsym(dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_NOW), "__itt_api_init");
    init(global, -1);
    void *domain = domain_create("app");
    task(domain, "before", 30);
    resume_it();
    task(domain_create("tbb"), "internal", 1);
    for (int frame = 1; frame <= 10; frame++) {
        frame_begin(domain, NULL);
        task(domain, "draw", frame == 7 ? 150 : 5);
        frame_end(domain, NULL);
    }
    pause_it();
    task(domain, "hidden", 200);
    resume_it();
    task(domain, "after", 30);
    return 0;
}
