//! The one place where files are mapped.
//!
//! Another program can truncate a mapped file, and reading a page that is gone raises SIGBUS.
//! On Unix a handler puts zeros in that page's place and sets a flag, which the reader turns
//! into an error. Windows does not let a mapped file shrink.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use memmap2::Mmap;

#[derive(Debug)]
pub(crate) enum Bytes {
    // The guard comes first so that it is dropped before the mapping.
    Mapped { guard: guard::Guard, map: Mmap },
    Owned(Vec<u8>),
}

impl Bytes {
    /// Maps a regular file, and reads anything else, such as a pipe, for as long as it may be a trace.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            let mut bytes = Vec::new();
            file.by_ref().take(crate::MAGIC.len() as u64).read_to_end(&mut bytes)?;
            if bytes == crate::MAGIC {
                file.read_to_end(&mut bytes)?;
            }
            return Ok(Self::Owned(bytes));
        }
        // SAFETY: the bytes can change under us, but they are only ever bounds-checked, checksummed
        // and decompressed into memory of our own. The guard deals with truncation.
        let map = unsafe { Mmap::map(&file)? };
        Ok(Self::Mapped { guard: guard::Guard::new(&map), map })
    }

    pub fn get(&self) -> &[u8] {
        match self {
            Self::Mapped { map, .. } => map,
            Self::Owned(bytes) => bytes,
        }
    }

    /// Lets go of pages that have been read, so that a long file does not stay resident.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Self::Mapped { map, .. } = self {
            // SAFETY: the mapping is read-only, so its pages come back from the file as they were.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }

    pub fn shrank(&self) -> bool {
        matches!(self, Self::Mapped { guard, .. } if guard.tripped())
    }
}

#[cfg(not(unix))]
mod guard {
    #[derive(Debug)]
    pub struct Guard;

    impl Guard {
        pub fn new(_: &[u8]) -> Self {
            Self
        }

        pub fn tripped(&self) -> bool {
            false
        }
    }
}

#[cfg(unix)]
mod guard {
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    use std::sync::{Once, OnceLock};

    /// A list that only grows, so that the handler can walk it without a lock.
    #[derive(Debug, Default)]
    struct Slot {
        taken: AtomicBool,
        start: AtomicUsize,
        end: AtomicUsize,
        tripped: AtomicBool,
        next: OnceLock<Box<Slot>>,
    }

    static FIRST: OnceLock<Box<Slot>> = OnceLock::new();
    static PREVIOUS: OnceLock<(libc::sigaction, usize)> = OnceLock::new();

    #[derive(Debug)]
    pub struct Guard(&'static Slot);

    impl Guard {
        pub fn new(mapped: &[u8]) -> Self {
            static INSTALL: Once = Once::new();
            INSTALL.call_once(install);
            let mut slot: &'static Slot = FIRST.get_or_init(Box::default);
            while slot.taken.swap(true, SeqCst) {
                slot = slot.next.get_or_init(Box::default);
            }
            slot.tripped.store(false, SeqCst);
            slot.start.store(mapped.as_ptr_range().start.addr(), SeqCst);
            slot.end.store(mapped.as_ptr_range().end.addr(), SeqCst);
            Self(slot)
        }

        pub fn tripped(&self) -> bool {
            self.0.tripped.load(SeqCst)
        }
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.end.store(0, SeqCst);
            self.0.taken.store(false, SeqCst);
        }
    }

    fn install() {
        // SAFETY: all-zero is a valid sigaction, and the handler makes only signal-safe calls.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGBUS, std::ptr::null(), &mut action);
            PREVIOUS.get_or_init(|| (action, libc::sysconf(libc::_SC_PAGESIZE) as usize));
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
        }
    }

    extern "C" fn on_bus_error(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let Some((previous, page_bytes)) = PREVIOUS.get() else { return };
        // SAFETY: the kernel passes a valid siginfo to an SA_SIGINFO handler.
        let address = unsafe { (*info).si_addr() };
        let mut slots = std::iter::successors(FIRST.get(), |slot| slot.next.get());
        let ours = slots.find(|slot| {
            (slot.start.load(SeqCst)..slot.end.load(SeqCst)).contains(&address.addr())
        });
        if let Some(slot) = ours {
            slot.tripped.store(true, SeqCst);
            let page = address.map_addr(|address| address & !(page_bytes - 1));
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
            // SAFETY: this replaces the rest of a read-only mapping of our own.
            let zeros = unsafe {
                libc::mmap(page, slot.end.load(SeqCst) - page.addr(), libc::PROT_READ, flags, -1, 0)
            };
            if zeros != libc::MAP_FAILED {
                return;
            }
        }
        // SAFETY: this puts the earlier handler back, and returning faults again into it.
        unsafe { libc::sigaction(libc::SIGBUS, previous, std::ptr::null_mut()) };
    }
}
