//! `record` on the virtual GPU.

use std::fs;
use std::os::unix::fs::MetadataExt;

use gputrace_trace::Trace;

use crate::machine::*;

fn assert_lossless(machine: &Machine) {
    let stored = stored_reports(&Trace::open(machine.path("trace-1.gputrace")).unwrap());
    assert!(!stored.is_empty() && stored == fs::read(machine.system("delivered")).unwrap());
}

#[test]
fn basic_is_allowed_and_counts_the_load_on_every_generation() {
    for gpu in [
        "hsw",
        "bdw",
        "skl perf_revision=2",
        "icl",
        "tgl perf_revision=5",
        "tgl xe=1",
        "dg2",
        "dg2 pci_id=0x56a5",
        "mtl",
        "mtl xe=1",
        "lnl",
        "ptl",
    ] {
        let machine = Machine::with(&format!("{gpu} log=1 burst_ms=100000"));
        machine.ok("record --duration 60ms").says("next: gputrace query trace-1.gputrace");
        assert_lossless(&machine);
        let metrics = &machine.rows("--by total")[0]["metrics"];
        for (name, truth) in [("GpuBusy", 100.0), ("EuActive", 70.0), ("EuStall", 25.0)] {
            assert_near(&metrics[name], truth, 0.1);
        }
        if gpu != "hsw" {
            assert_near(&metrics["EuThreadOccupancy"], 95.0, 0.1);
        }
        if let Some(read) = metrics["MemoryBytesRead"].as_f64() {
            assert_near(&(read / number(&metrics["GpuCoreClocks"])).into(), 6.0, 0.01);
        }
        assert_eq!(
            fs::read_dir(machine.system("sys/class/drm/card1/metrics")).unwrap().count(),
            0,
            "a config is left"
        );
    }
}

#[test]
fn losses_and_clock_wraps_are_stored_and_shown() {
    for (gpu, wrap) in [("tgl", 1u64 << 36), ("mtl", 1 << 36), ("lnl", 1 << 56)] {
        let machine = Machine::with(&format!(
            "{gpu} log=1 lose_at=200 overflow_at=900 burst_ms=100000 clock_ppm=80"
        ));
        let machine = machine.env("VGPU_START_TICKS", (wrap - 19_200_000 / 2).to_string());
        machine.ok("record --duration 1200ms").says("2 losses");
        assert_lossless(&machine);
        let (info, samples) = (machine.info(""), machine.rows("--by sample --metrics GpuBusy"));
        assert_eq!(loss_kinds(&info), ["report_lost", "buffer_lost"]);
        assert_eq!(
            (&info["losses"][0]["count"], &info["losses"][0]["gap"], &info["losses"][1]["gap"]),
            (&3.into(), &false.into(), &true.into())
        );
        assert_eq!(samples.len() as u64 + 1, info["reports"]);
        assert!(samples.windows(2).all(|two| two[0]["end_ns"] == two[1]["start_ns"]));
        assert_eq!(
            samples.iter().filter(|sample| sample["metrics"]["GpuBusy"].is_null()).count(),
            1
        );
        let total = &machine.rows("--by total")[0];
        assert_near(&total["metrics"]["EuActive"], 70.0, 0.1);
        assert_near(
            &total["metrics"]["GpuTime"],
            number(&total["total_ns"]) - number(&total["lost_ns"]),
            number(&total["total_ns"]) * 2e-4,
        );
    }
}

#[test]
fn a_wrap_before_the_first_clock_reading_moves_no_report() {
    for gpu in ["tgl", "mtl"] {
        let machine = Machine::with(&format!("{gpu} stall_ms=0 stall_end_ms=600"))
            .env("VGPU_START_TICKS", ((1u64 << 36) - 19_200_000 / 2).to_string());
        let before = gputrace_record::host_header(Vec::new()).clocks.unwrap();
        machine.ok("record --duration 700ms");
        let end_ns = machine.info("")["end_ns"].as_u64().unwrap();
        assert!((before.boottime..gputrace_record::now_ns()).contains(&end_ns), "{gpu}");
        machine.ok("to-igt -o back.record");
        machine.ok("import back.record");
        // IGT's files are on the monotonic clock.
        let end_ns = end_ns - before.boottime + before.monotonic;
        assert_near(&machine.info("back.gputrace")["end_ns"], end_ns as f64, 1e9);
    }
}

