//! The collector that ITT's static stub loads: tasks, frames, pause and resume.

use std::cell::RefCell;
use std::collections::HashMap;

use super::channel::{self, Site};
use super::frames;
use super::process::{PerProcess, WordMap, intern, quietly};
use super::sys::{c_text, now, peek, poke};
use crate::wire::{Kind, Message};

/// Tasks that are begun and never ended must not grow the program without limit.
const MAX_OPEN_TASKS: usize = 1 << 16;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Id([u64; 3]);

struct Task {
    site: Site,
    start_ns: u64,
}

#[derive(Default)]
struct State {
    /// The objects that we made, by kind and name.
    objects: HashMap<(bool, &'static str), usize>,
    /// Names by the address of their text, which also covers objects made before we were loaded.
    names: WordMap<usize, &'static str>,
    overlapped: HashMap<(usize, Id), Task>,
}

static STATE: PerProcess<State> = PerProcess::new();

thread_local! {
    /// Open tasks, and how many more did not fit.
    static STACK: RefCell<(Vec<Task>, usize)> = const { RefCell::new((Vec::new(), 0)) };
}

/// A domain is an enabling flag and then its name; a string handle starts with its text.
const DOMAIN_NAME: usize = 8;
const HANDLE_TEXT: usize = 0;

fn create(text: usize, domain: bool) -> usize {
    let made = quietly(|| {
        // SAFETY: the program passes a C string.
        let name = intern(unsafe { c_text(text) });
        *STATE.lock().objects.entry((domain, name)).or_insert_with(|| {
            let text = format!("{name}\0").leak().as_ptr().expose_provenance();
            let object: [usize; 6] =
                if domain { [1, text, 0, 0, 0, 0] } else { [text, 0, 0, 0, 0, 0] };
            Box::into_raw(Box::new(object)).expose_provenance()
        })
    });
    made.filter(|_| text != 0).unwrap_or(0)
}

fn name(object: usize, offset: usize) -> &'static str {
    // SAFETY: ITT objects are never freed, and hold a C string or null at this offset.
    let text = if object == 0 { 0 } else { unsafe { peek(object, offset) } };
    // SAFETY: as above.
    STATE.lock().names.entry(text).or_insert_with(|| intern(unsafe { c_text(text) }))
}

impl Task {
    fn begin(domain: usize, handle: usize) -> Self {
        Self {
            site: Site::new(Kind::Range, name(handle, HANDLE_TEXT), name(domain, DOMAIN_NAME)),
            start_ns: now(),
        }
    }

    fn end(self) {
        let end_ns = now();
        channel::lock().span(&self.site, self.start_ns, end_ns, 0);
    }
}

extern "C" fn domain_create(text: usize) -> usize {
    create(text, true)
}

extern "C" fn string_handle_create(text: usize) -> usize {
    create(text, false)
}

extern "C" fn task_begin(domain: usize, _: Id, _parent: Id, handle: usize) {
    quietly(|| {
        STACK.with_borrow_mut(|(tasks, excess)| match tasks.len() {
            MAX_OPEN_TASKS => *excess += 1,
            _ => tasks.push(Task::begin(domain, handle)),
        });
    });
}

extern "C" fn task_end(domain: usize) {
    quietly(|| {
        let domain = name(domain, DOMAIN_NAME);
        STACK.with_borrow_mut(|(tasks, excess)| {
            if *excess > 0 {
                *excess -= 1;
                channel::lock().send_or_count(None);
            } else if let Some(latest) = tasks.iter().rposition(|task| task.site.detail == domain) {
                tasks.remove(latest).end();
            }
        });
    });
}

extern "C" fn task_begin_overlapped(domain: usize, id: Id, _parent: Id, handle: usize) {
    quietly(|| {
        let (task, mut state) = (Task::begin(domain, handle), STATE.lock());
        match state.overlapped.len() {
            MAX_OPEN_TASKS => channel::lock().send_or_count(None),
            _ => drop(state.overlapped.insert((domain, id), task)),
        }
    });
}

extern "C" fn task_end_overlapped(domain: usize, id: Id) {
    quietly(|| STATE.lock().overlapped.remove(&(domain, id)).map(Task::end));
}

extern "C" fn frame_begin(domain: usize, _id: usize) {
    quietly(|| frames::begin(name(domain, DOMAIN_NAME)));
}

extern "C" fn frame_end(domain: usize, _id: usize) {
    quietly(|| frames::end(name(domain, DOMAIN_NAME), false));
}

extern "C" fn pause() {
    quietly(|| channel::lock().send_or_count(Some(Message::Pause { host_ns: now() })));
}

extern "C" fn resume() {
    quietly(|| channel::lock().send_or_count(Some(Message::Resume { host_ns: now() })));
}

/// Fills the stub's table. Each entry is a name, the address of a function pointer, an
/// initialising stub, a default and a group.
#[cfg_attr(injected, unsafe(export_name = "__itt_api_init"))]
unsafe extern "C" fn api_init(global: usize, _groups: u32) {
    const TABLE: usize = 120;
    const ENTRY_BYTES: usize = 40;
    // SAFETY: the stub passes its global structure, whose layout has held since 2018.
    unsafe {
        let entries = (peek::<usize>(global, TABLE)..).step_by(ENTRY_BYTES);
        for entry in entries.take_while(|&entry| peek::<usize>(entry, 0) != 0) {
            let function: *const () = match c_text(peek(entry, 0)) {
                b"__itt_domain_create" => domain_create as _,
                b"__itt_string_handle_create" => string_handle_create as _,
                b"__itt_task_begin" => task_begin as _,
                b"__itt_task_end" => task_end as _,
                b"__itt_task_begin_overlapped" => task_begin_overlapped as _,
                b"__itt_task_end_overlapped" => task_end_overlapped as _,
                b"__itt_frame_begin_v3" => frame_begin as _,
                b"__itt_frame_end_v3" => frame_end as _,
                b"__itt_pause" => pause as _,
                b"__itt_resume" => resume as _,
                _ => peek(entry, 24),
            };
            poke(peek(entry, 8), 0, function);
        }
    }
}
