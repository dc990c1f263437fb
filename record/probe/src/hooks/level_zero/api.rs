//! The Level Zero functions that the probe itself calls.

use std::sync::OnceLock;

use crate::hooks::sys;

macro_rules! functions {
    ($($name:ident = $symbol:literal ($($argument:ident),*);)*) => {
        struct Table {
            $($name: usize,)*
        }

        static TABLE: OnceLock<Table> = OnceLock::new();

        /// Looks the functions up. Only the first loader of a process is traced.
        pub fn bind(loader: usize) -> bool {
            TABLE.set(Table { $($name: sys::symbol(loader, $symbol),)* }).is_ok()
        }

        $(
            /// Returns the result code, or `None` if the loader lacks the function.
            #[allow(clippy::too_many_arguments, reason = "as in the C function")]
            pub fn $name($($argument: usize),*) -> Option<u32> {
                let function = Some(TABLE.get()?.$name).filter(|&address| address != 0)?;
                // SAFETY: callers pass live handles, and buffers of the sizes that the API states.
                Some(unsafe { sys::call!(function => u32; $($argument),*) })
            }
        )*
    };
}

pub const OK: Option<u32> = Some(0);

functions! {
    device_properties = c"zeDeviceGetProperties" (device, properties);
    device_pci = c"zeDevicePciGetPropertiesExt" (device, properties);
    device_clock = c"zeDeviceGetGlobalTimestamps" (device, host, ticks);
    pool_create = c"zeEventPoolCreate" (context, description, count, devices, pool);
    pool_destroy = c"zeEventPoolDestroy" (pool);
    event_create = c"zeEventCreate" (pool, description, event);
    event_destroy = c"zeEventDestroy" (event);
    event_status = c"zeEventQueryStatus" (event);
    event_reset = c"zeEventHostReset" (event);
    event_times = c"zeEventQueryKernelTimestamp" (event, times);
    allocate_host = c"zeMemAllocHost" (context, description, size, alignment, pointer);
    free = c"zeMemFree" (context, pointer);
    allocation_properties = c"zeMemGetAllocProperties" (context, pointer, properties, device);
    list_create = c"zeCommandListCreate" (context, device, description, list);
    list_close = c"zeCommandListClose" (list);
    list_destroy = c"zeCommandListDestroy" (list);
    list_is_capturing = c"zeCommandListIsGraphCaptureEnabledExt" (list);
    append_signal = c"zeCommandListAppendSignalEvent" (list, event);
    append_reset = c"zeCommandListAppendEventReset" (list, event);
    append_barrier = c"zeCommandListAppendBarrier" (list, signal, count, waits);
    append_copy = c"zeCommandListAppendMemoryCopy" (list, to, from, size, signal, count, waits);
    append_times = c"zeCommandListAppendQueryKernelTimestamps" (list, count, events, to, offsets, signal, wait_count, waits);
}
