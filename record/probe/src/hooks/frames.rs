//! Frames, and the GLX and EGL swaps that end them.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::OnceLock;

use super::channel::{self, Site};
use super::process::{PerProcess, quietly};
use super::sys::{self, RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD, call, now};
use crate::wire::Kind;

#[derive(Default)]
struct Sequence {
    started_ns: Option<u64>,
    finished: u64,
}

static SEQUENCES: PerProcess<HashMap<&'static str, Sequence>> = PerProcess::new();

/// Starts a frame, unless one is under way.
pub fn begin(source: &'static str) {
    SEQUENCES.lock().entry(source).or_default().started_ns.get_or_insert_with(now);
}

/// Ends the frame that is under way. After a present, the next one starts at once.
pub fn end(source: &'static str, start_next: bool) {
    let (end_ns, mut sequences) = (now(), SEQUENCES.lock());
    let sequence = sequences.entry(source).or_default();
    if let Some(start_ns) =
        std::mem::replace(&mut sequence.started_ns, start_next.then_some(end_ns))
    {
        sequence.finished += 1;
        channel::lock().span(
            &Site::new(Kind::Frame, "frame", source),
            start_ns,
            end_ns,
            sequence.finished,
        );
    }
}

/// Calls the real swap function, which may be in a library that was opened privately.
fn swap(
    real: &OnceLock<usize>,
    name: &'static CStr,
    libraries: &[&CStr],
    source: &'static str,
    arguments: [usize; 2],
) -> u32 {
    let real = *real.get_or_init(|| {
        let loaded =
            libraries.iter().map(|library| sys::open_library(library, RTLD_LAZY | RTLD_NOLOAD));
        let scopes = std::iter::once(RTLD_NEXT).chain(loaded.filter(|&library| library != 0));
        scopes.map(|scope| sys::symbol(scope, name)).find(|&address| address != 0).unwrap_or(0)
    });
    if real == 0 {
        return 0;
    }
    let start_ns = now();
    // SAFETY: both swap functions take a display and a surface.
    let result = unsafe { call!(real => u32; arguments[0], arguments[1]) };
    quietly(|| {
        channel::call_ended(name.to_str().unwrap_or_default(), start_ns, 0);
        end(source, true);
    });
    result
}

#[cfg_attr(injected, unsafe(export_name = "glXSwapBuffers"))]
extern "C" fn glx_swap_buffers(display: usize, drawable: usize) {
    static REAL: OnceLock<usize> = OnceLock::new();
    swap(&REAL, c"glXSwapBuffers", &[c"libGLX.so.0", c"libGL.so.1"], "GLX", [display, drawable]);
}

#[cfg_attr(injected, unsafe(export_name = "eglSwapBuffers"))]
extern "C" fn egl_swap_buffers(display: usize, surface: usize) -> u32 {
    static REAL: OnceLock<usize> = OnceLock::new();
    swap(&REAL, c"eglSwapBuffers", &[c"libEGL.so.1"], "EGL", [display, surface])
}
