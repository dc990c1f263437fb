//! Turns profiling on for every queue, and hides that from programs that did not ask for it.

use super::tracker::{self, EVENT_STATUS, Hidden, QUEUE_PROPERTIES};
use super::{Hook, PROFILING_INFO_NOT_AVAILABLE, SUCCESS, answer, below, info, slot};
use crate::hooks::channel;
use crate::hooks::process::quietly;
use crate::hooks::sys::{out, peek, poke};

const CREATE: usize = 9;
const CREATE_WITH_PROPERTIES: usize = 123;
const PROFILING: u64 = 2;
const ON_DEVICE: u64 = 4;
const PROPERTIES_ARRAY: usize = 0x1098;
const EVENT_QUEUE: usize = 0x11d0;
const EVENT_REFERENCES: usize = 0x11d2;

pub const HOOKS: &[Hook] = &[
    (CREATE, create as _),
    (CREATE_WITH_PROPERTIES, create_with_properties as _),
    (slot::GET_COMMAND_QUEUE_INFO, queue_info as _),
    (slot::GET_EVENT_INFO, event_info as _),
    (slot::GET_EVENT_PROFILING_INFO, profiling_info as _),
];

/// Tries with profiling first, and falls back on exactly what the program asked for.
fn create_either(
    bits: u64,
    hidden: Hidden,
    profiled: impl Fn() -> usize,
    plain: impl Fn() -> usize,
) -> usize {
    let wanted = bits & (PROFILING | ON_DEVICE) == 0
        && quietly(|| channel::lock().is_connected()) == Some(true);
    let (queue, hidden) = match if wanted { profiled() } else { 0 } {
        0 => (plain(), None),
        queue => (queue, Some(hidden)),
    };
    if queue != 0 {
        quietly(|| tracker::add_queue(queue, hidden));
    }
    queue
}

extern "C" fn create(context: usize, device: usize, bits: usize, error: usize) -> usize {
    let with = |bits: usize| below!(CREATE => usize; context, device, bits, error);
    create_either(
        bits as u64,
        Hidden { properties: Vec::new() },
        || with(bits | PROFILING as usize),
        || with(bits),
    )
}

/// Serves `clCreateCommandQueueWithProperties` and its extension form.
pub unsafe fn create_from_list(list: usize, create: impl Fn(usize) -> usize) -> usize {
    let pairs = (0..if list == 0 { 0 } else { 256 }).map(|index| list + 16 * index);
    // SAFETY: the list holds pairs of key and value, and ends with a key of 0.
    let mut pairs: Vec<[u64; 2]> =
        unsafe { pairs.take_while(|&at| peek::<u64>(at, 0) != 0).map(|at| peek(at, 0)).collect() };
    let properties = if list == 0 { Vec::new() } else { [pairs.as_flattened(), &[0]].concat() };
    let at =
        pairs.iter().position(|pair| pair[0] == QUEUE_PROPERTIES as u64).unwrap_or_else(|| {
            pairs.push([QUEUE_PROPERTIES as u64, 0]);
            pairs.len() - 1
        });
    let bits = pairs[at][1];
    pairs[at][1] |= PROFILING;
    pairs.push([0, 0]);
    let profiled = out(&mut pairs[..]);
    create_either(bits, Hidden { properties }, || create(profiled), || create(list))
}

unsafe extern "C" fn create_with_properties(
    context: usize,
    device: usize,
    list: usize,
    error: usize,
) -> usize {
    let create = |list| below!(CREATE_WITH_PROPERTIES => usize; context, device, list, error);
    // SAFETY: this is the program's property list.
    unsafe { create_from_list(list, create) }
}

unsafe extern "C" fn queue_info(
    queue: usize,
    parameter: u32,
    capacity: usize,
    value: usize,
    size_out: usize,
) -> i32 {
    let parameter = parameter as usize;
    let ask = |capacity, value, size_out| below!(slot::GET_COMMAND_QUEUE_INFO => i32; queue, parameter, capacity, value, size_out);
    let hidden = || quietly(|| tracker::hidden(queue)).flatten();
    if parameter == PROPERTIES_ARRAY
        && let Some(hidden) = hidden()
        && ask(0, 0, 0) == SUCCESS
    {
        let bytes: Vec<u8> = hidden.properties.iter().flat_map(|word| word.to_ne_bytes()).collect();
        // SAFETY: these are the program's buffers.
        return unsafe { answer(&bytes, capacity, value, size_out) };
    }
    let status = ask(capacity, value, size_out);
    if status == SUCCESS && parameter == QUEUE_PROPERTIES && value != 0 && hidden().is_some() {
        // SAFETY: the runtime has just written a bit field there.
        unsafe { poke(value, 0, peek::<u64>(value, 0) & !PROFILING) };
    }
    status
}

unsafe extern "C" fn event_info(
    event: usize,
    parameter: u32,
    capacity: usize,
    value: usize,
    size_out: usize,
) -> i32 {
    let parameter = parameter as usize;
    let status = below!(slot::GET_EVENT_INFO => i32; event, parameter, capacity, value, size_out);
    if status == SUCCESS && value != 0 && matches!(parameter, EVENT_STATUS | EVENT_REFERENCES) {
        // SAFETY: the runtime has just written a 32-bit answer there.
        quietly(|| unsafe {
            match peek::<i32>(value, 0) {
                // Polling until an event is complete is a way of waiting for it.
                0 if parameter == EVENT_STATUS => tracker::collect(),
                count if parameter == EVENT_REFERENCES && tracker::holds(event) => {
                    poke(value, 0, count - 1)
                }
                _ => {}
            }
        });
    }
    status
}

extern "C" fn profiling_info(
    event: usize,
    parameter: usize,
    capacity: usize,
    value: usize,
    size_out: usize,
) -> i32 {
    match quietly(|| tracker::hidden(info(slot::GET_EVENT_INFO, event, EVENT_QUEUE)?)).flatten() {
        Some(_) => PROFILING_INFO_NOT_AVAILABLE,
        None => {
            below!(slot::GET_EVENT_PROFILING_INFO => i32; event, parameter, capacity, value, size_out)
        }
    }
}
