//! The calls that wait, build, allocate or release.

use super::{Hook, below, tracker};
use crate::hooks::channel::call_ended;
use crate::hooks::process::quietly;
use crate::hooks::sys::now;

/// Each row is a slot, a name, the arguments, the bytes allocated and what to do afterwards.
macro_rules! timed {
    ($($slot:literal $name:literal ($($argument:ident),*) $(allocates $bytes:ident)? $(then $after:path)?;)*) => {
        [$({
            extern "C" fn hook($($argument: usize),*) -> usize {
                let (start_ns, result) = (now(), below!($slot => usize; $($argument),*));
                quietly(|| {
                    call_ended($name, start_ns, [0, $($bytes as u64)?].into_iter().sum());
                    $($after();)?
                });
                result
            }
            ($slot, hook as *const ())
        },)*
        (7, release::<7> as _), (11, release::<11> as _), (RELEASE_KERNEL, release::<RELEASE_KERNEL> as _)]
    };
}

const RELEASE_KERNEL: usize = 37;

/// Releases a context, queue or kernel. Finished events of ours must not keep the first two alive.
extern "C" fn release<const SLOT: usize>(object: usize) -> i32 {
    quietly(|| {
        if SLOT == RELEASE_KERNEL { tracker::forget_kernel(object) } else { tracker::collect() }
    });
    below!(SLOT => i32; object)
}

pub const HOOKS: &[Hook] = &timed! {
    41 "clWaitForEvents" (count, events) then tracker::collect;
    47 "clFinish" (queue) then tracker::collect;
    46 "clFlush" (queue);
    30 "clBuildProgram" (program, count, devices, options, notify, data);
    98 "clCompileProgram" (program, count, devices, options, header_count, headers, names, notify, data);
    99 "clLinkProgram" (context, count, devices, options, program_count, programs, notify, data, error);
    14 "clCreateBuffer" (context, flags, size, host, error) allocates size;
    146 "clCreateBufferWithProperties" (context, properties, flags, size, host, error) allocates size;
    96 "clCreateImage" (context, flags, format, description, host, error);
    126 "clSVMAlloc" (context, flags, size, alignment) allocates size;
};
