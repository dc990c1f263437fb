//! Speed, size and memory, beside whichever peers are installed.
//!
//! `cargo bench --bench peers` makes synthetic input. `-- FILE.record` takes an IGT recording.

mod timing;

use std::fs::{self, File};
use std::io::BufWriter;

use gputrace_hardware::{Catalog, Platform};
use gputrace_synthetic::Simulation;
use gputrace_trace::Trace;
use timing::{Bench, medians};

const LAUNCHES: u64 = 100_000;
const CSV: &str = "gputrace query in.gputrace --by sample --format csv";

fn row(work: &str, unit: &str, ours: Option<f64>, against: &str, theirs: Option<f64>) {
    let show = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.1} {unit}"));
    let ratio =
        ours.zip(theirs).map_or(String::new(), |(ours, theirs)| format!("{:.2}", ours / theirs));
    println!("| {work} | {} | {against} | {} | {ratio} |", show(ours), show(theirs));
}

/// About `millions` of reports, in Intel's `RenderBasic` if it is at hand: IGT knows no other kind of set.
fn simulate(bench: &Bench, name: &str, pci_id: u16, millions: usize) {
    let catalog = Catalog::scan(std::env::var("GPUTRACE_METRICS_DIR").unwrap_or_default().as_ref());
    let sets = catalog.sets(Platform::find(pci_id).unwrap()).unwrap();
    let simulation = Simulation {
        pci_id,
        set: sets.into_iter().find(|set| set.symbol == "RenderBasic"),
        sample_noise: 0.05,
        context_switches: true,
        ..Simulation::four_kernels(7_000_000, 10_000 * millions, 5)
    };
    simulation.write(BufWriter::new(File::create(bench.0.path().join(name)).unwrap())).unwrap();
}

/// Makes `NAME.gputrace` from `NAME.record`, and compares its size with zstd's.
fn size(bench: &Bench, name: &str, work: &str) {
    bench.output(&format!("gputrace import {name}.record --synthetic --force")).expect("an import");
    bench.output(&format!("zstd -3 -f {name}.record -o {name}.zst"));
    let [ours, theirs] = ["gputrace", "zst"]
        .map(|kind| bench.bytes(&format!("{name}.{kind}")).map(|bytes| bytes / 1e6));
    row(work, "MB", ours, "`zstd -3`", theirs);
}

/// Joins the recording with launches of 20 kernels, spread over all of it.
fn add_launches(bench: &Bench) {
    let time = Trace::open(bench.0.path().join("in.gputrace")).unwrap().time().unwrap();
    let (mut random, slot) = (fastrand::Rng::with_seed(1), time.ns() / LAUNCHES);
    let launch = |index: u64| {
        let start = time.start + index * slot + random.u64(..slot / 4);
        serde_json::json!({
            "ph": "X", "cat": "kernel", "name": format!("Kernel{}", random.u8(..20)), "pid": 1, "tid": 1,
            "ts": start as f64 / 1e3, "dur": random.u64(slot / 4..slot * 3 / 4) as f64 / 1e3,
        })
    };
    let launches = serde_json::Value::from_iter((0..LAUNCHES).map(launch));
    fs::write(bench.0.path().join("launches.json"), launches.to_string()).unwrap();
    bench.output("gputrace import in.record launches.json -o kernels.gputrace").expect("an import");
}

fn compare(bench: &Bench, work: &str, against: &str, lines: [&str; 2]) {
    let [ours, theirs] = bench.seconds(lines).map(|seconds| Some(seconds? * 1e3));
    row(work, "ms", ours, against, theirs);
}

