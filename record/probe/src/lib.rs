//! The library that is loaded into a profiled program.
//!
//! One file serves as OpenCL layer, Level Zero tracer, ITT collector and Vulkan layer. It does
//! nothing until the program uses one of them, never prints, and never waits for the recorder.
//! The recorder uses this crate for the compiled library and for the messages that it sends:
//!
//! ```
//! use gputrace_probe::wire::Message;
//!
//! let mut bytes = Vec::new();
//! Message::Pause { host_ns: 7 }.encode(&mut bytes);
//! assert_eq!(Message::decode(&bytes), Some((Message::Pause { host_ns: 7 }, bytes.len())));
//! ```

pub mod wire;

// Compiled here too so that lints see it, but only the injected build exports the hooks.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[cfg_attr(not(injected), allow(dead_code))]
mod hooks;

/// The shared library.
#[cfg(all(target_os = "linux", not(injected)))]
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libgputrace_probe.so"));
