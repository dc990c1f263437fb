//! The tracing layer's callbacks: one before and one after each function of interest.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::api;
use super::appends::Plan;
use super::claims::Submission;
use super::state::{Event, Kernel, List, Pool, STATE};
use super::supply::{Descriptor, HOST_VISIBLE, KERNEL_TIMESTAMP};
use crate::hooks::channel::{self, Site, call_ended};
use crate::hooks::process::{intern, quietly};
use crate::hooks::sys::{c_text, call, now, out, peek, poke};
use crate::wire::Kind;

/// What a call keeps between its two callbacks. The layer does not trace nested calls.
#[derive(Default)]
struct Scratch {
    start_ns: u64,
    plan: Option<Plan>,
    pool: Option<Descriptor<2>>,
    lists: Vec<usize>,
}

/// One traced call. Its methods rely on `HOOKS` giving the right argument numbers.
struct Call<'a> {
    name: &'static str,
    /// Points to the address of each argument.
    parameters: usize,
    succeeded: bool,
    scratch: &'a mut Scratch,
}

/// Runs `work` unless this thread is in the probe already, as when we call the driver at exit.
pub fn guarded(work: impl FnOnce()) {
    thread_local! {
        static INSIDE: Cell<bool> = const { Cell::new(false) };
    }
    if !INSIDE.replace(true) {
        quietly(work);
        INSIDE.set(false);
    }
}

fn run(name: &'static str, parameters: usize, result: Option<u32>, action: fn(&mut Call<'_>)) {
    thread_local! {
        // Never dropped, so that it still works in exit handlers.
        static SCRATCH: std::mem::ManuallyDrop<RefCell<Scratch>> = Default::default();
    }
    guarded(|| {
        SCRATCH.with(|scratch| {
            let scratch = &mut *scratch.borrow_mut();
            if result.is_none() {
                scratch.start_ns = now();
            }
            action(&mut Call { name, parameters, succeeded: result == Some(0), scratch });
        });
    });
}