fn reading(bench: &Bench) {
    let (igt, unpack) = ("i915-perf-reader -c all -r in.record", "zstd -t in.zst");
    let by_context = "gputrace query in.gputrace --by context";
    let by_kernel = "gputrace query kernels.gputrace --by kernel";
    let export = "gputrace to-perfetto in.gputrace --full-rate -o -";
    for (work, against, lines) in [
        ("CSV of every sample", "`i915-perf-reader -c all -r`", [CSV, igt]),
        ("`--by context`", "`zstd -t`", [by_context, unpack]),
        ("`--by kernel`, 100,000 launches", "`zstd -t`", [by_kernel, unpack]),
        ("`to-perfetto --full-rate`", "The CSV", [export, CSV]),
        ("`to-parquet`", "The CSV", ["gputrace to-parquet in.gputrace -o tables --force", CSV]),
    ] {
        compare(bench, work, against, lines);
        let [one, two] =
            [1, 2].map(|threads| format!("env RAYON_NUM_THREADS={threads} {}", lines[0]));
        compare(bench, "The same on one thread", "Two threads", [&one, &two]);
    }
    let trace = Trace::open(bench.0.path().join("in.gputrace")).unwrap();
    let reports = trace.summary().unwrap().reports() as f64;
    let [replay] =
        bench.seconds(["taskset -c 0 gputrace record --replay in.gputrace -o copy --force"]);
    let rate = replay.map(|seconds| reports / seconds / 1e6);
    row("Recording on one core, from a replay", "M reports/s", rate, "", None);
}

fn scaling(bench: &Bench) {
    simulate(bench, "short", 0x9a49, 1);
    simulate(bench, "long", 0x9a49, 10);
    let both = |command| ["long", "short"].map(|name| format!("gputrace {command} {name}"));
    for (work, command) in [
        ("`info`", "info"),
        ("`--by total`", "query --by total"),
        ("A 10 ms window", "query --by sample --from 50s --to 50.01s"),
        ("CSV of every sample", "query --by sample --format csv"),
    ] {
        let [long, short] = both(command);
        compare(bench, &format!("{work}, 10 M reports"), "1 M reports", [&long, &short]);
    }
    for command in [
        "query --by sample --format csv",
        "to-perfetto --full-rate -o -",
        "to-parquet -o tables --force",
        "record -o copy --force --replay",
    ] {
        let [long, short] = both(command).map(|line| bench.mebibytes(&line));
        let work = format!("Memory of `{}`, 10 M reports", command.split(' ').next().unwrap());
        row(&work, "MiB", long, "1 M reports", short);
    }
}

/// The recorder shares the one core, so its work counts.
fn probe(bench: &Bench) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/launch_storm.c");
    bench.output(&format!("cc -O2 '{source}' -o storm -lOpenCL"));
    let recorder = "gputrace record --no-counters -o storm.gputrace --force --";
    let [plain, ours, theirs] = medians(["", recorder, "env HOME=. cliloader -d -cdt"], |tracer| {
        let printed = bench.output(&format!("taskset -c 0 {tracer} ./storm {LAUNCHES}"))?;
        Some(printed.split_once(" ns_per_launch=")?.1.split(' ').next()?.parse::<f64>().ok()? / 1e3)
    });
    row("A traced launch", "us", ours, "Untraced", plain);
    row("A traced launch", "us", ours, "`cliloader -d -cdt`", theirs);
    let [ours, theirs] = ["storm.gputrace", "CLIntercept_Dump/storm/clintercept_trace.json"]
        .map(|name| bench.bytes(name).map(|bytes| bytes / LAUNCHES as f64));
    row("A stored launch", "bytes", ours, "`cliloader -d -cdt`", theirs);
}

fn main() {
    let bench = Bench(tempfile::tempdir().unwrap());
    println!("| Work | gputrace | Against | Its figure | Ratio |\n|---|--:|---|--:|--:|");
    for (name, pci_id) in [("in", 0x9a49), ("lunar", 0x64a0)] {
        simulate(&bench, "made", pci_id, 1);
        bench.output(&format!("gputrace to-igt made -o {name}.record")).expect("an export");
    }
    if let Some(given) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        fs::copy(given, bench.0.path().join("in.record")).unwrap();
    }
    size(&bench, "in", "File");
    size(&bench, "lunar", "File of Lunar Lake's 576-byte reports");
    add_launches(&bench);
    reading(&bench);
    scaling(&bench);
    probe(&bench);
}
