//! The probe, in real programs and runtimes.

use std::collections::BTreeSet;
use std::process::Command;

use crate::machine::*;

fn printed_total(ran: &Ran) -> u64 {
    ran.out.split("total_ns=").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn opencl_totals_equal_the_programs_own_and_it_notices_nothing() {
    let (machine, add) = need!(
        "PoCL",
        Machine::with("tgl").with_pocl().zip(opencl_program("vector_add", "workloads"))
    );
    assert_eq!(
        machine.ok(&format!("record -- {add} 3 1 4096")).out,
        machine.sh(&format!("{add} 3 1 4096")).out
    );
    let ran = machine.ok(&format!("record -- {add} --profile 10 3 65536"));
    let kernel = &machine.rows("--kernel VectorAdd")[0];
    assert_eq!(
        (&kernel["launches"], &kernel["total_ns"]),
        (&10.into(), &printed_total(&ran).into())
    );
    assert!(kernel["metrics"]["EuActive"].is_null(), "it ran on a CPU");
    assert!(
        machine
            .rows("--by launch")
            .iter()
            .all(|launch| launch["start_ns"].as_u64() >= launch["enqueued_ns"].as_u64())
    );
    let (transfer, calls) = (&machine.rows("--by transfer")[0], machine.rows("--by call"));
    assert_eq!(
        (&transfer["direction"], &transfer["bytes"]),
        (&"device to host".into(), &(4 * 65536).into())
    );
    for (name, count) in [
        ("clEnqueueNDRangeKernel", 13),
        ("clFinish", 1),
        ("clBuildProgram", 1),
        ("clCreateBuffer", 3),
    ] {
        assert_eq!(row(&calls, "name", name)["calls"], count);
    }
}

#[test]
fn every_launch_of_clpeak_is_seen() {
    let machine = need!("PoCL and clpeak", program("clpeak").and(Machine::new().with_pocl()));
    machine.ok("record -- clpeak --kernel-latency");
    assert_eq!(machine.info("")["launches"], 20_002);
}

#[test]
fn a_crash_keeps_what_was_waited_for_and_counts_the_rest() {
    let (machine, crash) =
        need!("PoCL", Machine::new().with_pocl().zip(opencl_program("crash", "programs")));
    machine.run(&format!("record -- {crash}")).exits(137);
    let info = machine.info("");
    assert_eq!((&info["launches"], &info["losses"][0]["count"]), (&5.into(), &2.into()));
}

#[test]
fn the_program_outlives_a_killed_or_stopped_recorder() {
    let (machine, storm) =
        need!("PoCL", Machine::new().with_pocl().zip(opencl_program("launch_storm", "workloads")));
    machine.ok(&format!("record -- sh -c 'kill -STOP $PPID; {storm} 300000; kill -CONT $PPID'"));
    let info = machine.info("");
    let (recorded, dropped) = (number(&info["launches"]), number(&info["losses"][0]["count"]));
    assert!(dropped > 0.0 && (300_001.0..300_400.0).contains(&(recorded + dropped)), "{info}");
    let killed = machine.start(&format!("record -- sh -c '{storm} 300000 & sleep 0.3; kill -KILL $PPID; wait $! && {storm} 10 && echo survived'"));
    wait_for("the program", || killed.log("out").contains("survived").then_some(()));
    assert_eq!(killed.log("err").lines().count(), 1, "{}", killed.log("err"));
}

#[test]
fn the_probe_is_idle_in_a_program_without_a_gpu() {
    let python = need!("Python", python_with("ctypes")).display().to_string();
    let machine = Machine::new();
    machine.ok(&format!("record -- {python} -c pass"));
    let look = "-c 'import os, ssl; print(len(os.listdir(\"/proc/self/fd\")), len(os.listdir(\"/proc/self/task\")), \"memfd\" in open(\"/proc/self/maps\").read())'";
    assert_eq!(
        machine.ok(&format!("record -- {python} {look}")).out,
        machine.sh(&format!("{python} {look}")).out
    );
}

#[test]
fn python_workers_land_in_one_file_with_their_ranges() {
    let (machine, python) = need!(
        "PoCL, pyopencl and ittapi",
        Machine::new().with_pocl().zip(python_with("pyopencl, ittapi"))
    );
    for method in ["fork", "spawn"] {
        machine.ok(&format!(
            "record -- {} {} {method}",
            python.display(),
            source("tests/programs/workers.py").display()
        ));
        let launches = machine.rows("--by launch");
        assert_eq!(
            (
                launches.len(),
                BTreeSet::from_iter(launches.iter().map(|launch| launch["pid"].as_u64())).len()
            ),
            (9, 3)
        );
        let ranges = machine.rows("--by range");
        let batch = row(&ranges, "name", "batch");
        assert_eq!(
            (&batch["count"], &batch["launches"], &batch["kernels"]),
            (&3.into(), &6.into(), &"Work".into())
        );
    }
}

#[test]
fn itt_pauses_make_gaps_and_internal_domains_are_hidden() {
    let (machine, marks) =
        (Machine::with("tgl burst_ms=100000"), build("marks", "programs/marks.c").unwrap());
    machine.ok(&format!("record --start-paused -- {}", marks.display()));
    let names = |options| {
        BTreeSet::from_iter(
            machine
                .rows(&format!("--by range {options}"))
                .iter()
                .map(|range| range["name"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(Vec::from_iter(names("")), ["after", "draw"]);
    assert!(names("--internal-ranges").contains("internal"));
    let (info, total) = (machine.info(""), &machine.rows("--by total")[0]);
    assert_eq!(loss_kinds(&info), ["paused", "paused"]);
    assert_near(
        &total["lost_ns"],
        number(&info["losses"][1]["end_ns"]) - number(&info["losses"][1]["start_ns"]),
        3e5,
    );
    assert_near(&total["metrics"]["GpuBusy"], 100.0, 0.1);
    let frames = machine.ok("query --by frame --format json").json();
    assert_eq!(
        (&frames["summary"]["frames"], &frames["summary"]["worst"][0]["frame"]),
        (&10.into(), &7.into())
    );
    assert_near(&frames["rows"][6]["metrics"]["EuActive"], 70.0, 0.5);
}

/// The real loader over our driver, with the GPU's timers about to wrap.
fn level_zero(gpu: &str, script: &str) -> Option<Machine> {
    let (libraries, driver) = (
        folder_in("GPUTRACE_TEST_SYCL")?.join("lib"),
        build("level_zero_driver.so", "-shared -fPIC -Wl,-z,nodelete drivers/level_zero.c")?,
    );
    let machine = Machine::with(gpu)
        .env("LD_LIBRARY_PATH", libraries)
        .env("ZE_ENABLE_ALT_DRIVERS", driver)
        .env("VGPU_KERNELS", script);
    Some(machine.env("VGPU_START_TICKS", ((1u64 << 36) - 19_200_000 / 5).to_string()))
}

#[test]
fn every_way_of_using_level_zero_is_timed_once() {
    let program = build("level_zero", "programs/level_zero.c").unwrap();
    for gpu in ["tgl", "mtl"] {
        let machine = need!(
            "the Level Zero loader",
            level_zero(gpu, "NoEvent=1000:80:10,Repeated=2500:30:60")
        );
        let ran = machine.ok(&format!("record -- {}", program.display())).says("no losses");
        let kernels = machine.rows("");
        assert_eq!(kernels.len(), ran.out.lines().count());
        for (name, count) in ran.out.lines().filter_map(|line| line.rsplit_once(' ')) {
            let (kernel, count) = (row(&kernels, "kernel", name), count.parse::<u64>().unwrap());
            let ns = [("NoEvent", 1_000_000), ("Repeated", 2_500_000)]
                .into_iter()
                .find(|(scripted, _)| *scripted == name)
                .map_or(100_000, |(_, ns)| ns);
            assert_eq!(
                (&kernel["launches"], &kernel["total_ns"]),
                (&count.into(), &(count * ns).into()),
                "{name}"
            );
        }
        assert_near(&row(&kernels, "kernel", "NoEvent")["metrics"]["EuActive"], 80.0, 1.0);
        assert_near(&row(&kernels, "kernel", "Repeated")["metrics"]["EuActive"], 30.0, 1.0);
        assert_eq!(
            row(&machine.rows("--by transfer"), "name", "copy")["direction"],
            "host to device"
        );
    }
}

fn sycl_program() -> Option<String> {
    let mut compiler = Command::new("micromamba");
    compiler.args(["run", "-p"]).arg(folder_in("GPUTRACE_TEST_SYCL")?).args([
        "icpx",
        "-fsycl",
        "-O2",
        "workloads/vector_add_sycl.cpp",
    ]);
    Some(build_with("vector_add_sycl", compiler)?.display().to_string())
}

#[test]
fn sycl_gives_one_row_at_any_size_with_its_own_total() {
    let (program, prefix) = need!("DPC++", sycl_program().zip(folder_in("GPUTRACE_TEST_SYCL")));
    let machine = Machine::new().env("LD_LIBRARY_PATH", prefix.join("lib"));
    for elements in [1_048_576, 1_000_003] {
        let ran = machine.ok(&format!("record -- {program} --profile 10 {elements}"));
        let kernels = machine.rows("");
        let names =
            BTreeSet::from_iter(kernels.iter().map(|kernel| kernel["kernel"].as_str().unwrap()));
        assert_eq!(
            Vec::from_iter(names),
            [
                "MarkDone",
                "VectorAdd",
                "demo::Negate",
                "demo::Scale<float, 3>",
                "demo::add_one::{lambda#1}"
            ]
        );
        assert_eq!(row(&kernels, "kernel", "VectorAdd")["total_ns"], printed_total(&ran));
    }
    let merged = machine.rows("trace-1.gputrace trace-2.gputrace");
    assert_eq!((merged.len(), &row(&merged, "kernel", "VectorAdd")["launches"]), (5, &20.into()));
}

#[test]
fn sycl_on_level_zero_gives_the_scripted_times_with_both_adapters() {
    let program = need!("DPC++", sycl_program());
    for (name, value) in [
        ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "0"),
        ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"),
        ("SYCL_UR_USE_LEVEL_ZERO_V2", "1"),
    ] {
        for profile in ["", "--profile"] {
            let machine = need!("the Level Zero loader", level_zero("tgl", "VectorAdd=5000:62:30"))
                .env(name, value)
                .env("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu");
            // The driver executes nothing, so the program finds a wrong result.
            machine
                .run(&format!("record -- {program} {profile} 40 1000003"))
                .exits(1)
                .says("wrong result")
                .says("45 launches, no losses");
            let kernel = &machine.rows("--kernel VectorAdd")[0];
            assert_eq!(
                (&kernel["launches"], &kernel["total_ns"]),
                (&40.into(), &200_000_000.into())
            );
            assert_near(&kernel["metrics"]["EuActive"], 62.0, 1.0);
        }
    }
}

/// A machine with an X server of its own, which ends when it is dropped.
///
/// `xvfb-run` will not do: the server signals that script when the last client leaves, and a signal
/// during its clean-up changes its exit status.
fn with_display() -> Option<(Machine, Running)> {
    let options = ["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-nolisten", "unix"];
    let server = Running::start(Command::new(program("Xvfb")?).args(options));
    let number = wait_for("Xvfb", || server.log("out").strip_suffix('\n').map(String::from));
    Some((Machine::new().env("DISPLAY", format!(":{number}")), server))
}

#[test]
fn vulkan_presents_are_frames_and_a_trigger_catches_the_right_one() {
    let (machine, _server) =
        need!("vkcube and Xvfb", program("vkcube").and_then(|_| with_display()));
    machine.ok("record -- vkcube --c 100");
    machine.ok("record --trigger frame=50 --before 0s --after 0s -- vkcube --c 100");
    let numbers = |file| {
        Vec::from_iter(
            machine
                .rows(&format!("{file} --by frame"))
                .iter()
                .map(|frame| frame["frame"].as_u64().unwrap()),
        )
    };
    assert_eq!(numbers("trace-1.gputrace"), Vec::from_iter(1..=100));
    assert_eq!(numbers("trace-2.gputrace"), [49, 50, 51]);
    assert_eq!(
        row(&machine.rows("trace-1.gputrace --by call"), "name", "vkQueuePresentKHR")["calls"],
        100
    );
}

#[test]
fn glx_and_egl_swaps_are_frames() {
    let found = program("glxgears").and(program("es2gears_x11")).and_then(|_| with_display());
    let (machine, _server) = need!("mesa-utils and Xvfb", found);
    for (gears, source) in [("glxgears", "GLX"), ("es2gears_x11", "EGL")] {
        let recorder = machine.start(&format!("record -o {source} -- {gears}"));
        wait_for("two frames", || {
            let ran = machine.run(&format!("query {source} --by frame --format json"));
            (ran.status == 0 && ran.json()["rows"][1].is_object()).then_some(())
        });
        recorder.signal("TERM");
        recorder.finish().exits(143);
        assert_eq!(machine.rows(&format!("{source} --by frame"))[1]["source"], source);
    }
}