impl Call<'_> {
    fn get<T>(&self, argument: usize) -> T {
        // SAFETY: the layer passes the address of each of the function's arguments.
        unsafe { peek(peek(self.parameters, 8 * argument), 0) }
    }

    fn set<T>(&self, argument: usize, value: T) {
        // SAFETY: as in `get`; the layer lets callbacks change arguments.
        unsafe { poke(peek(self.parameters, 8 * argument), 0, value) }
    }

    /// What an argument points to, unless it is null.
    fn behind<T>(&self, argument: usize) -> Option<T> {
        // SAFETY: the program passed this pointer for the driver to read or fill.
        Some(self.get::<usize>(argument))
            .filter(|&pointer| pointer != 0)
            .map(|pointer| unsafe { peek(pointer, 0) })
    }

    /// The handle that a successful call stored through an argument.
    fn created(&self, argument: usize) -> Option<usize> {
        self.succeeded.then(|| self.behind(argument))?
    }

    fn handles(&self, count: usize, array: usize) -> Vec<usize> {
        let (count, array) = (self.get::<u32>(count) as usize, self.get::<usize>(array));
        // SAFETY: the program passed an array of this many handles.
        (0..if array == 0 { 0 } else { count })
            .map(|index| unsafe { peek(array, 8 * index) })
            .collect()
    }

    fn submission(&self, queue: u32) -> Submission {
        Submission { name: self.name, start_ns: self.scratch.start_ns, end_ns: now(), queue }
    }

    fn report(&self, bytes: u64) {
        call_ended(self.name, self.scratch.start_ns, bytes);
    }

    fn plan(&mut self, signal: usize) {
        self.scratch.plan = STATE.lock().plan(self.get(0), self.get(signal));
        self.scratch.plan.into_iter().for_each(|plan| self.set(signal, plan.event));
    }

    fn appended(&mut self, describe: impl FnOnce(&Self) -> (Site, u64)) {
        if let Some(plan) = self.scratch.plan.take() {
            let (submission, work) = (self.submission(0), self.succeeded.then(|| describe(self)));
            STATE.lock().appended(self.get(0), plan, work, submission);
        }
    }

    fn launched(&mut self, groups: Option<[u32; 3]>, group_size: Option<[u32; 3]>) {
        self.appended(|call| {
            let kernel = kernel(call.get(1));
            let local_size = group_size.map_or(kernel.group_size, |size| size.map(u64::from));
            let global_size = std::array::from_fn(|axis| {
                groups.map_or(0, |n| u64::from(n[axis]) * local_size[axis])
            });
            (Site { global_size, local_size, ..Site::new(Kind::Kernel, kernel.name, "") }, 0)
        });
    }

    /// Several kernels that share one event can only be timed as one.
    fn launched_several(&mut self) {
        self.appended(|call| {
            let names: Vec<_> =
                call.handles(1, 2).into_iter().map(|handle| kernel(handle).name).collect();
            (Site::new(Kind::Kernel, intern(names.join(" + ").as_bytes()), ""), 0)
        });
    }

    /// Host (0), device (1) or shared (2) memory.
    fn place(&self, argument: usize) -> usize {
        let context = STATE.lock().lists.get(&self.get(0)).map_or(0, |list| list.context);
        let mut properties = Descriptor::new(0x17, [0; 6]);
        api::allocation_properties(context, self.get(argument), out(&mut properties), 0);
        (properties.fields[0].clamp(1, 3) - 1) as usize
    }

    fn copied(&mut self, from: usize, bytes: impl FnOnce(&Self) -> u64) {
        const DIRECTIONS: [[&str; 3]; 3] = [
            ["host to host", "host to device", "host to shared"],
            ["device to host", "device to device", "device to shared"],
            ["shared to host", "shared to device", "shared to shared"],
        ];
        self.appended(|call| {
            (
                Site::new(Kind::Transfer, "copy", DIRECTIONS[call.place(from)][call.place(1)]),
                bytes(call),
            )
        });
    }

    fn filled(&mut self) {
        self.appended(|call| {
            (
                Site::new(Kind::Transfer, "fill", ["host", "device", "shared"][call.place(1)]),
                call.get(4),
            )
        });
    }

    fn copied_image(&mut self, direction: &'static str) {
        self.appended(|_| (Site::new(Kind::Transfer, "copy image", direction), 0));
    }

    fn execute(&mut self) {
        let (mut state, target) = (STATE.lock(), self.get(0));
        let known = state.lists.get(&target).and_then(|list| list.immediate);
        let queue = known.unwrap_or_else(|| {
            *state.queues.entry(target).or_insert_with(|| channel::lock().new_queue_number())
        });
        let lists = self.handles(1, 2);
        self.scratch.lists = state.before_execute(&lists, self.submission(queue));
        if self.scratch.lists.len() > lists.len() {
            self.set(1, self.scratch.lists.len() as u32);
            self.set(2, self.scratch.lists.as_ptr());
        }
    }

    /// Polls are too many to list, but they do end waits.
    fn waited(&self, listed: bool) {
        if listed && (self.succeeded || self.get::<u64>(1) != 0) {
            self.report(0);
        }
        if self.succeeded {
            STATE.lock().collect(false);
        }
    }

    fn list_created(&self, immediate: bool) -> Option<List> {
        let handle = self.created(3)?;
        let (ordinal, in_order) = match immediate {
            true => self
                .behind(2)
                .map(|queue: Descriptor<3>| (queue.fields[0], queue.fields[2] & 2 != 0))?,
            false => self
                .behind(2)
                .map(|list: Descriptor<2>| (list.fields[0], list.fields[1] & 8 != 0))?,
        };
        let immediate = immediate.then(|| channel::lock().new_queue_number());
        let list = List {
            context: self.get(0),
            device: self.get(1),
            ordinal,
            in_order,
            immediate,
            commands: Vec::new(),
        };
        STATE.lock().lists.insert(handle, list)
    }

    /// Asks for timestamps, except in pools that are shared with other processes or extended.
    fn before_pool(&mut self) {
        const IPC_OR_TIMED: u32 = 2 | KERNEL_TIMESTAMP | 8;
        self.scratch.pool = self
            .behind(1)
            .filter(|pool: &Descriptor<2>| pool.next == 0 && pool.fields[0] & IPC_OR_TIMED == 0);
        if let Some(pool) = &mut self.scratch.pool {
            pool.fields[0] |= HOST_VISIBLE | KERNEL_TIMESTAMP;
            let address = out(pool);
            self.set(1, address);
        }
    }

    fn pool_created(&self) -> Option<Pool> {
        let (handle, pool) = (self.created(4)?, self.behind::<Descriptor<2>>(1)?);
        // SAFETY: extension structures start with their type and the next one.
        let counter_based = unsafe {
            let chain =
                std::iter::successors(Some(pool.next), |&link| (link != 0).then(|| peek(link, 8)));
            chain.filter(|&link| link != 0).any(|link| peek::<u32>(link, 0) == 0x20014)
        };
        STATE.lock().pools.insert(
            handle,
            Pool { timed: pool.fields[0] & (KERNEL_TIMESTAMP | 8) != 0, counter_based },
        )
    }

    fn event_created(&self) -> Option<Event> {
        let (handle, pool, mut state) = (self.created(2)?, self.get(0), STATE.lock());
        let kind = state.pools.get(&pool).copied().unwrap_or_default();
        state.events.insert(handle, Event { pool, kind, ..Event::default() })
    }

    fn kernel_created(&self) -> Option<Kernel> {
        let (handle, description) = (self.created(2)?, self.behind::<[usize; 4]>(1)?);
        // SAFETY: the descriptor's last field is the kernel's name.
        let name = intern(unsafe { c_text(description[3]) });
        STATE.lock().kernels.insert(handle, Kernel { name, group_size: [0; 3] })
    }

    /// Intel's driver also makes counter-based events through a function that is not traced.
    fn extension_found(&self) {
        static REAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C" fn create(
            context: usize,
            device: usize,
            description: usize,
            event: usize,
        ) -> u32 {
            // SAFETY: this forwards the program's arguments, which are valid if the driver takes them.
            unsafe {
                let result = call!(REAL.load(Relaxed) => u32; context, device, description, event);
                if result == 0 {
                    quietly(|| {
                        counter_event_created(
                            peek(event, 0),
                            if description == 0 { 0 } else { peek(description, 16) },
                        )
                    });
                }
                result
            }
        }
        // SAFETY: the call succeeded, so it was given a name and has stored a function.
        unsafe {
            if let Some(real) = self.created(2).filter(|&real| real != 0)
                && c_text(self.get(1)) == b"zexCounterBasedEventCreate2"
                && REAL
                    .compare_exchange(0, real, Relaxed, Relaxed)
                    .err()
                    .is_none_or(|held| held == real)
            {
                poke(self.get(2), 0, create as *const ());
            }
        }
    }
}

