//! Compiles this crate a second time, as the shared library that `LIBRARY` embeds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src");
    let variable = |name| env::var(name).expect("cargo sets this for build scripts");
    let library = PathBuf::from(variable("OUT_DIR")).join("libgputrace_probe.so");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args([
            "src/lib.rs",
            "--crate-name=gputrace_probe",
            "--crate-type=cdylib",
            "--edition=2024",
        ])
        .args([
            "--cfg=injected",
            "-Copt-level=3",
            "-Clto=fat",
            "-Ccodegen-units=1",
            "-Cstrip=symbols",
        ])
        // Loaders unload their layers, but our exit handlers must stay callable.
        .arg("-Clink-arg=-Wl,-z,nodelete")
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(&library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    assert!(rustc.status().expect("rustc starts").success(), "the probe did not compile");
}