#[test]
fn igts_own_recorder_accepts_the_virtual_gpu() {
    need!("intel-gpu-tools", program("i915-perf-recorder"));
    let machine = Machine::with("tgl burst_ms=100000");
    let recorder = Running::start(machine.command("i915-perf-recorder").args([
        "-m",
        "ComputeBasic",
        "-p",
        "0.001",
        "-o",
        "igt.record",
    ]));
    wait_for("IGT's reports", || {
        machine.path("igt.record").metadata().ok().filter(|file| file.len() > 50_000)
    });
    recorder.signal("INT");
    recorder.finish().exits(0);
    let read = machine.sh("i915-perf-reader -c EuActive igt.record").exits(0);
    assert_near(
        &read
            .out
            .split("EuActive:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            .into(),
        70.0,
        0.1,
    );
}

#[test]
fn intels_sets_and_media_units_record() {
    let sets = need!("Intel's metric sets", folder_in("GPUTRACE_METRICS_DIR"));
    for (gpu, set, format) in [
        ("tgl", "ComputeBasic", "A32u40_A4u32_B8_C8"),
        ("mtl", "MediaSet1", "MPEC8u32_B8_C8"),
        ("lnl", "mediaset1", "MPEC8u32_B8_C8"),
    ] {
        let machine = Machine::with(&format!("{gpu} log=1")).env("GPUTRACE_METRICS_DIR", &sets);
        machine.ok(&format!("record --duration 50ms --metric-set {set}"));
        assert_lossless(&machine);
        assert_eq!(machine.info("")["streams"][0]["format"], format);
    }
    Machine::with("mtl perf_revision=6")
        .env("GPUTRACE_METRICS_DIR", &sets)
        .run("record --metric-set MediaSet1")
        .exits(1)
        .says("no media counter unit");
}

#[test]
fn a_kernel_gets_its_own_gpus_true_counters() {
    let add = need!("OpenCL headers and loader", opencl_program("vector_add", "workloads"));
    let machine = need!(
        "OpenCL headers",
        Machine::with("tgl").and("mtl").with_opencl("VectorAdd=5000:62:30,Slow=2000:91:5")
    )
    .env("VGPU_BUS", "16");
    machine
        .ok(&format!("record -- {add} 10 3 4096"))
        .says("queue_properties=0 properties_array_bytes=0 profiling_query=-7");
    assert_eq!(machine.info("")["streams"].as_array().unwrap().len(), 2);
    let rows = machine.rows("--kernel VectorAdd");
    assert_eq!(
        (rows.len(), &rows[0]["launches"], &rows[0]["total_ns"], &rows[0]["basis"]),
        (1, &10.into(), &50_000_000.into(), &"measured".into())
    );
    assert_near(&rows[0]["metrics"]["EuActive"], 62.0, 1.0);
    assert_near(&rows[0]["metrics"]["AvgGpuCoreFrequency"], 2e9, 1e7);
    machine.ok(&format!("record --device 00:02.0 -- {add} 2 0 4096"));
    assert!(
        machine.rows("--kernel VectorAdd")[0]["metrics"]["EuActive"].is_null(),
        "it ran on the other GPU"
    );
}

#[test]
fn a_launch_with_an_impossible_time_is_flagged_and_left_out() {
    let add = need!("OpenCL headers and loader", opencl_program("vector_add", "workloads"));
    let machine = need!("OpenCL headers", Machine::with("tgl").with_opencl("VectorAdd=1000"))
        .env("VGPU_BAD_TIME", "2");
    machine.ok(&format!("record -- {add} 5 0 64"));
    let kernel = &machine.rows("")[0];
    assert_eq!(
        (&kernel["launches"], &kernel["invalid_launches"], &kernel["total_ns"]),
        (&4.into(), &1.into(), &4_000_000.into())
    );
    machine.ok("query").says("1 launch with an impossible time");
}

#[test]
fn the_command_keeps_its_input_status_and_signals_but_not_the_stream() {
    let machine = Machine::with("lnl");
    let ran = machine
        .sh("echo hello | gputrace record -- sh -c 'cat; ls -l /proc/self/fd/; exit 7'")
        .exits(7)
        .says("hello");
    assert!(
        !ran.mentions("timerfd") && !ran.mentions("renderD") && !ran.mentions("socket:"),
        "{ran:?}"
    );
    machine.run("record -- sh -c 'kill -SEGV $$'").exits(139);
    let masks = |prefix| {
        machine
            .sh(&format!("trap '' INT HUP; {prefix} grep -E '^Sig(Ign|Blk)' /proc/self/status"))
            .out
    };
    assert_eq!(masks("gputrace record --"), masks(""));
    assert_eq!(machine.files(), ["trace-1.gputrace", "trace-2.gputrace", "trace-3.gputrace"]);
}

#[test]
fn a_command_that_cannot_start_leaves_no_file_and_replaces_none() {
    let machine = Machine::with("tgl");
    machine.write("old.gputrace", "precious");
    machine.run("record -o old.gputrace -- true").exits(1).says("--force");
    machine.run("record -o old.gputrace --force -- ./absent").exits(1).says("cannot run ./absent");
    assert_eq!(
        (machine.files(), machine.read("old.gputrace")),
        (vec!["old.gputrace".into()], b"precious".into())
    );
}

#[test]
fn without_an_intel_gpu_only_launches_are_recorded() {
    Machine::new().ok("record -- true").says("no Intel GPU; recording launches alone");
    Machine::new().run("record").exits(1).says("no Intel GPU");
}

#[test]
fn traces_are_private_and_hold_no_environment() {
    let machine = Machine::with("tgl").env("SECRET", "hunter2");
    machine.sh("umask 0; gputrace record -- sh -c 'stat -c mode=%a ${GPUTRACE_PROBE_SOCKET%/*} $OPENCL_LAYERS'").exits(0).says("mode=700 mode=644");
    assert_eq!(machine.path("trace-1.gputrace").metadata().unwrap().mode() & 0o777, 0o600);
    assert!(
        !format!("{:?}", Trace::open(machine.path("trace-1.gputrace")).unwrap().header())
            .contains("hunter2")
    );
}

#[test]
fn under_sudo_the_command_and_the_trace_are_the_users() {
    let machine = Machine::with("tgl").env("SUDO_UID", "65534").env("SUDO_GID", "65534");
    need!("root", (machine.sh("id -u").out.trim() == "0").then_some(()));
    let ran = machine.ok("record -- sh -c 'id; grep -E \"^Cap(Eff|Amb|Inh)\" /proc/self/status; test -r $OPENCL_LAYERS -a -w $GPUTRACE_PROBE_SOCKET'");
    assert!(
        ran.mentions("uid=65534")
            && !ran.mentions("(root)")
            && ran.out.matches("0000000000000000").count() == 3,
        "{ran:?}"
    );
    assert_eq!(machine.path("trace-1.gputrace").metadata().unwrap().uid(), 65534);
}

#[test]
fn ranks_share_a_gpu_and_a_file_name_without_clashing() {
    let add = need!("OpenCL headers and loader", opencl_program("vector_add", "workloads"));
    let machine = need!("OpenCL headers", Machine::with("tgl").with_opencl("VectorAdd=3000:40:30"));
    let line = format!(
        "PMI_RANK=0 gputrace record -o job.gputrace -- sh -c 'touch started; until [ -e done ]; do sleep 0.02; done' &
         until [ -e started -a -e job.gputrace ]; do sleep 0.02; done
         PMI_RANK=1 gputrace record -o job.gputrace -- {add} 4 0 64; touch done; wait"
    );
    machine.sh(&line).exits(0).says("a sibling has the counter stream");
    assert_eq!(
        (&machine.info("job.gputrace")["rank"], &machine.info("job-rank1.gputrace")["rank"]),
        (&0.into(), &1.into())
    );
    assert_near(
        &machine.rows("job.gputrace job-rank1.gputrace")[0]["metrics"]["EuActive"],
        40.0,
        1.0,
    );
    machine.sh("for rank in 1 2 3 4 5 6; do gputrace record -- sleep 0.2 & done; wait").exits(0);
    assert_eq!(machine.files().iter().filter(|name| name.starts_with("trace-")).count(), 6);
}

#[test]
fn replay_gives_the_same_answers_at_either_pace() {
    let machine = Machine::new();
    for (name, pace) in [("vector_add", "--realtime"), ("level_zero", ""), ("marks", "")] {
        machine.ok(&format!("record --replay {} {pace} -o copy.gputrace --force", fixture(name)));
        for by in ["sample", "launch", "kernel", "total", "call", "range", "frame", "context"] {
            assert!(
                machine.rows(&format!("copy.gputrace --by {by}"))
                    == machine.rows(&format!("{} --by {by}", fixture(name))),
                "{name} by {by}"
            );
        }
        assert_eq!(machine.info("copy.gputrace")["losses"], machine.info(&fixture(name))["losses"]);
    }
}
