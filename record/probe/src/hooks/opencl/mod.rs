//! An OpenCL loader layer that times every kernel and transfer with the runtime's own events.

mod enqueue;
mod extensions;
mod queues;
mod tracker;
mod waits;

use std::sync::OnceLock;

use super::sys::{out, peek, poke};

const SUCCESS: i32 = 0;
const INVALID_VALUE: i32 = -30;
const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
/// Entries of the dispatch table up to OpenCL 3.0.
const SLOTS: usize = 149;

/// Places in the dispatch table of the functions that the probe itself calls.
mod slot {
    pub const GET_DEVICE_INFO: usize = 3;
    pub const GET_COMMAND_QUEUE_INFO: usize = 12;
    pub const GET_IMAGE_INFO: usize = 21;
    pub const GET_KERNEL_INFO: usize = 39;
    pub const GET_EVENT_INFO: usize = 42;
    pub const RETAIN_EVENT: usize = 43;
    pub const RELEASE_EVENT: usize = 44;
    pub const GET_EVENT_PROFILING_INFO: usize = 45;
    pub const GET_DEVICE_AND_HOST_TIMER: usize = 140;
}

/// A slot, and the function that we put there.
type Hook = (usize, *const ());

/// A copy of the first loader's table. A process can hold two loaders, but either one
/// dispatches by the object that it is given, so one table serves both.
static NEXT: OnceLock<[usize; SLOTS]> = OnceLock::new();

fn next(slot: usize) -> usize {
    NEXT.get().map_or(0, |table| table[slot])
}

/// Calls the layer below.
macro_rules! below {
    ($slot:expr => $result:ty; $($argument:expr),*) => {{
        let function = $crate::hooks::opencl::next($slot);
        #[allow(clippy::macro_metavars_in_unsafe, reason = "the arguments are plain words")]
        // SAFETY: hooks are only installed for slots that are filled, and every use passes
        // either the program's own arguments or live handles and buffers of the size given.
        let result = unsafe { $crate::hooks::sys::call!(function => $result; $($argument),*) };
        result
    }};
}
use below;

/// A fixed-size answer of a `clGet...Info` function.
fn info<T: Default>(slot: usize, object: usize, parameter: usize) -> Option<T> {
    let mut value = T::default();
    let place = out(&mut value);
    (below!(slot => i32; object, parameter, size_of::<T>(), place, 0) == SUCCESS).then_some(value)
}

/// A text answer of a `clGet...Info` function.
fn text_info(slot: usize, object: usize, parameter: usize) -> &'static str {
    let mut length = 0usize;
    let place = out(&mut length);
    below!(slot => i32; object, parameter, 0, 0, place);
    let mut bytes = vec![0u8; length];
    let place = out(&mut bytes[..]);
    below!(slot => i32; object, parameter, length, place, 0);
    super::process::intern(&bytes)
}

/// Answers a `clGet...Info` call ourselves.
unsafe fn answer(bytes: &[u8], capacity: usize, value: usize, size_out: usize) -> i32 {
    if value != 0 && capacity < bytes.len() {
        return INVALID_VALUE;
    }
    // SAFETY: the caller's buffers are null or as large as it says.
    unsafe {
        if value != 0 {
            bytes.iter().enumerate().for_each(|(offset, &byte)| poke(value, offset, byte));
        }
        if size_out != 0 {
            poke(size_out, 0, bytes.len());
        }
    }
    SUCCESS
}

#[cfg_attr(injected, unsafe(export_name = "clGetLayerInfo"))]
unsafe extern "C" fn get_layer_info(
    parameter: u32,
    capacity: usize,
    value: usize,
    size_out: usize,
) -> i32 {
    let bytes: &[u8] = match parameter {
        0x4240 => &100u32.to_ne_bytes(),
        0x4241 => b"gputrace\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: these are the loader's buffers.
    unsafe { answer(bytes, capacity, value, size_out) }
}

#[cfg_attr(injected, unsafe(export_name = "clInitLayer"))]
unsafe extern "C" fn init_layer(
    entries: u32,
    below: usize,
    entries_out: usize,
    table_out: usize,
) -> i32 {
    static TABLE: OnceLock<[usize; SLOTS]> = OnceLock::new();
    if (entries as usize) < SLOTS {
        return INVALID_VALUE;
    }
    // SAFETY: the loader's table has at least SLOTS entries.
    let below = NEXT.get_or_init(|| unsafe { peek(below, 0) });
    let table = TABLE.get_or_init(|| {
        let mut table = [0; SLOTS];
        let hooks = [enqueue::HOOKS, extensions::HOOKS, queues::HOOKS, waits::HOOKS];
        for (slot, hook) in hooks.concat().into_iter().filter(|&(slot, _)| below[slot] != 0) {
            table[slot] = hook as usize;
        }
        table
    });
    // SAFETY: these are the loader's result places.
    unsafe {
        poke(entries_out, 0, SLOTS as u32);
        poke(table_out, 0, table.as_ptr());
    }
    SUCCESS
}

#[cfg_attr(injected, unsafe(export_name = "clInitLayerWithProperties"))]
unsafe extern "C" fn init_layer_with_properties(
    entries: u32,
    below: usize,
    entries_out: usize,
    table_out: usize,
    _: usize,
) -> i32 {
    // SAFETY: the arguments are those of clInitLayer.
    unsafe { init_layer(entries, below, entries_out, table_out) }
}

#[cfg_attr(injected, unsafe(export_name = "clDeinitLayer"))]
extern "C" fn deinit_layer() -> i32 {
    SUCCESS
}
