/* Uses Level Zero in each of the ways that a tracer must follow. Every way launches a kernel of
 * its own name, and the program prints how often. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint32_t u32;
typedef void *handle;
#define NONE ((handle)0)
#define FOREVER UINT64_MAX

static handle loader, context, device, module;
/* Calls through the loader as SYCL does, without linking to it. */
#define ZE(name, ...)                                                                              \
    (((u32 (*)())dlsym(loader, "ze" #name))(__VA_ARGS__)                                           \
         ? (fprintf(stderr, #name " failed\n"), exit(1))                                           \
         : (void)0)

struct description {
    u32 type;
    void *next;
    u32 fields[6];
};
#define DESCRIBE(type, next, ...) &(struct description){type, next, {__VA_ARGS__}}

static struct size {
    u32 x, y, z;
} groups = {4, 1, 1};

static handle kernel(const char *name, int launches) {
    handle made;
    ZE(KernelCreate, module, &(const void *[]){(void *)0x1d, 0, 0, name}, &made);
    ZE(KernelSetGroupSize, made, 64, 1, 1);
    if (launches) printf("%s %d\n", name, launches);
    return made;
}

static handle event(u32 flags, int counter_based) {
    handle pool, made;
    ZE(EventPoolCreate, context,
       DESCRIBE(0x10, counter_based ? DESCRIBE(0x20014, 0, 1) : 0, flags, 1), 0, NONE, &pool);
    ZE(EventCreate, pool, DESCRIBE(0x11, 0, 0), &made);
    return made;
}

static handle list(int immediate, int in_order) {
    handle made;
    if (immediate)
        ZE(CommandListCreateImmediate, context, device, DESCRIBE(0xe, 0, 0, 0, 2 * in_order),
           &made);
    else
        ZE(CommandListCreate, context, device, DESCRIBE(0xf, 0, 0, 8 * in_order), &made);
    return made;
}

static void launch(handle into, handle what, handle signal) {
    ZE(CommandListAppendLaunchKernel, into, what, &groups, signal, 0, NONE);
}

static void immediate_lists(void) {
    handle loose = list(1, 0), ordered = list(1, 1), plain = event(1, 0),
           what = kernel("NoEvent", 300);
    for (int i = 0; i < 300; i++) launch(loose, what, NONE);
    what = kernel("HostReset", 3);
    for (int i = 0; i < 3; i++)
        launch(loose, what, plain), ZE(EventHostSynchronize, plain, FOREVER),
            ZE(EventHostReset, plain);
    what = kernel("DeviceReset", 3);
    for (int i = 0; i < 3; i++)
        launch(loose, what, plain), ZE(CommandListAppendEventReset, loose, plain);
    handle shared = event(3, 0);
    launch(loose, kernel("SharedEvent", 1), shared), ZE(EventHostSynchronize, shared, FOREVER);
    for (u32 timed = 0; timed <= 4; timed += 4) {
        handle counter = event(1 | timed, 1);
        what = kernel(timed ? "TimedCounter" : "Counter", 4);
        for (int i = 0; i < 4; i++) launch(ordered, what, counter);
        ZE(EventHostSynchronize, counter, FOREVER);
    }
    ZE(CommandListHostSynchronize, loose, FOREVER);
}

static void entry_points(void) {
    handle into = list(1, 1), several[] = {kernel("First", 0), kernel("Second", 0)}, on_device;
    static char on_host[4096];
    ZE(CommandListAppendLaunchCooperativeKernel, into, kernel("Cooperative", 1), &groups, NONE, 0,
       NONE);
    ZE(CommandListAppendLaunchKernelIndirect, into, kernel("Indirect", 1), &groups, NONE, 0, NONE);
    ZE(CommandListAppendLaunchKernelWithParameters, into, kernel("WithParameters", 1), &groups,
       NONE, NONE, 0, NONE);
    ZE(CommandListAppendLaunchKernelWithArguments, into, kernel("WithArguments", 1), groups, groups,
       NONE, NONE, NONE, 0, NONE);
    ZE(CommandListAppendLaunchMultipleKernelsIndirect, into, 2, several, &groups, &groups, NONE, 0,
       NONE);
    puts("First + Second 1");
    ZE(MemAllocDevice, context, DESCRIBE(0x15, 0, 0), sizeof on_host, 64ul, device, &on_device);
    ZE(CommandListAppendMemoryCopy, into, on_device, on_host, sizeof on_host, NONE, 0, NONE);
    ZE(CommandListAppendMemoryFill, into, on_device, on_host, 4ul, 1024ul, NONE, 0, NONE);
    ZE(CommandListHostSynchronize, into, FOREVER);
}

static void regular_lists(void) {
    handle queue, commands = list(0, 0), gate = event(1, 0), inner = event(1, 0),
                  immediate = list(1, 0);
    ZE(CommandQueueCreate, context, device, DESCRIBE(0xe, 0, 0), &queue);
    /* Nothing can finish until the gate opens, so a tracer that waits between executions hangs. */
    ZE(CommandListAppendWaitOnEvents, commands, 1, &gate);
    launch(commands, kernel("Repeated", 7), NONE);
    launch(commands, kernel("ResetInList", 7), inner);
    ZE(CommandListAppendEventReset, commands, inner);
    ZE(CommandListClose, commands);
    ZE(CommandQueueExecuteCommandLists, queue, 1, &commands, NONE);
    ZE(CommandQueueExecuteCommandLists, queue, 2, (handle[]){commands, commands}, NONE);
    ZE(EventHostSignal, gate);
    for (int i = 0; i < 3; i++)
        ZE(CommandQueueSynchronize, queue, FOREVER),
            ZE(CommandQueueExecuteCommandLists, queue, 1, &commands, NONE);
    ZE(CommandQueueSynchronize, queue, FOREVER);
    ZE(CommandListImmediateAppendCommandListsExp, immediate, 1, &commands, NONE, 0, NONE);
    ZE(CommandListHostSynchronize, immediate, FOREVER);
    ZE(CommandListReset, commands);
    launch(commands, kernel("NeverExecuted", 0), NONE);
    ZE(CommandListDestroy, commands);
}

int main(void) {
    handle driver;
    if (!(loader = dlopen("libze_loader.so.1", RTLD_NOW)))
        return fprintf(stderr, "%s\n", dlerror());
    ZE(Init, 0);
    ZE(DriverGet, &(u32){1}, &driver);
    ZE(DeviceGet, driver, &(u32){1}, &device);
    ZE(ContextCreate, driver, DESCRIBE(0xd, 0, 0), &context);
    ZE(ModuleCreate, context, device, DESCRIBE(0x1b, 0, 0), &module, NONE);
    immediate_lists();
    entry_points();
    regular_lists();
    ZE(ContextDestroy, context);
    return 0;
}