fn kernel(handle: usize) -> Kernel {
    STATE
        .lock()
        .kernels
        .get(&handle)
        .copied()
        .unwrap_or(Kernel { name: "unknown kernel", group_size: [0; 3] })
}

fn counter_event_created(handle: usize, flags: u32) {
    const TIMESTAMPS: u32 = 0x30;
    let kind = Pool { timed: flags & TIMESTAMPS != 0, counter_based: true };
    STATE.lock().events.insert(handle, Event { kind, ..Event::default() });
}

fn forget_event(event: usize) {
    let mut state = STATE.lock();
    state.release_event(event);
    state.events.remove(&event);
}

fn destroy_pool(pool: usize) {
    let events: Vec<_> = STATE
        .lock()
        .events
        .iter()
        .filter(|(_, event)| event.pool == pool)
        .map(|(&event, _)| event)
        .collect();
    events.into_iter().for_each(forget_event);
}

fn reset_event(event: usize) {
    let mut state = STATE.lock();
    state.release_event(event);
    state.events.entry(event).and_modify(|event| event.last = None);
}

fn destroy_list(list: usize) {
    let mut state = STATE.lock();
    state.clear_list(list);
    state.lists.remove(&list);
}

fn destroy_context(context: usize) {
    let mut state = STATE.lock();
    state.collect(true);
    state.abandon_context(context);
    state.lists.retain(|_, list| list.context != context);
    state.supplies.remove(&context).into_iter().for_each(|supply| supply.release());
}

fn region_bytes(region: Option<[u32; 6]>) -> u64 {
    region.map_or(0, |region| {
        region[3..].iter().fold(1, |bytes, &side| u64::saturating_mul(bytes, side.max(1).into()))
    })
}

