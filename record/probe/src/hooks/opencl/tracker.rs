//! Keeps the events of enqueued work until their times can be read.
//!
//! The runtime can call back into the program, and so into us, from any of its functions. It
//! is therefore never called with the lock held.

use std::collections::VecDeque;
use std::sync::Once;

use super::{below, info, next, slot, text_info};
use crate::hooks::channel::{self, Device, Site};
use crate::hooks::process::{PerProcess, WordMap, quietly};
use crate::hooks::sys::{self, out};
use crate::wire::{self, Work};

pub const OUT_OF_ORDER: u64 = 1;
pub const QUEUE_PROPERTIES: usize = 0x1093;
pub const EVENT_STATUS: usize = 0x11d3;
/// A program that never waits still has its launches collected this often.
const COLLECT_EVERY: u32 = 256;
/// How many unfinished commands to look past in an out-of-order queue.
const LOOK_AHEAD: usize = 64;

struct Pending {
    event: usize,
    site: Site,
    work: Work,
}

/// What the program asked for, on a queue where we turned profiling on.
#[derive(Clone)]
pub struct Hidden {
    /// The property list that it passed, with its terminator; empty if it passed none.
    pub properties: Vec<u64>,
}

struct Queue {
    number: u32,
    device: &'static Device,
    device_handle: usize,
    in_order: bool,
    hidden: Option<Hidden>,
    pending: VecDeque<Pending>,
}

#[derive(Default)]
struct State {
    /// Entries outlive their queues, since events do, until the handle is used again.
    queues: WordMap<usize, Queue>,
    devices: WordMap<usize, &'static Device>,
    kernels: WordMap<usize, &'static str>,
    enqueued: u32,
}

static STATE: PerProcess<State> = PerProcess::new();

fn device(handle: usize) -> &'static Device {
    let known = STATE.lock().devices.get(&handle).copied();
    known.unwrap_or_else(|| {
        let is_gpu =
            info::<u64>(slot::GET_DEVICE_INFO, handle, 0x1000).is_some_and(|kind| kind & 4 != 0);
        let device = Device::leak(wire::Device {
            id: 0,
            timer_hz: 1_000_000_000,
            timer_bits: 64,
            intel_gpu: is_gpu && info::<u32>(slot::GET_DEVICE_INFO, handle, 0x1001) == Some(0x8086),
            name: text_info(slot::GET_DEVICE_INFO, handle, 0x102b),
            api: "OpenCL",
            pci_address: info(slot::GET_DEVICE_INFO, handle, 0x410f)
                .map_or("", channel::pci_address),
        });
        STATE.lock().devices.entry(handle).or_insert(device)
    })
}

fn pair_clocks(device: &'static Device, handle: usize) {
    device.pair_clocks(|| {
        let (mut ticks, mut host) = (0u64, 0u64);
        let places = (out(&mut ticks), out(&mut host));
        let supported = next(slot::GET_DEVICE_AND_HOST_TIMER) != 0;
        (supported
            && below!(slot::GET_DEVICE_AND_HOST_TIMER => i32; handle, places.0, places.1) == 0)
            .then_some(ticks)
    });
}

extern "C" fn at_exit() {
    quietly(collect);
}

pub fn add_queue(handle: usize, hidden: Option<Hidden>) {
    let Some(device_handle) = info(slot::GET_COMMAND_QUEUE_INFO, handle, 0x1091) else { return };
    let in_order = info::<u64>(slot::GET_COMMAND_QUEUE_INFO, handle, QUEUE_PROPERTIES).unwrap_or(0)
        & OUT_OF_ORDER
        == 0;
    let (device, number) = (device(device_handle), channel::lock().new_queue_number());
    pair_clocks(device, device_handle);
    let queue = Queue { number, device, device_handle, in_order, hidden, pending: VecDeque::new() };
    STATE.lock().queues.insert(handle, queue);
}

pub fn hidden(queue: usize) -> Option<Hidden> {
    STATE.lock().queues.get(&queue)?.hidden.clone()
}

pub fn kernel_name(kernel: usize) -> &'static str {
    let known = STATE.lock().kernels.get(&kernel).copied();
    known.unwrap_or_else(|| {
        let name = text_info(slot::GET_KERNEL_INFO, kernel, 0x1190);
        STATE.lock().kernels.insert(kernel, name);
        name
    })
}

/// Its handle may be used again for another kernel.
pub fn forget_kernel(kernel: usize) {
    STATE.lock().kernels.remove(&kernel);
}

/// Whether we hold a reference to this event.
pub fn holds(event: usize) -> bool {
    STATE
        .lock()
        .queues
        .values()
        .any(|queue| queue.pending.iter().any(|pending| pending.event == event))
}

/// Takes over one reference to `event`.
pub fn track(handle: usize, event: usize, site: Site, work: Work) {
    // Registered this late, it runs before the runtime's own exit handlers.
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| _ = sys::atexit(at_exit));
    channel::lock().expect();
    let mut state = STATE.lock();
    if !state.queues.contains_key(&handle) {
        drop(state);
        add_queue(handle, None);
        state = STATE.lock();
    }
    let Some(queue) = state.queues.get_mut(&handle) else { return };
    let site = Site { queue: queue.number, device: Some(queue.device), ..site };
    queue.pending.push_back(Pending { event, site, work });
    state.enqueued = state.enqueued.wrapping_add(1);
    if state.enqueued.is_multiple_of(COLLECT_EVERY) {
        drop(state);
        collect();
    }
}

impl Pending {
    /// Reports and releases it, if it has finished.
    fn settle(&self) -> bool {
        let read = || {
            let time =
                |parameter| info::<u64>(slot::GET_EVENT_PROFILING_INFO, self.event, parameter);
            Some(Work {
                end: time(0x1283)?,
                start: time(0x1282)?,
                queued: time(0x1280)?,
                ..self.work
            })
        };
        // Complete is 0, and failure is negative.
        if info::<i32>(slot::GET_EVENT_INFO, self.event, EVENT_STATUS)
            .is_some_and(|status| status > 0)
        {
            return false;
        }
        let work = read();
        channel::lock().settle(work.map(|work| (&self.site, work)));
        below!(slot::RELEASE_EVENT => i32; self.event);
        true
    }
}

/// Reports all work that has finished. It never waits.
pub fn collect() {
    let take = |(&handle, queue): (&usize, &mut Queue)| {
        let pending = (!queue.pending.is_empty()).then(|| std::mem::take(&mut queue.pending))?;
        Some((handle, queue.device, queue.device_handle, queue.in_order, pending))
    };
    let taken: Vec<_> = STATE.lock().queues.iter_mut().filter_map(take).collect();
    for (handle, device, device_handle, in_order, mut pending) in taken {
        pair_clocks(device, device_handle);
        let mut unfinished = 0;
        while unfinished <= if in_order { 0 } else { LOOK_AHEAD } {
            match pending.get(unfinished).map(Pending::settle) {
                Some(true) => drop(pending.remove(unfinished)),
                Some(false) => unfinished += 1,
                None => break,
            }
        }
        if let Some(queue) = STATE.lock().queues.get_mut(&handle) {
            pending.append(&mut queue.pending);
            queue.pending = pending;
        }
    }
}
