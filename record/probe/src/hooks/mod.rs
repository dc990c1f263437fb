//! The code that runs inside the profiled program.
//!
//! Handles and pointers are passed around as `usize`. On 64-bit Linux every integer or pointer
//! argument takes one register or stack slot, so a hook can forward them without knowing their
//! types. A 32-bit argument has garbage in its upper half, and must be cut down before use.

mod channel;
mod frames;
mod itt;
#[cfg(target_arch = "x86_64")]
mod level_zero;
mod opencl;
mod process;
mod ring;
mod sys;
mod vulkan;
