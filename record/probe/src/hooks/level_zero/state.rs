//! What we know of the program's devices, lists, kernels and events.

use std::collections::VecDeque;

use super::api::{self, OK};
use super::claims::Claim;
use super::supply::{Descriptor, Supply};
use crate::hooks::channel::{self, Device, Site};
use crate::hooks::process::{PerProcess, WordMap, intern};
use crate::hooks::sys::out;
use crate::wire;

/// Times that the device copies to `slot` before it signals `done`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Snapshot {
    pub slot: usize,
    pub done: usize,
}

/// A command that matters to us, as recorded in a list.
#[derive(Clone, Copy)]
pub enum Command {
    /// A kernel or transfer that signals `event`, which is `own` or the program's.
    Work { site: Site, bytes: u64, event: usize, own: bool },
    /// A command that wipes one of the program's events, after a snapshot if one could be taken.
    Wipe { event: usize, snapshot: Option<Snapshot> },
}

#[derive(Clone)]
pub struct List {
    pub context: usize,
    pub device: usize,
    pub ordinal: u32,
    pub in_order: bool,
    /// The queue number of an immediate list.
    pub immediate: Option<u32>,
    /// A regular list's commands.
    pub commands: Vec<Command>,
}

#[derive(Clone, Copy, Default)]
pub struct Pool {
    pub timed: bool,
    pub counter_based: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Event {
    pub pool: usize,
    pub kind: Pool,
    /// Whether it has been the signal of any timed work.
    pub used: bool,
    /// Executions whose times it has held, and that have not been read yet.
    pub claims: u32,
    /// The times last read from it, which it goes on showing until the device resets it.
    pub last: Option<[u64; 2]>,
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    pub group_size: [u64; 3],
}

#[derive(Default)]
pub struct State {
    pub lists: WordMap<usize, List>,
    pub queues: WordMap<usize, u32>,
    pub kernels: WordMap<usize, Kernel>,
    pub pools: WordMap<usize, Pool>,
    pub events: WordMap<usize, Event>,
    pub supplies: WordMap<usize, Supply>,
    /// Unread executions in order of submission, by queue number.
    pub claims: WordMap<usize, VecDeque<Claim>>,
    /// Whether the program has ever captured a graph.
    pub captures: bool,
    pub submitted: u32,
    devices: WordMap<usize, &'static Device>,
}

pub static STATE: PerProcess<State> = PerProcess::new();

#[repr(C)]
struct DeviceProperties {
    start: Descriptor<6>,
    limits: [u32; 10],
    timer_hz: u64,
    timer_bits: u32,
    kernel_timer_bits: u32,
    uuid: [u8; 16],
    name: [u8; 256],
}

fn describe(handle: usize) -> wire::Device<'static> {
    // With this structure type the timer's resolution is in Hz, not in rounded nanoseconds.
    let start = Descriptor::new(0x20006, [0; 6]);
    let mut properties = DeviceProperties {
        start,
        limits: [0; 10],
        timer_hz: 0,
        timer_bits: 0,
        kernel_timer_bits: 0,
        uuid: [0; 16],
        name: [0; 256],
    };
    api::device_properties(handle, out(&mut properties));
    let mut pci = Descriptor::new(0x10008, [u32::MAX; 8]);
    let located = api::device_pci(handle, out(&mut pci)) == OK && pci.fields[1] != u32::MAX;
    wire::Device {
        id: 0,
        timer_hz: properties.timer_hz,
        timer_bits: properties.kernel_timer_bits.min(properties.timer_bits).into(),
        intel_gpu: properties.start.fields[..2] == [1, 0x8086],
        name: intern(&properties.name),
        api: "Level Zero",
        pci_address: if located {
            channel::pci_address(std::array::from_fn(|i| pci.fields[i]))
        } else {
            ""
        },
    }
}

impl State {
    pub fn supply(&mut self, context: usize) -> &mut Supply {
        let supply = self.supplies.entry(context).or_default();
        supply.context = context;
        supply
    }

    /// The device, with a fresh clock pair sent if one is due.
    pub fn device(&mut self, handle: usize) -> &'static Device {
        let device = *self.devices.entry(handle).or_insert_with(|| Device::leak(describe(handle)));
        device.pair_clocks(|| {
            let (mut host, mut ticks) = (0u64, 0u64);
            (api::device_clock(handle, out(&mut host), out(&mut ticks)) == OK).then_some(ticks)
        });
        device
    }
}
