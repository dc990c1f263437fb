//! The calls that enqueue kernels and transfers.

use super::{Hook, SUCCESS, below, info, slot, tracker};
use crate::hooks::channel::Site;
use crate::hooks::process::quietly;
use crate::hooks::sys::{now, out, peek};
use crate::wire::{Kind, Work};

/// What a successful call enqueued.
pub struct Command {
    site: Site,
    bytes: u64,
    blocking: bool,
}

pub fn transfer(
    name: &'static str,
    direction: &'static str,
    bytes: usize,
    blocking: usize,
) -> Command {
    Command {
        site: Site::new(Kind::Transfer, name, direction),
        bytes: bytes as u64,
        blocking: blocking as u32 != 0,
    }
}

/// Reads the sizes that the runtime has just accepted.
fn sizes(list: usize, dimensions: usize) -> [u64; 3] {
    std::array::from_fn(|axis| match list {
        0 => 0,
        // SAFETY: the call succeeded, so the list has this many sizes.
        _ if axis < dimensions => unsafe { peek(list, 8 * axis) },
        _ => 1,
    })
}

fn kernel(kernel: usize, global_size: [u64; 3], local_size: [u64; 3]) -> Command {
    let site = Site {
        global_size,
        local_size,
        ..Site::new(Kind::Kernel, tracker::kernel_name(kernel), "")
    };
    Command { site, bytes: 0, blocking: false }
}

fn volume(region: usize) -> usize {
    sizes(region, 3).into_iter().fold(1, u64::saturating_mul) as usize
}

fn pixels(image: usize, region: usize) -> usize {
    volume(region).saturating_mul(info(slot::GET_IMAGE_INFO, image, 0x1111).unwrap_or(0))
}

/// Makes the call with an event, the program's or else our own, and tracks that event.
#[inline]
pub fn enqueue<R>(
    name: &'static str,
    [queue, event_out]: [usize; 2],
    call: impl FnOnce(usize) -> R,
    succeeded: impl FnOnce(&R) -> bool,
    describe: impl FnOnce() -> Command,
) -> R {
    let mut own = 0usize;
    let place = if event_out == 0 { out(&mut own) } else { event_out };
    let (call_start, result, call_end) = (now(), call(place), now());
    if succeeded(&result) {
        quietly(|| {
            // SAFETY: the runtime has just stored the event there.
            let event: usize = unsafe { peek(place, 0) };
            if event != 0 && (event_out == 0 || below!(slot::RETAIN_EVENT => i32; event) == SUCCESS)
            {
                let Command { site, bytes, blocking } = describe();
                tracker::track(
                    queue,
                    event,
                    Site { call: name, ..site },
                    Work { call_start, call_end, bytes, ..Work::default() },
                );
                if blocking {
                    tracker::collect();
                }
            }
        });
    }
    result
}

/// Each row is a slot, a name, the arguments between the queue and the wait list, and a description.
macro_rules! hooks {
    (
        $($slot:literal $name:literal ($($argument:ident),*) => $describe:expr;)*
        @mapping $($map_slot:literal $map_name:literal ($($map_argument:ident),*) => $map_describe:expr;)*
    ) => {
        &[$({
            extern "C" fn hook(queue: usize, $($argument: usize,)* waits: usize, wait_list: usize, event: usize) -> i32 {
                let call = |event| below!($slot => i32; queue, $($argument,)* waits, wait_list, event);
                enqueue($name, [queue, event], call, |&status| status == SUCCESS, || $describe)
            }
            ($slot, hook as *const ())
        },)* $({
            extern "C" fn hook(queue: usize, $($map_argument: usize,)* waits: usize, wait_list: usize, event: usize, error: usize) -> usize {
                let call = |event| below!($map_slot => usize; queue, $($map_argument,)* waits, wait_list, event, error);
                enqueue($map_name, [queue, event], call, |&pointer| pointer != 0, || $map_describe)
            }
            ($map_slot, hook as *const ())
        },)*]
    };
}

const UP: &str = "host to device";
const DOWN: &str = "device to host";
const WITHIN: &str = "device to device";

pub const HOOKS: &[Hook] = hooks! {
    59 "clEnqueueNDRangeKernel" (handle, dimensions, offset, global, local) =>
        kernel(handle, sizes(global, dimensions as u32 as usize), sizes(local, dimensions as u32 as usize));
    60 "clEnqueueTask" (handle) => kernel(handle, [1; 3], [1; 3]);
    48 "clEnqueueReadBuffer" (buffer, blocking, offset, size, host) => transfer("read", DOWN, size, blocking);
    49 "clEnqueueWriteBuffer" (buffer, blocking, offset, size, host) => transfer("write", UP, size, blocking);
    50 "clEnqueueCopyBuffer" (from, to, from_offset, to_offset, size) => transfer("copy", WITHIN, size, 0);
    102 "clEnqueueFillBuffer" (buffer, pattern, pattern_size, offset, size) => transfer("fill", "device", size, 0);
    86 "clEnqueueReadBufferRect" (buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host) =>
        transfer("read", DOWN, volume(region), blocking);
    87 "clEnqueueWriteBufferRect" (buffer, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host) =>
        transfer("write", UP, volume(region), blocking);
    88 "clEnqueueCopyBufferRect" (from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice) =>
        transfer("copy", WITHIN, volume(region), 0);
    51 "clEnqueueReadImage" (image, blocking, origin, region, row, slice, host) =>
        transfer("read image", DOWN, pixels(image, region), blocking);
    52 "clEnqueueWriteImage" (image, blocking, origin, region, row, slice, host) =>
        transfer("write image", UP, pixels(image, region), blocking);
    53 "clEnqueueCopyImage" (image, to, from_origin, to_origin, region) =>
        transfer("copy image", WITHIN, pixels(image, region), 0);
    54 "clEnqueueCopyImageToBuffer" (image, to, origin, region, offset) =>
        transfer("copy image", WITHIN, pixels(image, region), 0);
    55 "clEnqueueCopyBufferToImage" (from, image, offset, origin, region) =>
        transfer("copy image", WITHIN, pixels(image, region), 0);
    103 "clEnqueueFillImage" (image, colour, origin, region) => transfer("fill image", "device", pixels(image, region), 0);
    58 "clEnqueueUnmapMemObject" (object, host) => transfer("unmap", "", 0, 0);
    104 "clEnqueueMigrateMemObjects" (count, objects, flags) => transfer("migrate", "", 0, 0);
    129 "clEnqueueSVMMemcpy" (blocking, to, from, size) => transfer("copy", "", size, blocking);
    130 "clEnqueueSVMMemFill" (to, pattern, pattern_size, size) => transfer("fill", "", size, 0);
    131 "clEnqueueSVMMap" (blocking, flags, pointer, size) => transfer("map", "", size, blocking);
    132 "clEnqueueSVMUnmap" (pointer) => transfer("unmap", "", 0, 0);
    139 "clEnqueueSVMMigrateMem" (count, pointers, lengths, flags) => transfer("migrate", "", 0, 0);
    @mapping
    56 "clEnqueueMapBuffer" (buffer, blocking, flags, offset, size) => transfer("map", "", size, blocking);
    57 "clEnqueueMapImage" (image, blocking, flags, origin, region, row, slice) =>
        transfer("map image", "", pixels(image, region), blocking);
};
