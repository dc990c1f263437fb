//! The little of libc that the probe needs, and raw access to the program's memory.

use std::ffi::{CStr, c_char, c_int, c_void};

#[repr(C)]
#[derive(Default)]
pub struct DlInfo {
    pub file_name: usize,
    rest: [usize; 3],
}

unsafe extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [i64; 2]) -> c_int;
    pub safe fn gettid() -> c_int;
    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub safe fn pthread_atfork(
        prepare: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
    pub fn dlsym(library: usize, name: *const c_char) -> usize;
    pub fn dladdr(address: usize, info: *mut DlInfo) -> c_int;
    pub fn getrlimit(resource: c_int, limits: *mut [u64; 2]) -> c_int;
    pub fn memfd_create(name: *const c_char, flags: u32) -> c_int;
    pub fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
    pub fn mmap(
        address: usize,
        length: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut u8;
    pub fn munmap(address: *mut u8, length: usize) -> c_int;
    pub safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub fn connect(fd: c_int, address: *const c_void, length: u32) -> c_int;
    pub fn sendmsg(fd: c_int, message: *const c_void, flags: c_int) -> isize;
}

pub const RTLD_NEXT: usize = usize::MAX;
pub const RTLD_LAZY: usize = 1;
pub const RTLD_NOLOAD: usize = 4;

/// The host clock of traces.
#[inline]
pub fn now() -> u64 {
    const CLOCK_BOOTTIME: c_int = 7;
    let mut time = [0; 2];
    // SAFETY: `time` has the layout of a timespec.
    unsafe { clock_gettime(CLOCK_BOOTTIME, &mut time) };
    (time[0] * 1_000_000_000 + time[1]) as u64
}

/// A symbol's address, or 0.
pub fn symbol(library: usize, name: &CStr) -> usize {
    // SAFETY: callers pass a handle from `open_library` or a pseudo-handle.
    unsafe { dlsym(library, name.as_ptr()) }
}

/// libc's `dlopen`, past the wrapper that this library exports.
pub fn open_library(name: &CStr, flags: usize) -> usize {
    // SAFETY: libc has dlopen, and these are its arguments.
    unsafe { call!(symbol(RTLD_NEXT, c"dlopen") => usize; name.as_ptr() as usize, flags) }
}

/// Calls a C function at an address, with arguments of one machine word each.
macro_rules! call {
    ($function:expr => $result:ty; $($argument:expr),*) => {
        std::mem::transmute::<usize, extern "C" fn($($crate::hooks::sys::call!(@word $argument)),*) -> $result>($function)($($argument),*)
    };
    (@word $argument:expr) => { usize };
}
pub(crate) use call;

/// The address of a place that a C function will fill in.
pub fn out<T: ?Sized>(place: &mut T) -> usize {
    std::ptr::from_mut(place).cast::<u8>().expose_provenance()
}

/// The value `offset` bytes into a C structure.
///
/// # Safety
/// The memory must be readable.
pub unsafe fn peek<T>(address: usize, offset: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe { std::ptr::with_exposed_provenance::<T>(address + offset).read_unaligned() }
}

/// Stores a value `offset` bytes into a C structure.
///
/// # Safety
/// The memory must be writable.
pub unsafe fn poke<T>(address: usize, offset: usize, value: T) {
    // SAFETY: the caller vouches for the address.
    unsafe { std::ptr::with_exposed_provenance_mut::<T>(address + offset).write_unaligned(value) }
}

/// The bytes of a C string; none for a null pointer.
///
/// # Safety
/// The string must be terminated, and outlive the result.
pub unsafe fn c_text<'a>(address: usize) -> &'a [u8] {
    match address {
        0 => &[],
        // SAFETY: the caller vouches for the string.
        _ => unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(address)).to_bytes() },
    }
}
