//! Events and memory of our own, within one of the program's contexts.

use std::collections::VecDeque;

use super::api::{self, OK};
use crate::hooks::sys::out;

pub const HOST_VISIBLE: u32 = 1;
pub const KERNEL_TIMESTAMP: u32 = 4;
/// A `ze_kernel_timestamp_result_t`.
pub const TIMES_BYTES: usize = 32;
const POOL_EVENTS: u32 = 256;
const BLOCK_BYTES: usize = 4096;
/// A list may still be running just after its last signal, so it waits for this many successors.
const RETIRED_LISTS: usize = 64;

/// The shape of most descriptors: a type, a next pointer and a few 32-bit fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor<const N: usize> {
    pub kind: u32,
    pub next: usize,
    pub fields: [u32; N],
}

impl<const N: usize> Descriptor<N> {
    pub fn new(kind: u32, fields: [u32; N]) -> Self {
        Self { kind, next: 0, fields }
    }
}

#[derive(Default)]
pub struct Supply {
    pub context: usize,
    pools: Vec<usize>,
    events: Vec<usize>,
    free_events: Vec<usize>,
    blocks: Vec<usize>,
    pub free_slots: Vec<usize>,
    retired_lists: VecDeque<usize>,
}

impl Supply {
    /// An unsignalled event that takes timestamps.
    pub fn event(&mut self) -> Option<usize> {
        const SCOPE_HOST: u32 = 4;
        if let Some(event) = self.free_events.pop() {
            return Some(event);
        }
        let (index, mut handle) = (self.events.len() as u32 % POOL_EVENTS, 0);
        if self.events.len() == self.pools.len() * POOL_EVENTS as usize {
            let mut description =
                Descriptor::new(0x10, [HOST_VISIBLE | KERNEL_TIMESTAMP, POOL_EVENTS]);
            (api::pool_create(self.context, out(&mut description), 0, 0, out(&mut handle)) == OK)
                .then_some(())?;
            self.pools.push(handle);
        }
        let mut description = Descriptor::new(0x11, [index, SCOPE_HOST, SCOPE_HOST]);
        (api::event_create(*self.pools.last()?, out(&mut description), out(&mut handle)) == OK)
            .then_some(())?;
        self.events.push(handle);
        Some(handle)
    }

    /// Takes back an event that no command will touch again. No command ever waits on one.
    pub fn recycle(&mut self, event: usize) {
        if api::event_reset(event) == OK {
            self.free_events.push(event);
        }
    }

    /// Host memory that the device can copy one event's times into.
    pub fn slot(&mut self) -> Option<usize> {
        if self.free_slots.is_empty() {
            let (mut description, mut block) = (Descriptor::new(0x16, [0]), 0);
            (api::allocate_host(
                self.context,
                out(&mut description),
                BLOCK_BYTES,
                64,
                out(&mut block),
            ) == OK)
                .then_some(())?;
            self.blocks.push(block);
            self.free_slots.extend((block..block + BLOCK_BYTES).step_by(TIMES_BYTES));
        }
        self.free_slots.pop()
    }

    pub fn retire(&mut self, list: usize) {
        self.retired_lists.push_back(list);
        if self.retired_lists.len() > RETIRED_LISTS {
            self.retired_lists.pop_front().and_then(api::list_destroy);
        }
    }

    /// Frees everything, before the program destroys the context.
    pub fn release(self) {
        self.retired_lists.into_iter().for_each(|list| _ = api::list_destroy(list));
        self.events.into_iter().for_each(|event| _ = api::event_destroy(event));
        self.pools.into_iter().for_each(|pool| _ = api::pool_destroy(pool));
        self.blocks.into_iter().for_each(|block| _ = api::free(self.context, block));
    }
}
