//! A Vulkan layer that marks submits and presents.

use std::ffi::CStr;
use std::sync::{PoisonError, RwLock};

use super::process::quietly;
use super::sys::{c_text, call, now, peek, poke};
use super::{channel, frames};

const INITIALIZATION_FAILED: i32 = -3;
const SOURCE: &str = "Vulkan";
const HOOKED: [&CStr; 4] =
    [c"vkQueuePresentKHR", c"vkQueueSubmit", c"vkQueueSubmit2", c"vkQueueSubmit2KHR"];

/// The layer below, for one instance or device.
#[derive(Clone, Copy, Default)]
struct Next {
    key: usize,
    handle: usize,
    get_proc_addr: usize,
    hooked: [usize; HOOKED.len()],
}

static CHAINS: RwLock<Vec<Next>> = RwLock::new(Vec::new());

/// Objects that share a dispatch table start with the same pointer.
unsafe fn next(handle: usize) -> Option<Next> {
    // SAFETY: the loader passes null or a dispatchable handle.
    let key: usize = (handle != 0).then(|| unsafe { peek(handle, 0) })?;
    CHAINS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
        .find(|next| next.key == key)
        .copied()
}

fn remember(next: Next) {
    let mut chains = CHAINS.write().unwrap_or_else(PoisonError::into_inner);
    chains.retain(|old| old.key != next.key);
    chains.push(next);
}

/// Takes our link out of the loader's chain, and gives its two look-up functions.
unsafe fn take_link(mut structure: usize, structure_type: u32) -> Option<[usize; 2]> {
    const LAYER_LINK_INFO: u32 = 0;
    // SAFETY: Vulkan structures start with their type and the next one. The loader's go on with
    // a function code and the link, which holds the next link and the functions.
    unsafe {
        while peek::<u32>(structure, 0) != structure_type
            || peek::<u32>(structure, 16) != LAYER_LINK_INFO
        {
            structure = Some(peek(structure, 8)).filter(|&next: &usize| next != 0)?;
        }
        let link = peek(structure, 24);
        poke::<usize>(structure, 24, peek(link, 0));
        Some(peek(link, 8))
    }
}

unsafe extern "C" fn create_instance(info: usize, allocator: usize, instance: usize) -> i32 {
    // SAFETY: this follows the loader's protocol for layers, with the caller's own arguments.
    unsafe {
        let Some([get_proc_addr, _]) = take_link(info, 47) else { return INITIALIZATION_FAILED };
        let create = call!(get_proc_addr => usize; 0, c"vkCreateInstance".as_ptr() as usize);
        let result = call!(create => i32; info, allocator, instance);
        if result == 0 {
            let handle = peek(instance, 0);
            remember(Next { key: peek(handle, 0), handle, get_proc_addr, ..Next::default() });
        }
        result
    }
}

unsafe extern "C" fn create_device(
    physical: usize,
    info: usize,
    allocator: usize,
    device: usize,
) -> i32 {
    // SAFETY: as in `create_instance`.
    unsafe {
        let Some([of_instance, get_proc_addr]) = take_link(info, 48) else {
            return INITIALIZATION_FAILED;
        };
        let instance = next(physical).map_or(0, |next| next.handle);
        let create = call!(of_instance => usize; instance, c"vkCreateDevice".as_ptr() as usize);
        let result = call!(create => i32; physical, info, allocator, device);
        if result == 0 {
            let handle = peek(device, 0);
            let hooked =
                HOOKED.map(|name| call!(get_proc_addr => usize; handle, name.as_ptr() as usize));
            remember(Next { key: peek(handle, 0), handle, get_proc_addr, hooked });
        }
        result
    }
}

/// Stands for `HOOKED[N]`. A present takes two arguments and ignores the other registers.
unsafe extern "C" fn queue_call<const N: usize>(queue: usize, a: usize, b: usize, c: usize) -> i32 {
    // SAFETY: the queue is a dispatchable handle.
    let Some(next) = (unsafe { next(queue) }) else { return INITIALIZATION_FAILED };
    quietly(|| frames::begin(SOURCE));
    let start_ns = now();
    // SAFETY: we only hand out hooks for functions that the layer below has.
    let result = unsafe { call!(next.hooked[N] => i32; queue, a, b, c) };
    quietly(|| {
        channel::call_ended(HOOKED[N].to_str().unwrap_or_default(), start_ns, 0);
        if N == 0 {
            frames::end(SOURCE, true);
        }
    });
    result
}

unsafe extern "C" fn device_proc_addr(handle: usize, name: usize) -> usize {
    let hooks: [*const (); 4] =
        [queue_call::<0> as _, queue_call::<1> as _, queue_call::<2> as _, queue_call::<3> as _];
    // SAFETY: the loader passes a handle and a C string.
    let (wanted, below) = unsafe {
        (
            c_text(name),
            next(handle).map_or(0, |next| call!(next.get_proc_addr => usize; handle, name)),
        )
    };
    match HOOKED.iter().position(|hooked| hooked.to_bytes() == wanted) {
        Some(index) if below != 0 => hooks[index] as usize,
        _ if wanted == b"vkGetDeviceProcAddr" => device_proc_addr as *const () as usize,
        _ => below,
    }
}

unsafe extern "C" fn instance_proc_addr(instance: usize, name: usize) -> usize {
    // SAFETY: the loader passes null or a handle, and a C string.
    unsafe {
        match c_text(name) {
            b"vkGetInstanceProcAddr" => instance_proc_addr as *const () as usize,
            b"vkCreateInstance" => create_instance as *const () as usize,
            b"vkCreateDevice" => create_device as *const () as usize,
            _ => device_proc_addr(instance, name),
        }
    }
}

#[cfg_attr(injected, unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion"))]
unsafe extern "C" fn negotiate(interface: usize) -> i32 {
    // SAFETY: after its type and next pointer, VkNegotiateLayerInterface has a version and three functions.
    unsafe {
        poke(interface, 16, peek::<u32>(interface, 16).min(2));
        poke(
            interface,
            24,
            [instance_proc_addr as *const (), device_proc_addr as *const (), std::ptr::null()],
        );
    }
    0
}