/// Each row is a function, then what to do before and after it with the call `c`.
macro_rules! hooks {
    ($c:ident: $($name:literal => $before:expr, $after:expr;)*) => {
        &[$({
            extern "C" fn before(parameters: usize, _: u32, _: usize, _: usize) {
                run($name, parameters, None, |#[allow(unused_variables)] $c| _ = $before);
            }
            extern "C" fn after(parameters: usize, result: u32, _: usize, _: usize) {
                run($name, parameters, Some(result), |#[allow(unused_variables)] $c| _ = $after);
            }
            ($name, [before as *const (), after as *const ()])
        },)*]
    };
}

pub const HOOKS: &[(&str, [*const (); 2])] = hooks! { c:
    "zeCommandListAppendLaunchKernel" => c.plan(3), c.launched(c.behind(2), None);
    "zeCommandListAppendLaunchCooperativeKernel" => c.plan(3), c.launched(c.behind(2), None);
    "zeCommandListAppendLaunchKernelIndirect" => c.plan(3), c.launched(None, None);
    "zeCommandListAppendLaunchMultipleKernelsIndirect" => c.plan(5), c.launched_several();
    "zeCommandListAppendLaunchKernelWithParameters" => c.plan(4), c.launched(c.behind(2), None);
    "zeCommandListAppendLaunchKernelWithArguments" => c.plan(6), c.launched(Some(c.get(2)), Some(c.get(3)));
    "zeCommandListAppendGraphExt" => c.plan(3), c.appended(|_| (Site::new(Kind::Kernel, "graph", ""), 0));
    "zeCommandListAppendMemoryCopy" => c.plan(4), c.copied(2, |c| c.get(3));
    "zeCommandListAppendMemoryCopyWithParameters" => c.plan(5), c.copied(2, |c| c.get(3));
    "zeCommandListAppendMemoryCopyFromContext" => c.plan(5), c.copied(3, |c| c.get(4));
    "zeCommandListAppendMemoryCopyRegion" => c.plan(9), c.copied(5, |c| region_bytes(c.behind(2)));
    "zeCommandListAppendMemoryFill" => c.plan(5), c.filled();
    "zeCommandListAppendMemoryFillWithParameters" => c.plan(6), c.filled();
    "zeCommandListAppendImageCopy" => c.plan(3), c.copied_image("device to device");
    "zeCommandListAppendImageCopyRegion" => c.plan(5), c.copied_image("device to device");
    "zeCommandListAppendImageCopyToMemory" => c.plan(4), c.copied_image("image to memory");
    "zeCommandListAppendImageCopyToMemoryExt" => c.plan(6), c.copied_image("image to memory");
    "zeCommandListAppendImageCopyFromMemory" => c.plan(4), c.copied_image("memory to image");
    "zeCommandListAppendImageCopyFromMemoryExt" => c.plan(6), c.copied_image("memory to image");
    "zeCommandListAppendEventReset" => STATE.lock().before_wipe(c.get(0), c.get(1)), ();
    "zeCommandListAppendSignalEvent" => STATE.lock().before_wipe(c.get(0), c.get(1)), ();
    "zeCommandListAppendBarrier" => STATE.lock().before_wipe(c.get(0), c.get(1)), ();
    "zeCommandListBeginGraphCaptureExt" => std::mem::replace(&mut STATE.lock().captures, true), ();
    "zeCommandListBeginCaptureIntoGraphExt" => std::mem::replace(&mut STATE.lock().captures, true), ();

    "zeCommandQueueExecuteCommandLists" => c.execute(), c.report(0);
    "zeCommandListImmediateAppendCommandListsExp" => c.execute(), c.report(0);
    "zeCommandListImmediateAppendCommandListsWithParameters" => c.execute(), c.report(0);
    "zeCommandQueueSynchronize" => (), c.waited(true);
    "zeCommandListHostSynchronize" => (), c.waited(true);
    "zeEventHostSynchronize" => (), c.waited(true);
    "zeFenceHostSynchronize" => (), c.waited(true);
    "zeDeviceSynchronize" => (), (c.report(0), c.waited(false));
    "zeEventQueryStatus" => (), c.waited(false);
    "zeFenceQueryStatus" => (), c.waited(false);

    "zeCommandListCreate" => (), c.list_created(false);
    "zeCommandListCreateImmediate" => (), c.list_created(true);
    "zeCommandListReset" => STATE.lock().clear_list(c.get(0)), ();
    "zeCommandListDestroy" => destroy_list(c.get(0)), ();
    "zeCommandQueueDestroy" => STATE.lock().queues.remove(&c.get(0)), ();
    "zeContextDestroy" => destroy_context(c.get(0)), ();
    "zeEventPoolCreate" => c.before_pool(), c.pool_created();
    "zeEventPoolDestroy" => destroy_pool(c.get(0)), STATE.lock().pools.remove(&c.get(0));
    "zeEventCreate" => (), c.event_created();
    "zeEventCounterBasedCreate" => (),
        c.created(3).map(|event| counter_event_created(event, c.behind(2).map_or(0, |d: Descriptor<1>| d.fields[0])));
    "zeDriverGetExtensionFunctionAddress" => (), c.extension_found();
    "zeEventHostReset" => reset_event(c.get(0)), ();
    "zeEventDestroy" => forget_event(c.get(0)), ();
    "zeKernelCreate" => (), c.kernel_created();
    "zeKernelDestroy" => STATE.lock().kernels.remove(&c.get(0)), ();
    "zeKernelSetGroupSize" => (),
        STATE.lock().kernels.get_mut(&c.get(0)).map(|kernel| kernel.group_size = [1, 2, 3].map(|axis| c.get::<u32>(axis).into()));

    "zeModuleCreate" => (), c.report(0);
    "zeMemAllocHost" => (), c.report(c.get(2));
    "zeMemAllocDevice" => (), c.report(c.get(2));
    "zeMemAllocShared" => (), c.report(c.get(3));
};
