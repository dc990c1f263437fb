/* A Level Zero driver for the virtual GPU. It executes no kernel. A thread of its own gives each
 * command its scripted time and completes it late, on a timer that wraps at 32 and 36 bits.
 * Misuse of an event or a list aborts the program. */
#include <pthread.h>
#include <stdbool.h>

#include "../virtual_gpu/load.h"

typedef uint32_t u32;
typedef uint64_t u64;
#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))
#define HZ 19200000
#define NOT_READY 1
#define UNSUPPORTED 0x78000003
#define REQUIRE(condition, what)                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "level zero misuse: %s\n", what), abort()))

enum action { WORK, NOTHING, RESET, SAVE_TIMES, COPY };

struct command {
    enum action action;
    struct script script;
    struct object *signal, *subject, *list, *waits[16];
    u64 signal_turn, wait_turns[16], start_ns, end_ns;
    u32 wait_count;
    void *to, *from;
    struct command *next;
};

/* Any handle. The loader keeps its own data at the start. */
struct object {
    void *reserved[8];
    bool timed, counter_based, signalled, destroyed, in_order, immediate, closed;
    u64 turns, turns_done, times[4]; /* signals that were submitted, and that have happened */
    int running;
    char name[1024];
    struct command *first, *last; /* recorded in a list, or waiting in a queue */
    struct object *next_queue;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object driver, device, *queues;
static struct {
    char *start;
    size_t size;
    u32 type;
} allocations[4096];
static u32 allocation_count;
static u64 free_ns;

static struct object *make(void) { return calloc(1, sizeof(struct object)); }

static void push(struct object *holder, struct command command) {
    struct command *copy = malloc(sizeof *copy);
    *copy = command, copy->next = NULL;
    *(holder->first ? &holder->last->next : &holder->first) = copy;
    holder->last = copy;
}

static bool is_done(struct object *event, u64 turn) {
    REQUIRE(!event->destroyed, "a destroyed event is used");
    return event->counter_based ? event->turns_done >= turn : event->signalled;
}

/* Returns whether the command has completed. */
static bool advance(struct command *command, u64 now) {
    for (u32 i = 0; i < command->wait_count && !command->start_ns; i++)
        if (!is_done(command->waits[i], command->wait_turns[i])) return false;
    if (!command->start_ns) {
        command->start_ns = command->end_ns = free_ns > now + 300000 ? free_ns : now + 300000;
        if (command->action == WORK)
            post_load(command->start_ns, free_ns = command->end_ns += command->script.us * 1000,
                      command->script);
    }
    if (now < command->end_ns + 200000) return false;
    if (command->action == RESET)
        command->subject->signalled = false, memset(command->subject->times, 0, 32);
    if (command->action == SAVE_TIMES) memcpy(command->to, command->subject->times, 32);
    if (command->action == COPY) memcpy(command->to, command->from, 32);
    struct object *event = command->signal;
    if (event) {
        REQUIRE(!event->destroyed && (event->counter_based || !event->signalled),
                "an event is signalled without a reset");
        u64 start = ticks_at(command->start_ns, HZ),
            end = start + (u64)(command->script.us * HZ / 1e6 + 0.5);
        memcpy(event->times, (u64[]){(u32)start, (u32)end, 5, 6}, 32);
        event->signalled = true, event->turns_done++;
    }
    command->list->running--;
    return true;
}

static void *work(void *) {
    for (;; usleep(100)) {
        pthread_mutex_lock(&lock);
        for (struct object *queue = queues; queue; queue = queue->next_queue)
            while (queue->first && advance(queue->first, monotonic_ns())) {
                struct command *done = queue->first;
                queue->first = done->next, free(done);
            }
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void submit(struct object *queue, struct command command) {
    pthread_mutex_lock(&lock);
    for (u32 i = 0; i < command.wait_count; i++) command.wait_turns[i] = command.waits[i]->turns;
    if (command.signal) command.signal->turns++;
    command.list->running++;
    push(queue, command);
    pthread_mutex_unlock(&lock);
}

static u32 append(struct object *list, struct command command, struct object *signal, u32 count,
                  struct object **waits) {
    REQUIRE(!list->closed && !list->destroyed && count <= 16, "a closed list is appended to");
    REQUIRE(!signal || !signal->counter_based || list->in_order,
            "a counter-based event is used in a list that is not in order");
    command.signal = signal, command.list = list, command.wait_count = count;
    for (u32 i = 0; i < count; i++) command.waits[i] = waits[i];
    (list->immediate ? submit : push)(list, command);
    return 0;
}

#define EVENTS struct object *signal, u32 count, struct object **waits
#define APPEND(...) append(list, (struct command){__VA_ARGS__}, signal, count, waits)
struct size {
    u32 x, y, z;
};
static u32 launch(struct object *list, struct object *kernel, void *, EVENTS) {
    return APPEND(WORK, script_of(kernel->name));
}
static u32 launch_with_parameters(struct object *list, struct object *kernel, void *, void *,
                                  EVENTS) {
    return launch(list, kernel, NULL, signal, count, waits);
}
static u32 launch_with_arguments(struct object *list, struct object *kernel, struct size,
                                 struct size, void *, void *, EVENTS) {
    return launch(list, kernel, NULL, signal, count, waits);
}
static u32 launch_several(struct object *list, u32, struct object **kernels, void *, void *,
                          EVENTS) {
    return launch(list, *kernels, NULL, signal, count, waits);
}
static u32 copy(struct object *list, void *to, void *from, size_t size, EVENTS) {
    return size == 32 ? APPEND(COPY, .to = to, .from = from) : APPEND(WORK, {20});
}
static u32 fill(struct object *list, void *, void *, size_t, size_t, EVENTS) {
    return APPEND(WORK, {10});
}
static u32 barrier(struct object *list, EVENTS) { return APPEND(NOTHING); }
static u32 signal_event(struct object *list, struct object *event) {
    return barrier(list, event, 0, NULL);
}
static u32 wait_for_events(struct object *list, u32 count, struct object **waits) {
    return barrier(list, NULL, count, waits);
}
static u32 write_timestamp(struct object *list, void *, EVENTS) { return APPEND(NOTHING); }

static u32 reset_on_device(struct object *list, struct object *event) {
    REQUIRE(!event->counter_based, "a counter-based event is reset");
    return append(list, (struct command){RESET, .subject = event}, NULL, 0, NULL);
}

static u32 save_times(struct object *list, u32 events, struct object **subjects, void *to, void *,
                      EVENTS) {
    REQUIRE(events == 1 && subjects[0]->timed, "times are asked of an event that takes none");
    return APPEND(SAVE_TIMES, .subject = subjects[0], .to = to);
}

static u32 execute(struct object *queue, u32 count, struct object **lists, struct object *fence) {
    for (u32 i = 0; i < count; i++) {
        REQUIRE(lists[i]->closed && !lists[i]->destroyed, "an open list is executed");
        for (struct command *command = lists[i]->first; command; command = command->next)
            submit(queue, *command);
    }
    if (fence) submit(queue, (struct command){NOTHING, .signal = fence, .list = queue});
    return 0;
}

static u32 execute_in_list(struct object *list, u32 lists_count, struct object **lists, EVENTS) {
    return wait_for_events(list, count, waits) | execute(list, lists_count, lists, NULL) |
           signal_event(list, signal);
}

static u32 wait_until(struct object *object, u64 timeout, bool is_queue) {
    for (u64 start = monotonic_ns();; usleep(100)) {
        pthread_mutex_lock(&lock);
        bool done = is_queue ? !object->first : is_done(object, object->turns);
        pthread_mutex_unlock(&lock);
        if (done || monotonic_ns() - start >= timeout) return done ? 0 : NOT_READY;
    }
}
static u32 wait_for_queue(struct object *queue, u64 timeout) {
    return wait_until(queue, timeout, true);
}
static u32 wait_for_event(struct object *event, u64 timeout) {
    return wait_until(event, timeout, false);
}
static u32 event_status(struct object *event) { return wait_for_event(event, 0); }
static u32 signal_on_host(struct object *event) { return event->signalled = true, 0; }

static u32 reset_on_host(struct object *event) {
    REQUIRE(!event->counter_based && event->turns == event->turns_done,
            "an event is reset while it is in use");
    return event->signalled = false, memset(event->times, 0, 32), 0;
}

static u32 event_times(struct object *event, void *out) {
    REQUIRE(event->timed, "times are asked of an event that takes none");
    return event_status(event) ? NOT_READY : (memcpy(out, event->times, 32), 0);
}

static u32 destroy(struct object *object) {
    REQUIRE(!object->destroyed && !object->running && object->turns == object->turns_done,
            "something is destroyed twice, or while it is in use");
    return object->destroyed = true, 0;
}

static u32 close_list(struct object *list) { return list->closed = true, 0; }

static u32 reset_list(struct object *list) {
    REQUIRE(!list->running, "a list is reset while it runs");
    return list->first = NULL, list->closed = false, 0;
}

static u32 make_list(void *, void *, void *description, struct object **out) {
    return *out = make(), (*out)->in_order = AT(u32, description, 20) & 8, 0;
}

static u32 make_queue(void *, void *, void *description, struct object **out) {
    struct object *queue = *out = make();
    queue->immediate = true, queue->in_order = AT(u32, description, 24) & 2;
    pthread_mutex_lock(&lock);
    if (!queues) pthread_create(&(pthread_t){0}, NULL, work, NULL);
    queue->next_queue = queues, queues = queue;
    return pthread_mutex_unlock(&lock);
}

static u32 make_pool(void *, void *description, u32, void *, struct object **out) {
    void *extension = AT(void *, description, 8);
    return *out = make(), (*out)->timed = AT(u32, description, 16) & 4,
           (*out)->counter_based = extension && AT(u32, extension, 0) == 0x20014, 0;
}

static u32 make_event(struct object *pool, void *, struct object **out) {
    return *out = make(), (*out)->timed = pool->timed, (*out)->counter_based = pool->counter_based,
           0;
}
static u32 make_counter_event(void *, void *, void *description, struct object **out) {
    return *out = make(), (*out)->timed = AT(u32, description, 16) & 16,
           (*out)->counter_based = true, 0;
}
static u32 make_plain(void *, void *, struct object **out) { return *out = make(), 0; }
static u32 make_context_ex(void *, void *, u32, void *, struct object **out) {
    return *out = make(), 0;
}
static u32 make_module(void *, void *, void *, struct object **out, struct object **log) {
    return *out = make(), log && (*log = make()), 0;
}
static u32 make_kernel(void *, void *description, struct object **out) {
    return *out = make(), snprintf((*out)->name, 1024, "%s", AT(char *, description, 24)), 0;
}
static u32 kernel_name(struct object *kernel, size_t *size, char *out) {
    return *size = strlen(kernel->name) + 1, out && strcpy(out, kernel->name), 0;
}
static u32 suggest_size(void *, u32, u32, u32, u32 *x, u32 *y, u32 *z) {
    return *x = *y = *z = 1, 0;
}

static u32 allocate(u32 type, size_t size, void **out) {
    u32 index = __atomic_fetch_add(&allocation_count, 1, __ATOMIC_SEQ_CST);
    allocations[index].start = *out = aligned_alloc(65536, (size + 65535) & ~65535ul),
    allocations[index].size = size, allocations[index].type = type;
    return 0;
}
static u32 allocate_host(void *, void *, size_t size, size_t, void **out) {
    return allocate(1, size, out);
}
static u32 allocate_device(void *, void *, size_t size, size_t, void *, void **out) {
    return allocate(2, size, out);
}
static u32 allocate_shared(void *, void *, void *, size_t size, size_t, void *, void **out) {
    return allocate(3, size, out);
}

static u32 allocation_type(void *, char *pointer, void *out, void **owner) {
    AT(u32, out, 16) = 0, AT(u64, out, 32) = 65536;
    for (u32 i = 0; i < allocation_count; i++)
        if (pointer >= allocations[i].start && pointer < allocations[i].start + allocations[i].size)
            AT(u32, out, 16) = allocations[i].type;
    if (owner) *owner = AT(u32, out, 16) > 1 ? &device : NULL;
    return 0;
}

static u32 succeed(void) { return 0; }
static u32 unsupported(void) { return UNSUPPORTED; }
static u32 none(void *, u32 *count) { return *count = 0; }
static u32 get_drivers(u32 *count, void **out) { return *count = 1, out && (*out = &driver), 0; }
static u32 get_devices(void *, u32 *count, void **out) {
    return *count = 1, out && (*out = &device), 0;
}
static u32 api_version(void *, u32 *version) { return *version = 1 << 16 | 14, 0; }
static u32 driver_properties(void *, void *out) { return AT(u32, out, 32) = 0x01069000, 0; }
static u32 pci_address(void *, void *out) {
    return memcpy((char *)out + 16, (u32[]){0, 0, 2, 0}, 16), 0;
}
static u32 compute_properties(void *, void *out) {
    return memcpy((char *)out + 16, (u32[]){1024, 1024, 1024, 1024, ~0u, ~0u, ~0u, 65536, 1, 16},
                  40),
           0;
}
static u32 module_properties(void *, void *out) {
    return AT(u32, out, 16) = 0x10002, AT(u32, out, 20) = 15, 0;
}
static u32 memory_access(void *, void *out) {
    return memcpy((char *)out + 16, (u32[]){3, 3, 3, 3, 0}, 20), 0;
}
static u32 memory_properties(void *, u32 *count, void *out) {
    return *count = 1, out && (AT(u64, out, 32) = 1ull << 33), 0;
}
static u32 queue_groups(void *, u32 *count, void *out) {
    return *count = 1, out && (AT(u32, out, 16) = 7, AT(u64, out, 24) = 128, AT(u32, out, 32) = 1),
           0;
}
static u32 clocks(void *, u64 *host, u64 *ticks) {
    return *ticks = ticks_at(*host = monotonic_ns(), HZ) & ((1ull << 36) - 1), 0;
}

static u32 device_properties(void *, void *out) {
    memcpy((char *)out + 16, (u32[]){1, 0x8086, 0x56a0, 0, 0, 2000, 0, 1, 64, 0, 8, 8, 16, 4, 8},
           60);
    AT(u64, out, 80) = AT(u32, out, 0) == 0x20006 ? HZ : 52, AT(u32, out, 88) = 36,
                 AT(u32, out, 92) = 32;
    return strcpy((char *)out + 112, "Virtual GPU"), 0;
}

/* Tables are given by position, as of API version 1.14; an entry that is left out succeeds. */
#define TABLE(name, size, ...)                                                                     \
    u32 zeGet##name##ProcAddrTable(u32, void **table) {                                            \
        void *entries[size] = {__VA_ARGS__};                                                       \
        for (int i = 0; i < size; i++) table[i] = entries[i] ? entries[i] : (void *)succeed;       \
        return 0;                                                                                  \
    }
TABLE(Global, 2, succeed, get_drivers)
TABLE(Driver, 6, get_drivers, api_version, driver_properties, [4] = none, unsupported)
TABLE(Device, 19, get_devices, none, device_properties, compute_properties, module_properties,
      queue_groups, memory_properties, memory_access, none, [14] = clocks, [17] = pci_address,
      unsupported)
TABLE(Context, 9, make_plain, [8] = make_context_ex)
TABLE(CommandQueue, 4, make_queue, destroy, execute, wait_for_queue)
TABLE(CommandList, 38, make_list, make_queue, destroy, close_list, reset_list, write_timestamp,
      barrier, [8] = copy, fill, [18] = signal_event, wait_for_events, reset_on_device, save_times,
      launch, launch, launch, launch_several, [28] = wait_for_queue, [36] = launch_with_parameters,
      launch_with_arguments)
TABLE(CommandListExp, 2, unsupported, execute_in_list)
TABLE(Fence, 5, make_plain, destroy, wait_for_event, event_status, reset_on_host)
TABLE(EventPool, 2, make_pool, destroy)
TABLE(Event, 12, make_event, destroy, signal_on_host, wait_for_event, event_status, reset_on_host,
      event_times, [11] = make_counter_event)
TABLE(Module, 8, make_module)
TABLE(ModuleBuildLog, 2, succeed)
TABLE(Kernel, 12, make_kernel, [4] = suggest_size, [11] = kernel_name)
TABLE(Mem, 10, allocate_shared, allocate_device, allocate_host, [4] = allocation_type)

/* The loader refuses a driver that lacks any of these. */
#define EMPTY(prefix, name)                                                                        \
    u32 prefix##Get##name##ProcAddrTable(void) { return 0; }
EMPTY(ze, Image)
EMPTY(ze, Sampler) EMPTY(ze, PhysicalMem) EMPTY(ze, VirtualMem) EMPTY(zet, CommandList)
    EMPTY(zet, Context) EMPTY(zet, Debug) EMPTY(zet, Device) EMPTY(zet, Kernel) EMPTY(zet, Metric)
        EMPTY(zet, MetricGroup) EMPTY(zet, MetricQuery) EMPTY(zet, MetricQueryPool)
            EMPTY(zet, MetricStreamer) EMPTY(zet, Module) EMPTY(zet, TracerExp) EMPTY(zes, Device)
                EMPTY(zes, Diagnostics) EMPTY(zes, Driver) EMPTY(zes, Engine) EMPTY(zes, FabricPort)
                    EMPTY(zes, Fan) EMPTY(zes, Firmware) EMPTY(zes, Frequency) EMPTY(zes, Led)
                        EMPTY(zes, Memory) EMPTY(zes, PerformanceFactor) EMPTY(zes, Power)
                            EMPTY(zes, Psu) EMPTY(zes, Ras) EMPTY(zes, Scheduler)
                                EMPTY(zes, Standby) EMPTY(zes, Temperature)
