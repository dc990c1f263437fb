//! State that must not cross a fork, and the guard that keeps our faults to ourselves.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::sys;

static FORKS: AtomicU64 = AtomicU64::new(0);

extern "C" fn after_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// Runs our bookkeeping so that neither a panic nor a change to `errno` reaches the program.
#[inline]
pub fn quietly<T>(work: impl FnOnce() -> T) -> Option<T> {
    static PREPARED: AtomicBool = AtomicBool::new(false);
    if !PREPARED.load(Relaxed) && !PREPARED.swap(true, Relaxed) {
        panic::set_hook(Box::new(|_| {}));
        sys::pthread_atfork(None, None, Some(after_fork));
    }
    let errno = sys::__errno_location();
    // SAFETY: libc gives each thread a valid errno.
    let saved = unsafe { *errno };
    let result = panic::catch_unwind(AssertUnwindSafe(work)).ok();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}

/// A mutex that starts afresh in a forked child, where another thread may have held it.
pub struct PerProcess<T>(AtomicPtr<(u64, Mutex<T>)>);

impl<T: Default + Send> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        loop {
            let (current, forks) = (self.0.load(Acquire), FORKS.load(Relaxed));
            // SAFETY: the pointer is null or a box that is never freed.
            match unsafe { current.as_ref() } {
                Some((born, state)) if *born == forks => {
                    return state.lock().unwrap_or_else(PoisonError::into_inner);
                }
                _ => {
                    let fresh = Box::into_raw(Box::new((forks, Mutex::default())));
                    let _ = self.0.compare_exchange(current, fresh, AcqRel, Acquire);
                }
            }
        }
    }
}

pub fn thread_id() -> u32 {
    thread_local! {
        static CACHED: Cell<(u64, u32)> = const { Cell::new((u64::MAX, 0)) };
    }
    let forks = FORKS.load(Relaxed);
    if CACHED.get().0 != forks {
        CACHED.set((forks, sys::gettid() as u32));
    }
    CACHED.get().1
}

/// Text that lives for ever, so that it can be compared by address. It ends at the first NUL.
pub fn intern(bytes: &[u8]) -> &'static str {
    static NAMES: PerProcess<HashSet<&'static str>> = PerProcess::new();
    let text = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes));
    let mut names = NAMES.lock();
    names.get(&*text).copied().unwrap_or_else(|| {
        let name: &str = text.into_owned().leak();
        names.insert(name);
        name
    })
}

/// Hashes handles and addresses, which nobody chooses to collide, in a few cycles.
#[derive(Default)]
pub struct WordHasher(u64);

impl Hasher for WordHasher {
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }

    fn write(&mut self, bytes: &[u8]) {
        for word in bytes.as_chunks().0 {
            self.0 = (self.0.rotate_left(5) ^ u64::from_ne_bytes(*word))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

/// A map whose keys are made of whole machine words.
pub type WordMap<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;
