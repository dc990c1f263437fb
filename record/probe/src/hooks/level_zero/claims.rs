//! Executions whose times have not been read yet. Nothing here waits for the device.

use std::sync::Once;

use super::api::{self, OK};
use super::state::{Command, List, STATE, Snapshot, State};
use crate::hooks::channel::{self, Site};
use crate::hooks::sys::{self, out, peek};
use crate::wire::Work;

/// A program that never waits still has its launches collected this often.
const COLLECT_EVERY: u32 = 64;
/// How many unfinished commands to look past in a queue, unless all must be tried.
const LOOK_AHEAD: usize = 8;

/// One execution of a kernel or transfer.
pub struct Claim {
    site: Site,
    work: Work,
    context: usize,
    device: usize,
    pub event: usize,
    /// The event is ours and belongs to no regular list.
    recycle_event: bool,
    /// Where the times are, once the event no longer holds them.
    pub saved: Option<Saved>,
}

#[derive(Clone, Copy)]
pub struct Saved {
    pub snapshot: Snapshot,
    /// The snapshot belongs to no regular list, so it ends with the claim.
    pub recycle: bool,
    /// A list of ours that ends with the claim.
    pub helper_list: Option<usize>,
}

/// The call that submitted work, and the queue that it went to.
#[derive(Clone, Copy)]
pub struct Submission {
    pub name: &'static str,
    pub start_ns: u64,
    pub end_ns: u64,
    pub queue: u32,
}

extern "C" fn at_exit() {
    super::callbacks::guarded(|| STATE.lock().collect(false));
}

impl State {
    /// Notes that the device has been given a command.
    pub fn submit(&mut self, list: &List, command: Command, submission: Submission) {
        // Registered this late, it runs before the driver's own exit handlers.
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| _ = sys::atexit(at_exit));
        let immediate = list.immediate.is_some();
        match command {
            Command::Wipe { event, snapshot } => {
                let saved = snapshot.map(|snapshot| Saved {
                    snapshot,
                    recycle: immediate,
                    helper_list: None,
                });
                match self.unsaved_claim(event).filter(|_| saved.is_some()) {
                    Some(claim) => claim.saved = saved,
                    None => self.abandon_event(event),
                }
            }
            Command::Work { site, bytes, event, own } => {
                self.abandon_event(event);
                let (tid, device) =
                    (crate::hooks::process::thread_id(), Some(self.device(list.device)));
                let site =
                    Site { call: submission.name, tid, queue: submission.queue, device, ..site };
                let (call_start, call_end) = (submission.start_ns, submission.end_ns);
                let work = Work {
                    shared_call: !immediate,
                    call_start,
                    call_end,
                    bytes,
                    ..Work::default()
                };
                let (context, device, recycle_event) =
                    (list.context, list.device, own && immediate);
                let claim =
                    Claim { site, work, context, device, event, recycle_event, saved: None };
                self.claims.entry(submission.queue as usize).or_default().push_back(claim);
                self.events.entry(event).or_default().claims += 1;
                self.submitted = self.submitted.wrapping_add(1);
                channel::lock().expect();
            }
        }
    }

    pub fn collect_now_and_then(&mut self) {
        if self.submitted >= COLLECT_EVERY {
            self.collect(false);
        }
    }

    pub fn has_claims(&self, event: usize) -> bool {
        self.events.get(&event).is_some_and(|event| event.claims > 0)
    }

    pub fn find_claim(&mut self, wanted: impl Fn(&Claim) -> bool) -> Option<&mut Claim> {
        self.claims
            .values_mut()
            .flat_map(|claims| claims.iter_mut().rev())
            .find(|claim| wanted(claim))
    }

    /// The execution whose times exist only in this event.
    pub fn unsaved_claim(&mut self, event: usize) -> Option<&mut Claim> {
        self.has_claims(event)
            .then(|| self.find_claim(|claim| claim.event == event && claim.saved.is_none()))?
    }

    /// Counts as lost the times that are about to be wiped from an event.
    pub fn abandon_event(&mut self, event: usize) {
        if self.has_claims(event) {
            self.abandon(|claim| claim.event == event && claim.saved.is_none());
        }
    }

    pub fn abandon(&mut self, doomed: impl Fn(&Claim) -> bool) {
        for claims in self.claims.values_mut() {
            claims.retain(|claim| {
                if doomed(claim) {
                    self.events
                        .entry(claim.event)
                        .and_modify(|event| event.claims = event.claims.saturating_sub(1));
                    channel::lock().settle(None);
                }
                !doomed(claim)
            });
        }
    }

    pub fn abandon_context(&mut self, context: usize) {
        self.abandon(|claim| claim.context == context);
    }

    /// Reads an event's times before the program resets or destroys it.
    pub fn release_event(&mut self, event: usize) {
        for thorough in [false, true] {
            if self.has_claims(event) {
                self.collect(thorough);
            }
        }
        self.abandon_event(event);
    }

    /// Reports all work that has finished.
    pub fn collect(&mut self, thorough: bool) {
        self.submitted = 0;
        let mut queues = std::mem::take(&mut self.claims);
        // A claim can be held up by an earlier one in another queue, which a second pass finds read.
        for _ in 0..queues.len().min(2) {
            for claims in queues.values_mut() {
                let mut unfinished = 0;
                while let Some(claim) =
                    claims.get(unfinished).filter(|_| thorough || unfinished <= LOOK_AHEAD)
                {
                    match self.settle(claim) {
                        true => drop(claims.remove(unfinished)),
                        false => unfinished += 1,
                    }
                }
            }
        }
        self.claims = queues;
    }

    fn settle(&mut self, claim: &Claim) -> bool {
        let event = self.events.get(&claim.event).copied().unwrap_or_default();
        let mut times = [0u64; 4];
        let read = match claim.saved {
            Some(saved) if api::event_status(saved.snapshot.done) == OK => {
                // SAFETY: the slot is host memory of ours that the device has finished writing.
                times = unsafe { peek(saved.snapshot.slot, 0) };
                true
            }
            // While an earlier execution is unread, the event may still show that one's times.
            None if event.claims <= 1 && api::event_status(claim.event) == OK => {
                api::event_times(claim.event, out(&mut times)) == OK
            }
            _ => return false,
        };
        let [start, end, ..] = times;
        if read && event.last == Some([start, end]) {
            return false;
        }
        self.device(claim.device);
        channel::lock().settle(read.then_some((&claim.site, Work { start, end, ..claim.work })));
        if let Some(event) = self.events.get_mut(&claim.event) {
            (event.claims, event.last) = (event.claims.saturating_sub(1), Some([start, end]));
        }
        if claim.recycle_event {
            self.events.remove(&claim.event);
            self.supply(claim.context).recycle(claim.event);
        }
        if let Some(saved) = claim.saved.filter(|saved| saved.recycle) {
            self.recycle_snapshot(claim.context, saved.snapshot);
            saved.helper_list.into_iter().for_each(|list| self.supply(claim.context).retire(list));
        }
        true
    }

    pub fn recycle_snapshot(&mut self, context: usize, snapshot: Snapshot) {
        let supply = self.supply(context);
        supply.recycle(snapshot.done);
        supply.free_slots.push(snapshot.slot);
    }
}
