//! Times Level Zero work through the loader's tracing layer.
//!
//! SYCL reaches the loader by `dlopen` and function tables, so interposing `ze*` symbols would
//! miss it. Starting the driver ourselves would change programs that fork or set variables
//! first. So we watch `dlopen`, and register a tracer when the loader opens its tracing layer.

mod api;
mod appends;
mod callbacks;
mod claims;
mod state;
mod supply;

use std::ffi::CString;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::process::quietly;
use super::sys::{self, DlInfo, RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD, c_text, call, out};

const LAYER_NAME: &[u8] = b"libze_tracing_layer.so";

/// Ends with a jump, so that libc resolves `$ORIGIN` and RUNPATH against the real caller.
#[cfg_attr(injected, unsafe(export_name = "dlopen"))]
#[unsafe(naked)]
unsafe extern "C" fn dlopen_wrapper(_name: usize, _flags: i32) -> usize {
    std::arch::naked_asm!(
        "push rdi",
        "push rsi",
        "mov rsi, [rsp + 16]",
        "push rax",
        "call {before}",
        "pop rcx",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        before = sym before_dlopen,
    )
}

/// Returns the real `dlopen`.
unsafe extern "C" fn before_dlopen(name: usize, caller: usize) -> usize {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: dlopen takes null or a C string.
    let name = unsafe { c_text(name) };
    if name.rsplit(|&byte| byte == b'/').next().is_some_and(|file| file.starts_with(LAYER_NAME)) {
        quietly(|| attach(name, caller));
    }
    if REAL.load(Relaxed) == 0 {
        REAL.store(sys::symbol(RTLD_NEXT, c"dlopen"), Relaxed);
    }
    REAL.load(Relaxed)
}

fn attach(name: &[u8], caller: usize) -> Option<()> {
    let mut info = DlInfo::default();
    // SAFETY: dladdr fills `info`, whose file name lives as long as the calling library.
    let loader_path =
        unsafe { (sys::dladdr(caller, &mut info) != 0).then(|| c_text(info.file_name))? };
    let open = |path: &[u8], flags| {
        Some(sys::open_library(&CString::new(path).ok()?, flags)).filter(|&handle| handle != 0)
    };
    let loader = open(loader_path, RTLD_LAZY | RTLD_NOLOAD)?;
    if !super::channel::lock().is_connected() || !api::bind(loader) {
        return None;
    }
    // The layer must be the one that belongs to this loader, which lies beside it.
    let folder = &loader_path
        [..loader_path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
    let beside =
        if name.contains(&b'/') { None } else { open(&[folder, name].concat(), RTLD_LAZY) };
    register(beside.or_else(|| open(name, RTLD_LAZY))?)
}

fn register(layer: usize) -> Option<()> {
    const VERSION_1_0: usize = 1 << 16;
    let get_table = Some(sys::symbol(layer, c"zelGetTracerApiProcAddrTable"))
        .filter(|&address| address != 0)?;
    // Create, destroy, two unused setters and set-enabled, with room for later additions.
    let (mut table, mut tracer) = ([0usize; 32], 0usize);
    // Structure type, next structure, and user data, which may not be null.
    let mut description = [1, 0, layer];
    // SAFETY: these are the layer's exports, called as the loader calls them.
    unsafe {
        if call!(get_table => u32; VERSION_1_0, out(&mut table)) != 0
            || call!(table[0] => u32; out(&mut description), out(&mut tracer)) != 0
        {
            return None;
        }
        for (function, callbacks) in callbacks::HOOKS {
            let name = CString::new(format!("zelTracer{}RegisterCallback", &function[2..])).ok()?;
            // Older loaders lack the newer functions.
            let register = sys::symbol(layer, &name);
            for (after, &callback) in callbacks.iter().enumerate().filter(|_| register != 0) {
                call!(register => u32; tracer, after, callback as usize);
            }
        }
        call!(table[4] => u32; tracer, 1);
    }
    Some(())
}
