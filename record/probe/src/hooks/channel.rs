//! Turns what the hooks saw into messages.

use std::sync::MutexGuard;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::process::{PerProcess, WordMap, thread_id};
use super::ring::Ring;
use super::sys::now;
use crate::wire::{self, Kind, MAX_SITES, Message, Work, ring};

/// How often a device's clock is paired with the host's.
const CLOCK_PERIOD_NS: u64 = 100_000_000;

pub struct Device {
    /// Its `id` is set when it is sent.
    pub facts: wire::Device<'static>,
    next_pairing_ns: AtomicU64,
}

impl Device {
    pub fn leak(facts: wire::Device<'static>) -> &'static Self {
        Box::leak(Box::new(Self { facts, next_pairing_ns: AtomicU64::new(0) }))
    }

    /// Sends a clock pair if one is due. `read` gives the device's timer, where it has one.
    pub fn pair_clocks(&'static self, read: impl Fn() -> Option<u64>) {
        let start = now();
        if start < self.next_pairing_ns.load(Relaxed) {
            return;
        }
        self.next_pairing_ns.store(start + CLOCK_PERIOD_NS, Relaxed);
        let attempt = |_| {
            let (before, ticks, after) = (now(), read()?, now());
            Some((after - before, before.midpoint(after), ticks))
        };
        if let Some((_, host_ns, ticks)) = (0..3).map_while(attempt).min() {
            let mut channel = lock();
            if let Some(device) = channel.device_id(self) {
                channel.send(Message::Clock { device, host_ns, ticks });
            }
        }
    }
}

pub fn pci_address([domain, bus, device, function]: [u32; 4]) -> &'static str {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}").leak()
}

#[derive(Clone, Copy)]
pub struct Site {
    pub kind: Kind,
    pub name: &'static str,
    pub detail: &'static str,
    pub call: &'static str,
    pub tid: u32,
    pub queue: u32,
    pub device: Option<&'static Device>,
    pub global_size: [u64; 3],
    pub local_size: [u64; 3],
}

type SiteKey = [u64; 12];

impl Site {
    /// A site on the calling thread.
    pub fn new(kind: Kind, name: &'static str, detail: &'static str) -> Self {
        let (global_size, local_size) = Default::default();
        Self {
            kind,
            name,
            detail,
            call: "",
            tid: thread_id(),
            queue: 0,
            device: None,
            global_size,
            local_size,
        }
    }

    fn key(&self) -> SiteKey {
        let text = |text: &str| text.as_ptr().addr() as u64 ^ (text.len() as u64) << 48;
        let device = self.device.map_or(0, |device| std::ptr::from_ref(device).addr() as u64);
        let ([a, b, c], [d, e, f]) = (self.global_size, self.local_size);
        let place = u64::from(self.tid) << 32 | u64::from(self.queue);
        [
            self.kind as u64,
            text(self.name),
            text(self.detail),
            text(self.call),
            place,
            device,
            a,
            b,
            c,
            d,
            e,
            f,
        ]
    }
}

#[derive(Default)]
pub struct Channel {
    opened: bool,
    ring: Option<Ring>,
    buffer: Vec<u8>,
    sites: WordMap<SiteKey, u64>,
    devices: Vec<&'static Device>,
    queues: u32,
}

/// The process's channel, which is opened on first use.
pub fn lock() -> MutexGuard<'static, Channel> {
    static CHANNEL: PerProcess<Channel> = PerProcess::new();
    let mut channel = CHANNEL.lock();
    if !std::mem::replace(&mut channel.opened, true) {
        channel.ring = Ring::open();
        let name = std::fs::read("/proc/self/comm").unwrap_or_default();
        channel.send(Message::Process { name: String::from_utf8_lossy(&name).trim_end() });
    }
    channel
}

impl Channel {
    /// Whether a recorder took the ring.
    pub fn is_connected(&self) -> bool {
        self.ring.is_some()
    }

    #[inline]
    pub fn send(&mut self, message: Message<'_>) -> bool {
        self.buffer.clear();
        message.encode(&mut self.buffer);
        self.ring.as_mut().is_some_and(|ring| ring.write(&self.buffer))
    }

    fn count(&mut self, counter: usize, change: i64) {
        if let Some(counter) = self.ring.as_ref().map(|ring| ring.counter(counter)) {
            counter.store(counter.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
    }

    pub fn new_queue_number(&mut self) -> u32 {
        self.queues += 1;
        self.queues
    }

    fn device_id(&mut self, device: &'static Device) -> Option<u64> {
        let known = self.devices.iter().position(|&known| std::ptr::eq(known, device));
        let id = known.unwrap_or(self.devices.len()) as u64 + 1;
        if known.is_none() {
            self.send(Message::Device(wire::Device { id, ..device.facts }))
                .then(|| self.devices.push(device))?;
        }
        Some(id)
    }

    fn site_id(&mut self, site: &Site) -> Option<u64> {
        let key = site.key();
        if let Some(&id) = self.sites.get(&key) {
            return Some(id);
        }
        if self.sites.len() as u64 == MAX_SITES {
            self.sites.clear();
        }
        let Site { kind, name, detail, call, global_size, local_size, .. } = *site;
        let (id, tid, queue) = (self.sites.len() as u64, site.tid.into(), site.queue.into());
        let device = site.device.map_or(Some(0), |device| self.device_id(device))?;
        let site = wire::Site {
            id,
            kind,
            tid,
            queue,
            device,
            global_size,
            local_size,
            name,
            detail,
            call,
        };
        self.send(Message::Site(site)).then(|| *self.sites.entry(key).or_insert(id))
    }

    /// Notes enqueued work, so that it counts as lost if [`Self::settle`] never follows.
    pub fn expect(&mut self) {
        self.count(ring::OUTSTANDING, 1);
    }

    /// Reports expected work, or with `None` that it could not be timed.
    pub fn settle(&mut self, timed: Option<(&Site, Work)>) {
        let message = timed.and_then(|(site, work)| {
            Some(Message::Work(Work { site: self.site_id(site)?, ..work }))
        });
        self.send_or_count(message);
        self.count(ring::OUTSTANDING, -1);
    }

    /// Reports a call, range or frame.
    pub fn span(&mut self, site: &Site, start_ns: u64, end_ns: u64, value: u64) {
        let message =
            self.site_id(site).map(|site| Message::Span { site, start_ns, end_ns, value });
        self.send_or_count(message);
    }

    /// Sends a message whose loss must be counted. `None` is one that is lost already.
    pub fn send_or_count(&mut self, message: Option<Message<'_>>) {
        if !message.is_some_and(|message| self.send(message)) {
            self.count(ring::DROPPED, 1);
        }
    }
}

/// Reports a host call that has just returned.
pub fn call_ended(name: &'static str, start_ns: u64, bytes: u64) {
    let end_ns = now();
    lock().span(&Site::new(Kind::Call, name, ""), start_ns, end_ns, bytes);
}
