//! What the probe sends to the recorder.
//!
//! Each process makes a ring in sealed shared memory and passes it once over the socket that
//! [`SOCKET_VARIABLE`] names. What it has written survives its crash. Both ends come from one
//! build, so this format is private and has no version.

/// The environment variable that holds the socket's path.
pub const SOCKET_VARIABLE: &str = "GPUTRACE_PROBE_SOCKET";

/// Offsets of the 64-bit counters at the start of a ring, and of the messages after them.
pub mod ring {
    /// Bytes written in all.
    pub const HEAD: usize = 0;
    /// Spans that could not be timed or did not fit.
    pub const DROPPED: usize = 8;
    /// Launches that were enqueued and have not been seen to finish.
    pub const OUTSTANDING: usize = 16;
    /// Bytes consumed in all. Only the recorder writes it.
    pub const TAIL: usize = 64;
    /// Where messages start.
    pub const DATA: usize = 4096;
    /// The most bytes of messages that a ring holds.
    pub const MAX_CAPACITY: usize = 32 << 20;
}

/// Site numbers stay below this. When they run out, the probe defines them anew.
pub const MAX_SITES: u64 = 1 << 14;
/// The longest text in a message.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// What a site's spans are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "as the trace's span kinds")]
pub enum Kind {
    Kernel,
    Transfer,
    Call,
    Range,
    Frame,
}

/// A device that later sites refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device<'a> {
    /// From 1.
    pub id: u64,
    /// Rate of its timer.
    pub timer_hz: u64,
    /// Valid bits in kernel timestamps.
    pub timer_bits: u64,
    /// Whether it is an Intel GPU.
    pub intel_gpu: bool,
    /// Its name.
    pub name: &'a str,
    /// The interface.
    pub api: &'a str,
    /// Empty if the runtime does not say.
    pub pci_address: &'a str,
}

/// What many spans have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "as the trace's sites")]
pub struct Site<'a> {
    pub id: u64,
    pub kind: Kind,
    pub tid: u64,
    pub queue: u64,
    /// 0 for none.
    pub device: u64,
    pub global_size: [u64; 3],
    pub local_size: [u64; 3],
    pub name: &'a str,
    pub detail: &'a str,
    pub call: &'a str,
}

/// A finished kernel or transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Its site.
    pub site: u64,
    /// Whether its call enqueued other work too.
    pub shared_call: bool,
    /// Host time before the call.
    pub call_start: u64,
    /// Host time after the call.
    pub call_end: u64,
    /// Device time at some moment of the call; 0 if the interface gives none.
    pub queued: u64,
    /// Device time.
    pub start: u64,
    /// Device time.
    pub end: u64,
    /// Bytes moved.
    pub bytes: u64,
}

/// One message. Host times are `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Message<'a> {
    /// The first message: the process's name.
    Process { name: &'a str },
    /// Defines a device.
    Device(Device<'a>),
    /// Defines a site.
    Site(Site<'a>),
    /// A device's timer and the host clock at one moment.
    Clock { device: u64, host_ns: u64, ticks: u64 },
    /// Work on a device.
    Work(Work),
    /// A call, range or frame, with bytes allocated or the frame's number.
    Span { site: u64, start_ns: u64, end_ns: u64, value: u64 },
    /// The program asked to pause recording.
    Pause { host_ns: u64 },
    /// The program asked to resume.
    Resume { host_ns: u64 },
}

/// A message is a word of tag and length, words of numbers, then texts behind their lengths.
#[inline]
fn put(out: &mut Vec<u8>, tag: u32, numbers: &[u64], texts: &[&str]) {
    let start = out.len();
    out.extend_from_slice(&u64::from(tag).to_le_bytes());
    numbers.iter().for_each(|number| out.extend_from_slice(&number.to_le_bytes()));
    for text in texts {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        out.extend_from_slice(&(text.len() as u64).to_le_bytes());
        out.extend_from_slice(text.as_bytes());
    }
    let length = (out.len() - start) as u32;
    out[start + 4..start + 8].copy_from_slice(&length.to_le_bytes());
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn size(&mut self) -> Option<[u64; 3]> {
        Some([self.number()?, self.number()?, self.number()?])
    }

    fn text(&mut self) -> Option<&'a str> {
        let length =
            usize::try_from(self.number()?).ok().filter(|&length| length <= MAX_TEXT_BYTES)?;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }
}

impl<'a> Message<'a> {
    /// Appends its bytes.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Process { name } => put(out, 1, &[], &[name]),
            Self::Device(d) => {
                put(
                    out,
                    2,
                    &[d.id, d.timer_hz, d.timer_bits, d.intel_gpu.into()],
                    &[d.name, d.api, d.pci_address],
                );
            }
            Self::Site(s) => {
                let numbers = [
                    &[s.id, s.kind as u64, s.tid, s.queue, s.device][..],
                    &s.global_size,
                    &s.local_size,
                ];
                put(out, 3, &numbers.concat(), &[s.name, s.detail, s.call]);
            }
            Self::Clock { device, host_ns, ticks } => put(out, 4, &[device, host_ns, ticks], &[]),
            Self::Work(w) => {
                let shared = w.shared_call.into();
                put(
                    out,
                    5,
                    &[w.site, shared, w.call_start, w.call_end, w.queued, w.start, w.end, w.bytes],
                    &[],
                );
            }
            Self::Span { site, start_ns, end_ns, value } => {
                put(out, 6, &[site, start_ns, end_ns, value], &[])
            }
            Self::Pause { host_ns } => put(out, 7, &[host_ns], &[]),
            Self::Resume { host_ns } => put(out, 8, &[host_ns], &[]),
        }
    }

    /// The first message in `bytes` and its length, or `None` if it is not a valid one.
    pub fn decode(bytes: &'a [u8]) -> Option<(Self, usize)> {
        const KINDS: [Kind; 5] =
            [Kind::Kernel, Kind::Transfer, Kind::Call, Kind::Range, Kind::Frame];
        let first = Fields(bytes).number()?;
        let length = (first >> 32) as usize;
        let mut f = Fields(bytes.get(8..length)?);
        let message = match first as u32 {
            1 => Self::Process { name: f.text()? },
            2 => Self::Device(Device {
                id: f.number()?,
                timer_hz: f.number()?,
                timer_bits: f.number()?,
                intel_gpu: f.number()? != 0,
                name: f.text()?,
                api: f.text()?,
                pci_address: f.text()?,
            }),
            3 => Self::Site(Site {
                id: f.number().filter(|&id| id < MAX_SITES)?,
                kind: *KINDS.get(usize::try_from(f.number()?).ok()?)?,
                tid: f.number()?,
                queue: f.number()?,
                device: f.number()?,
                global_size: f.size()?,
                local_size: f.size()?,
                name: f.text()?,
                detail: f.text()?,
                call: f.text()?,
            }),
            4 => Self::Clock { device: f.number()?, host_ns: f.number()?, ticks: f.number()? },
            5 => Self::Work(Work {
                site: f.number()?,
                shared_call: f.number()? != 0,
                call_start: f.number()?,
                call_end: f.number()?,
                queued: f.number()?,
                start: f.number()?,
                end: f.number()?,
                bytes: f.number()?,
            }),
            6 => Self::Span {
                site: f.number()?,
                start_ns: f.number()?,
                end_ns: f.number()?,
                value: f.number()?,
            },
            7 => Self::Pause { host_ns: f.number()? },
            8 => Self::Resume { host_ns: f.number()? },
            _ => return None,
        };
        Some((message, length))
    }
}
