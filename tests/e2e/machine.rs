//! A made-up machine with virtual GPUs, on which the shipped binary runs unchanged.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const GPUTRACE: &str = env!("CARGO_BIN_EXE_gputrace");
const TIMEOUT: Duration = Duration::from_secs(100);

/// Gives what an `Option` holds, or skips the test.
macro_rules! need {
    ($what:expr, $found:expr) => {
        match $found {
            Some(found) => found,
            None if std::env::var("CI").is_ok_and(|ci| ci == "true") => {
                panic!("this test needs {}", $what)
            }
            None => {
                // Written past the harness, which would hide it.
                let notice = format!("skipped: a test needs {}\n", $what);
                let _ = std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes());
                return;
            }
        }
    };
}

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> String {
    source(&format!("fixtures/{name}.gputrace")).display().to_string()
}

pub fn program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.exists())
}

/// A file among the reference data: IGT's output, real GPUs' output and Perfetto's tools.
pub fn reference(path: &str) -> Option<PathBuf> {
    Some(folder_in("GPUTRACE_TEST_REFERENCE")?.join(path))
}

pub fn python_with(module: &str) -> Option<PathBuf> {
    let python = folder_in("GPUTRACE_TEST_PYTHON").or_else(|| program("python3"))?;
    Command::new(&python)
        .args(["-c", &format!("import {module}")])
        .output()
        .ok()?
        .status
        .success()
        .then_some(python)
}

/// Runs a compiler once for each output. `None` if it fails.
pub fn build_with(name: &str, mut compiler: Command) -> Option<PathBuf> {
    static BUILT: Mutex<Option<HashSet<String>>> = Mutex::new(None);
    let (path, mut built) = (
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(name),
        BUILT.lock().unwrap_or_else(|held| held.into_inner()),
    );
    if !built.get_or_insert_default().contains(name) {
        let fresh = path.with_extension(std::process::id().to_string());
        let output = compiler.current_dir(source("tests")).arg("-o").arg(&fresh).output().ok()?;
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        fs::rename(fresh, &path).ok()?;
        built.get_or_insert_default().insert(name.into());
    }
    Some(path)
}

/// Compiles C files under `tests/`.
pub fn build(name: &str, arguments: &str) -> Option<PathBuf> {
    let mut compiler = Command::new("cc");
    compiler.args(["-std=gnu2x", "-O2"]).args(arguments.split(' ')).args(["-ldl", "-lpthread"]);
    build_with(name, compiler)
}

