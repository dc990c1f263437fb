//! Extension functions, which programs call directly instead of through the dispatch table.
//! DPC++ does its unified-memory copies, fills and allocations this way.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::enqueue::{enqueue, transfer};
use super::{Hook, SUCCESS, below, queues};
use crate::hooks::channel::call_ended;
use crate::hooks::process::quietly;
use crate::hooks::sys::{c_text, call, now};

const GET_ADDRESS: usize = 107;
pub const HOOKS: &[Hook] = &[(GET_ADDRESS, get_address as _)];

const NAMES: [&str; 7] = [
    "clEnqueueMemcpyINTEL",
    "clEnqueueMemFillINTEL",
    "clEnqueueMemsetINTEL",
    "clHostMemAllocINTEL",
    "clDeviceMemAllocINTEL",
    "clSharedMemAllocINTEL",
    "clCreateCommandQueueWithPropertiesKHR",
];

/// Each runtime has its own version of a function, and so needs its own copy of the hook.
const RUNTIMES: usize = 4;
static REAL: [[AtomicUsize; RUNTIMES]; NAMES.len()] =
    [const { [const { AtomicUsize::new(0) }; RUNTIMES] }; NAMES.len()];

/// Stands for `NAMES[N]` of runtime `R`. Arguments past a function's last are never used.
#[allow(clippy::too_many_arguments, reason = "the longest of these functions has eight")]
unsafe extern "C" fn hook<const N: usize, const R: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> usize {
    let real = REAL[N][R].load(Relaxed);
    // SAFETY: this forwards the program's arguments to the function that it asked for.
    let forward = |c, g, h| unsafe { call!(real => usize; a, b, c, d, e, f, g, h) };
    let succeeded = |status: &usize| *status as i32 == SUCCESS;
    match N {
        0 => enqueue(
            NAMES[N],
            [a, h],
            |event| forward(c, g, event),
            succeeded,
            || transfer("copy", "", e, b),
        ),
        1 => enqueue(
            NAMES[N],
            [a, h],
            |event| forward(c, g, event),
            succeeded,
            || transfer("fill", "", e, 0),
        ),
        2 => enqueue(
            NAMES[N],
            [a, g],
            |event| forward(c, event, h),
            succeeded,
            || transfer("fill", "", d, 0),
        ),
        3..=5 => {
            let (start_ns, pointer) = (now(), forward(c, g, h));
            quietly(|| call_ended(NAMES[N], start_ns, if N == 3 { c } else { d } as u64));
            pointer
        }
        // SAFETY: the third argument is the program's property list.
        _ => unsafe { queues::create_from_list(c, |list| forward(list, g, h)) },
    }
}

const fn copies<const N: usize>() -> [*const (); RUNTIMES] {
    [hook::<N, 0> as _, hook::<N, 1> as _, hook::<N, 2> as _, hook::<N, 3> as _]
}

unsafe extern "C" fn get_address(platform: usize, name: usize) -> usize {
    let hooks = [
        copies::<0>(),
        copies::<1>(),
        copies::<2>(),
        copies::<3>(),
        copies::<4>(),
        copies::<5>(),
        copies::<6>(),
    ];
    let real = below!(GET_ADDRESS => usize; platform, name);
    // SAFETY: the program passes a C string.
    let wanted = unsafe { c_text(name) };
    let ours =
        NAMES.iter().position(|name| name.as_bytes() == wanted).filter(|_| real != 0).and_then(
            |function| {
                let claim = |place: &AtomicUsize| {
                    place
                        .compare_exchange(0, real, Relaxed, Relaxed)
                        .err()
                        .is_none_or(|held| held == real)
                };
                Some(hooks[function][REAL[function].iter().position(claim)?] as usize)
            },
        );
    ours.unwrap_or(real)
}
