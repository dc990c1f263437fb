//! The probe's end of the shared ring.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::sys::{self, out};
use crate::wire::{SOCKET_VARIABLE, ring};

const CAPACITY: usize = ring::MAX_CAPACITY / 2;

pub struct Ring {
    base: *mut u8,
    capacity: usize,
    head: u64,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Ring {}

fn owned(fd: i32) -> Option<OwnedFd> {
    // SAFETY: callers pass a descriptor that they have just made.
    (fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Connects without ever blocking. It fails if the recorder is gone.
fn connect() -> Option<OwnedFd> {
    const AF_UNIX: u16 = 1;
    const STREAM_NONBLOCK_CLOEXEC: i32 = 1 | 0o4000 | 0o2000000;
    let path = std::env::var_os(SOCKET_VARIABLE)?;
    let mut address =
        (AF_UNIX.to_ne_bytes().iter().chain(path.as_bytes()).copied()).collect::<Vec<u8>>();
    address.push(0);
    let socket = owned(sys::socket(AF_UNIX.into(), STREAM_NONBLOCK_CLOEXEC, 0))?;
    // SAFETY: `address` is a sockaddr_un of the length given.
    let status =
        unsafe { sys::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) };
    (status == 0).then_some(socket)
}

fn send_descriptor(socket: &OwnedFd, fd: i32) -> bool {
    const DONTWAIT_NOSIGNAL: i32 = 0x40 | 0x4000;
    #[repr(C)]
    struct Rights(usize, [i32; 4]);
    let mut byte = 0u8;
    let mut vector = [out(&mut byte), 1];
    // Its length without padding, then SOL_SOCKET and SCM_RIGHTS.
    let mut rights = Rights(20, [1, 1, fd, 0]);
    let header = [0, 0, out(&mut vector), 1, out(&mut rights), size_of::<Rights>(), 0];
    // SAFETY: `header` has the layout of a msghdr, and what it points to is alive.
    unsafe { sys::sendmsg(socket.as_raw_fd(), header.as_ptr().cast(), DONTWAIT_NOSIGNAL) == 1 }
}

impl Ring {
    /// Makes a ring and hands it to the recorder. No descriptor stays open.
    pub fn open() -> Option<Self> {
        const RLIMIT_FSIZE: i32 = 1;
        const CLOEXEC_SEALABLE: u32 = 3;
        const F_ADD_SEALS: i32 = 1033;
        const SEAL_SIZE: i32 = 7;
        let socket = connect()?;
        let mut limits = [0; 2];
        // SAFETY: `limits` has the layout of an rlimit.
        unsafe { sys::getrlimit(RLIMIT_FSIZE, &mut limits) };
        // Growing even a memory file past that limit would kill the program with SIGXFSZ.
        let length = limits[0].min((ring::DATA + CAPACITY) as u64) as usize;
        let capacity = length.checked_sub(ring::DATA).filter(|&capacity| capacity > 0)?;
        // SAFETY: the name is a C string.
        let memory = File::from(owned(unsafe {
            sys::memfd_create(c"gputrace".as_ptr(), CLOEXEC_SEALABLE)
        })?);
        memory.set_len(length as u64).ok()?;
        // SAFETY: this seals our own file, and maps it shared and writable at a new address.
        let base = unsafe {
            sys::fcntl(memory.as_raw_fd(), F_ADD_SEALS, SEAL_SIZE);
            sys::mmap(0, length, 3, 1, memory.as_raw_fd(), 0)
        };
        if base.addr() == usize::MAX {
            return None;
        }
        if !send_descriptor(&socket, memory.as_raw_fd()) {
            // SAFETY: nothing refers to the mapping.
            unsafe { sys::munmap(base, length) };
            return None;
        }
        Some(Self { base, capacity, head: 0 })
    }

    pub fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets in `wire::ring` are aligned and inside the mapping, which is never unmapped.
        unsafe { AtomicU64::from_ptr(self.base.add(offset).cast()) }
    }

    /// Writes all of `bytes`, or nothing if the recorder has fallen behind.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        let used = self.head.wrapping_sub(self.counter(ring::TAIL).load(Acquire));
        if used.saturating_add(bytes.len() as u64) > self.capacity as u64 {
            return false;
        }
        let at = (self.head % self.capacity as u64) as usize;
        let (first, wrapped) = bytes.split_at(bytes.len().min(self.capacity - at));
        // SAFETY: both parts lie inside the data area, in space that the recorder has consumed.
        unsafe {
            self.base.add(ring::DATA + at).copy_from_nonoverlapping(first.as_ptr(), first.len());
            self.base.add(ring::DATA).copy_from_nonoverlapping(wrapped.as_ptr(), wrapped.len());
        }
        self.head += bytes.len() as u64;
        self.counter(ring::HEAD).store(self.head, Release);
        true
    }
}