pub fn opencl_program(name: &str, folder: &str) -> Option<String> {
    Some(build(name, &format!("{folder}/{name}.c -lOpenCL"))?.display().to_string())
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    /// The text is on stdout or stderr, wherever lines are wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "no {text:?} in {}{}", self.out, self.err);
        self
    }

    pub fn mentions(&self, text: &str) -> bool {
        Vec::from_iter(self.out.split_whitespace().chain(self.err.split_whitespace()))
            .join(" ")
            .contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A process whose output goes to files, and which is killed if the test ends first.
pub struct Running(pub Child, TempDir);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let logs = TempDir::new().unwrap();
        let [out, err] =
            ["out", "err"].map(|name| fs::File::create(logs.path().join(name)).unwrap());
        Self(command.stdout(out).stderr(err).spawn().unwrap(), logs)
    }

    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.1.path().join(name)).unwrap()).into()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn finish(mut self) -> Ran {
        let status = wait_for("a process to end", || self.0.try_wait().unwrap());
        Ran { status: status.code().unwrap_or(-1), out: self.log("out"), err: self.log("err") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None if started.elapsed() > TIMEOUT => panic!("gave up waiting for {what}"),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

pub struct Machine {
    folder: TempDir,
    gpus: u32,
    variables: Vec<(String, String)>,
}

const PCI_IDS: [(&str, u16); 9] = [
    ("hsw", 0x0416),
    ("bdw", 0x1616),
    ("skl", 0x1912),
    ("icl", 0x8a52),
    ("tgl", 0x9a49),
    ("dg2", 0x56a0),
    ("mtl", 0x7d55),
    ("lnl", 0x64a0),
    ("ptl", 0xb080),
];

impl Machine {
    /// One with no GPU, whatever the real machine has.
    pub fn new() -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), gpus: 0, variables: Vec::new() };
        fs::set_permissions(machine.folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
        for (path, text) in [
            ("i915/perf_stream_paranoid", "0"),
            ("i915/oa_max_sample_rate", "100000"),
            ("xe/observation_paranoid", "0"),
        ] {
            machine.put(&format!("proc/sys/dev/{path}"), text);
        }
        machine
            .put("proc/self/uid_map", "0 0 4294967295")
            .put("proc/sys/kernel/osrelease", "6.14.0")
            .put("etc/sysctl.d/README", "");
        fs::File::create(machine.system("load")).unwrap().set_len(16 << 20).unwrap();
        fs::create_dir(machine.path("")).unwrap();
        let sources = ["calls", "configs", "i915", "xe", "stream", "reports"]
            .map(|name| format!("virtual_gpu/{name}.c"));
        fs::copy(
            build("virtual_gpu.so", &format!("-shared -fPIC {}", sources.join(" ")))
                .expect("a C compiler"),
            machine.system("gpu.so"),
        )
        .unwrap();
        machine
    }

    pub fn with(description: &str) -> Self {
        Self::new().and(description)
    }

    /// Adds a GPU: a model, then the virtual GPU's settings. The first is at 00:02.0, the next at 10:02.0.
    pub fn and(mut self, description: &str) -> Self {
        let own_id = description
            .split_once("pci_id=0x")
            .map(|(_, id)| u16::from_str_radix(&id[..4], 16).unwrap());
        let id = own_id
            .unwrap_or(PCI_IDS.iter().find(|(model, _)| description.starts_with(model)).unwrap().1);
        let xe = description.contains("xe=1") || ["lnl", "ptl"].contains(&&description[..3]);
        let (device, card, render) = (
            format!("sys/devices/0000:{:02x}:02.0", 16 * self.gpus),
            self.gpus + 1,
            128 + self.gpus,
        );
        self.put(
            &format!("dev/dri/renderD{render}"),
            &format!("{description} pci_id={id} xe={}", u8::from(xe)),
        );
        self.put(&format!("{device}/vendor"), "0x8086")
            .put(&format!("{device}/device"), &format!("{id:#x}"));
        self.put(&format!("{device}/tile0/gt0/freq0/rpn_freq"), "300")
            .put(&format!("{device}/tile0/gt0/freq0/rp0_freq"), "2000");
        symlink(if xe { "../xe" } else { "../i915" }, self.system(&format!("{device}/driver")))
            .unwrap();
        for (node, minor) in [(format!("card{card}"), card), (format!("renderD{render}"), render)] {
            self.put(&format!("sys/class/drm/{node}/gt_min_freq_mhz"), "300")
                .put(&format!("sys/class/drm/{node}/gt_max_freq_mhz"), "2000");
            self.put("sys/dev/char/README", "");
            symlink(self.system(&device), self.system(&format!("sys/class/drm/{node}/device")))
                .unwrap();
            symlink(
                self.system(&format!("sys/class/drm/{node}")),
                self.system(&format!("sys/dev/char/226:{minor}")),
            )
            .unwrap();
        }
        fs::create_dir(self.system(&format!("sys/class/drm/card{card}/metrics"))).unwrap();
        self.gpus += 1;
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// Gives the virtual GPU an OpenCL driver whose kernels follow a script.
    pub fn with_opencl(self, script: &str) -> Option<Self> {
        let driver = build("opencl_driver.so", "-shared -fPIC drivers/opencl.c")?;
        self.put("vendors/virtual.icd", driver.to_str().unwrap());
        let vendors = self.system("vendors");
        Some(self.env("OCL_ICD_VENDORS", vendors).env("VGPU_KERNELS", script))
    }

    pub fn with_pocl(self) -> Option<Self> {
        self.put("vendors/pocl.icd", &fs::read_to_string("/etc/OpenCL/vendors/pocl.icd").ok()?);
        let vendors = self.system("vendors");
        Some(
            self.env("OCL_ICD_VENDORS", vendors)
                .env("POCL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pocl")),
        )
    }

    /// A path in the made-up system tree.
    pub fn system(&self, path: &str) -> PathBuf {
        self.folder.path().join("root").join(path)
    }

    /// A path in the folder where commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("work").join(name)
    }

    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn put(&self, path: &str, text: &str) -> &Self {
        fs::create_dir_all(self.system(path).parent().unwrap()).unwrap();
        fs::write(self.system(path), text).unwrap();
        self
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Any program, on this machine. The GPU's clock and faults count from this call.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let clocks = gputrace_record::host_header(Vec::new()).clocks.unwrap();
        let mut command = Command::new(program);
        command.env_clear().envs(
            std::env::vars().filter(|(name, _)| {
                ["PATH", "HOME", "PERFETTO_TOOLS_CACHE"].contains(&name.as_str())
            }),
        );
        command
            .env("VGPU_ROOT", self.system(""))
            .env("LD_PRELOAD", self.system("gpu.so"))
            .env("VGPU_EPOCH_NS", clocks.monotonic.to_string());
        command
            .env("GPUTRACE_METRICS_DIR", self.system("metrics"))
            .envs(self.variables.iter().cloned());
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    /// A shell line, in which `gputrace` is the binary under test.
    pub fn shell(&self, line: &str) -> Command {
        let (mut command, folder) = (self.command("sh"), Path::new(GPUTRACE).parent().unwrap());
        command
            .args(["-c", line])
            .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        Running::start(&mut self.shell(line)).finish()
    }

    /// Starts gputrace with arguments that are quoted as for a shell.
    pub fn start(&self, arguments: &str) -> Running {
        // A signal that is ignored, as under nohup, would stay ignored in the recorder and its command.
        Running::start(&mut self.shell(&format!("exec env --default-signal gputrace {arguments}")))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.start(arguments).finish()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.run(arguments).exits(0)
    }

    #[track_caller]
    pub fn info(&self, file: &str) -> Value {
        self.ok(&format!("info {file} --format json")).json()
    }

    #[track_caller]
    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        self.ok(&format!("query {arguments} --format json")).json()["rows"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Waits until a trace that is being written has reports.
    pub fn wait_for_reports(&self, name: &str) {
        wait_for("reports", || {
            gputrace_trace::Trace::open(self.path(name)).ok()?.report_entries(0).next().map(drop)
        });
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        (number(value) - expected).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}

#[track_caller]
pub fn row<'a>(rows: &'a [Value], key: &str, name: &str) -> &'a Value {
    rows.iter().find(|row| row[key] == name).unwrap_or_else(|| panic!("no {name} in {rows:?}"))
}

pub fn loss_kinds(info: &Value) -> Vec<&str> {
    info["losses"].as_array().unwrap().iter().map(|loss| loss["kind"].as_str().unwrap()).collect()
}

/// Every report of a trace's first stream.
pub fn stored_reports(trace: &gputrace_trace::Trace) -> Vec<u8> {
    let layout = &trace.header().streams[0].layout;
    trace
        .report_entries(0)
        .flat_map(|entry| trace.reports(entry).unwrap().unwrap().new_reports(layout).to_vec())
        .collect()
}
