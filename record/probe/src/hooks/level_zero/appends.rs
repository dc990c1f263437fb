//! Makes each kernel and transfer signal an event that can be timed, and saves those times
//! before the device overwrites them.
//!
//! What we add to a list never waits on an event that could be reset, so it cannot hang.

use super::api::{self, OK};
use super::claims::{Saved, Submission};
use super::state::{Command, List, Snapshot, State};
use super::supply::{Descriptor, TIMES_BYTES};
use crate::hooks::channel::{self, Site};
use crate::hooks::sys::out;

/// How one append will be timed.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The event to give to the driver.
    pub event: usize,
    /// The program's own signal event, or 0.
    pub original: usize,
}

impl State {
    /// The list without its commands, unless it is unknown or its commands go into a graph.
    fn list(&self, handle: usize) -> Option<List> {
        const QUERY_TRUE: u32 = 0x7800_0022;
        let capturing = self.captures && api::list_is_capturing(handle) == Some(QUERY_TRUE);
        self.lists
            .get(&handle)
            .filter(|_| !capturing)
            .map(|list| List { commands: Vec::new(), ..*list })
    }

    fn record(&mut self, handle: usize, list: &List, command: Command, submission: Submission) {
        match list.immediate {
            Some(queue) => self.submit(list, command, Submission { queue, ..submission }),
            None => {
                self.lists.get_mut(&handle).into_iter().for_each(|list| list.commands.push(command))
            }
        }
    }

    fn new_snapshot(&mut self, context: usize) -> Option<Snapshot> {
        let supply = self.supply(context);
        Some(Snapshot { slot: supply.slot()?, done: supply.event()? })
    }

    /// Appends a copy of an event's times, between barriers.
    fn append_snapshot(
        &mut self,
        handle: usize,
        context: usize,
        mut event: usize,
    ) -> Option<Snapshot> {
        let snapshot = self.new_snapshot(context)?;
        // Counter-based events are never reset, so waiting for one is safe.
        let waits = usize::from(self.events.get(&event)?.kind.counter_based);
        let events = out(&mut event);
        let appended = api::append_barrier(handle, 0, 0, 0) == OK
            && api::append_times(handle, 1, events, snapshot.slot, 0, 0, waits, events * waits)
                == OK
            && api::append_barrier(handle, snapshot.done, 0, 0) == OK;
        appended.then_some(snapshot)
    }

    /// To be called before a command that resets `event` or signals it again.
    pub fn before_wipe(&mut self, handle: usize, event: usize) {
        let Some(list) =
            self.list(handle).filter(|_| self.events.get(&event).is_some_and(|event| event.used))
        else {
            return;
        };
        let at_risk = if list.immediate.is_some() {
            if self.has_claims(event) {
                self.collect(false);
            }
            self.unsaved_claim(event).is_some()
        } else {
            // Times from other lists are saved when this one is executed.
            self.lists[&handle].commands.iter().rev().find_map(|command| match *command {
                Command::Work { event: signalled, .. } if signalled == event => Some(true),
                Command::Wipe { event: wiped, .. } if wiped == event => Some(false),
                _ => None,
            }) == Some(true)
        };
        let snapshot = at_risk.then(|| self.append_snapshot(handle, list.context, event)).flatten();
        self.record(
            handle,
            &list,
            Command::Wipe { event, snapshot },
            Submission { name: "", start_ns: 0, end_ns: 0, queue: 0 },
        );
    }

    /// Chooses the event for an append: the program's if it takes timestamps, else one of ours.
    pub fn plan(&mut self, handle: usize, original: usize) -> Option<Plan> {
        let Some(list) = self.list(handle) else {
            if !self.lists.contains_key(&handle) {
                channel::lock().send_or_count(None);
            }
            return None;
        };
        if self.events.get(&original).is_some_and(|event| event.kind.timed) {
            self.before_wipe(handle, original);
            self.events.get_mut(&original)?.used = true;
            return Some(Plan { event: original, original });
        }
        let event = self.supply(list.context).event();
        if event.is_none() {
            channel::lock().send_or_count(None);
        }
        Some(Plan { event: event?, original })
    }

    /// Completes a planned append. `work` is `None` if the driver refused it.
    pub fn appended(
        &mut self,
        handle: usize,
        plan: Plan,
        work: Option<(Site, u64)>,
        submission: Submission,
    ) -> Option<()> {
        let (list, own) = (self.list(handle)?, plan.event != plan.original);
        let Some((site, bytes)) = work else {
            return own.then(|| self.supply(list.context).recycle(plan.event));
        };
        if own
            && plan.original != 0
            && (!list.in_order || api::append_signal(handle, plan.original) != OK)
        {
            api::append_barrier(handle, plan.original, 0, 0);
        }
        self.record(
            handle,
            &list,
            Command::Work { site, bytes, event: plan.event, own },
            submission,
        );
        if list.immediate.is_none() {
            let call = Site::new(crate::wire::Kind::Call, submission.name, "");
            channel::lock().span(&call, submission.start_ns, submission.end_ns, 0);
        }
        self.collect_now_and_then();
        Some(())
    }

    /// Takes note of regular lists that are about to run, and returns them with any lists of
    /// ours that must run between them.
    pub fn before_execute(&mut self, handles: &[usize], submission: Submission) -> Vec<usize> {
        self.collect(false);
        let mut sequence = Vec::new();
        for &handle in handles {
            if let Some(list) = self.lists.get(&handle).cloned() {
                for command in &list.commands {
                    self.make_way(&list, command, &mut sequence);
                }
                list.commands.iter().for_each(|&command| self.submit(&list, command, submission));
            }
            sequence.push(handle);
        }
        sequence
    }

    /// Saves the unread times that running `command` would destroy, and rearms our events.
    fn make_way(&mut self, list: &List, command: &Command, sequence: &mut Vec<usize>) {
        let (event, own, snapshot) = match *command {
            Command::Work { event, own, .. } => (event, own, None),
            Command::Wipe { event, snapshot } => (event, false, snapshot),
        };
        if self.unsaved_claim(event).is_some() {
            let save = |state: &mut Self, helper| {
                let saved = state.append_snapshot(helper, list.context, event)?;
                (!own || api::append_reset(helper, event) == OK).then_some(saved)
            };
            if let Some(saved) = self.helper_list(list, sequence, save)
                && let Some(claim) = self.unsaved_claim(event)
            {
                claim.saved = Some(saved);
            }
        } else if own && self.events.get_mut(&event).and_then(|event| event.last.take()).is_some() {
            api::event_reset(event);
        }
        let Some(old) = snapshot else { return };
        let holds_old =
            |claim: &super::claims::Claim| claim.saved.is_some_and(|saved| saved.snapshot == old);
        if self.find_claim(holds_old).is_none() {
            api::event_reset(old.done);
            return;
        }
        let copy = |state: &mut Self, helper| {
            let new = state.new_snapshot(list.context)?;
            let appended = api::append_barrier(helper, 0, 0, 0) == OK
                && api::append_copy(helper, new.slot, old.slot, TIMES_BYTES, 0, 0, 0) == OK
                && api::append_reset(helper, old.done) == OK
                && api::append_barrier(helper, new.done, 0, 0) == OK;
            appended.then_some(new)
        };
        match (self.helper_list(list, sequence, copy), self.find_claim(holds_old)) {
            (Some(saved), Some(claim)) => claim.saved = Some(saved),
            _ => self.abandon(holds_old),
        }
    }

    /// Adds to the sequence a list of our own, like `list`, that `fill` makes take a snapshot.
    fn helper_list(
        &mut self,
        list: &List,
        sequence: &mut Vec<usize>,
        fill: impl FnOnce(&mut Self, usize) -> Option<Snapshot>,
    ) -> Option<Saved> {
        const IN_ORDER: u32 = 8;
        let mut description =
            Descriptor::new(0xf, [list.ordinal, if list.in_order { IN_ORDER } else { 0 }]);
        let mut helper = 0;
        (api::list_create(list.context, list.device, out(&mut description), out(&mut helper))
            == OK)
            .then_some(())?;
        let snapshot = fill(self, helper).filter(|_| {
            api::append_barrier(helper, 0, 0, 0) == OK && api::list_close(helper) == OK
        });
        match snapshot {
            Some(_) => sequence.push(helper),
            None => _ = api::list_destroy(helper),
        }
        Some(Saved { snapshot: snapshot?, recycle: true, helper_list: Some(helper) })
    }

    /// Frees what a regular list holds, before the program resets or destroys it.
    pub fn clear_list(&mut self, handle: usize) -> Option<()> {
        let list = self.lists.get_mut(&handle)?;
        let (context, commands) = (list.context, std::mem::take(&mut list.commands));
        self.collect(false);
        for command in commands {
            match command {
                Command::Work { event, own: true, .. } => {
                    self.release_event(event);
                    self.events.remove(&event);
                    self.supply(context).recycle(event);
                }
                Command::Wipe { event, snapshot: Some(snapshot) } => {
                    if self.has_claims(event) {
                        self.collect(true);
                        self.abandon(|claim| {
                            claim.saved.is_some_and(|saved| saved.snapshot == snapshot)
                        });
                    }
                    self.recycle_snapshot(context, snapshot);
                }
                _ => {}
            }
        }
        Some(())
    }
}
