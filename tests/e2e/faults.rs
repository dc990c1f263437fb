//! What `record` does when something goes wrong.

use std::time::Duration;

use crate::machine::*;

/// A command that runs until the recorder has reported an error.
const OUTLIVES: &str =
    "-- sh -c 'until grep -q error /proc/$PPID/fd/2; do sleep 0.05; done; echo finished'";

#[test]
fn a_killed_recorder_loses_only_the_last_moments() {
    let machine = Machine::with("tgl");
    let mut recorder = machine.start("record");
    machine.wait_for_reports("trace-1.gputrace");
    machine.ok("query").says("ends early");
    std::thread::sleep(Duration::from_millis(600));
    let killed_ns = gputrace_record::now_ns();
    recorder.0.kill().unwrap();
    recorder.finish();
    let info = machine.info("");
    assert_eq!(info["complete"], false);
    assert!(killed_ns as f64 - number(&info["end_ns"]) < 0.5e9, "{info}");
}

#[test]
fn signals_finish_the_file_and_reach_the_command() {
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        for (command, status) in [("", 0), ("-- sleep 100", status)] {
            let machine = Machine::with("tgl");
            let recorder = machine.start(&format!("record {command}"));
            machine.wait_for_reports("trace-1.gputrace");
            recorder.signal(signal);
            recorder.finish().exits(status);
            assert_eq!(machine.info("")["complete"], true);
        }
    }
}

#[test]
fn a_failing_gpu_ends_recording_with_its_cause_and_lets_the_command_finish() {
    for gpu in ["tgl", "lnl"] {
        for (fault, cause) in
            [("unplug_ms", "unplugged"), ("wedge_ms", "wedged"), ("errors_ms", "only errors")]
        {
            let machine = Machine::with(&format!("{gpu} {fault}=1000"));
            machine.run(&format!("record {OUTLIVES}")).exits(1).says(cause).says("finished");
            let info = machine.info("");
            assert!(info["complete"] == true && number(&info["reports"]) > 0.0, "{info}");
        }
    }
}

#[test]
fn a_write_error_ends_recording_and_keeps_what_was_written() {
    let machine = Machine::with("tgl burst_ms=100000");
    machine
        .sh(&format!("ulimit -f 200; exec gputrace record {OUTLIVES}"))
        .exits(1)
        .says("File too large")
        .says("finished");
    assert!(number(&machine.info("")["reports"]) > 0.0);
    machine.run("record -o /dev/full -- touch ran").exits(1).says("No space left");
    assert!(!machine.path("ran").exists());
}

#[test]
fn a_stalled_disk_bounds_memory_and_records_what_was_dropped() {
    let machine = Machine::with("lnl log=1 burst_ms=100000");
    machine.sh("mkfifo slow").exits(0);
    let recorder = machine.start("record --period 13us -o slow");
    let mut disk = std::fs::File::open(machine.path("slow")).unwrap();
    // The queues hold up to 170 MB of reports, and the pipe as much again once they are compressed.
    wait_for("more reports than can wait", || {
        machine.system("delivered").metadata().ok().filter(|log| log.len() > 400 << 20)
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", recorder.0.id())).unwrap();
    let memory_kb = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(memory_kb.parse::<u64>().unwrap() < 128 << 10, "{memory_kb} kB");
    recorder.signal("INT");
    std::io::copy(&mut disk, &mut std::fs::File::create(machine.path("out.gputrace")).unwrap())
        .unwrap();
    recorder.finish().exits(0).says("the disk fell behind");
    assert!(loss_kinds(&machine.info("")).contains(&"reports_dropped"));
    assert_near(&machine.rows("--by total")[0]["metrics"]["EuActive"], 70.0, 0.1);
}

#[test]
fn a_stalled_reader_leaves_no_gap() {
    for from_ms in [0, 400] {
        let machine =
            Machine::with(&format!("tgl clock_ppm=80 stall_ms={from_ms} stall_end_ms=1400"));
        machine.ok("record --duration 1600ms").says("no losses");
        let samples = machine.rows("--by sample --metrics GpuBusy");
        assert_eq!(samples.len() as u64 + 1, machine.info("")["reports"]);
        assert!(samples.windows(2).all(|two| two[0]["end_ns"] == two[1]["start_ns"]));
    }
}

#[test]
fn suspend_shows_as_a_gap() {
    let lost_ns = || {
        let machine = Machine::with("tgl burst_ms=100000").env("VGPU_SUSPEND_MS", "1000");
        machine.ok("record --duration 1500ms");
        let (info, total) = (machine.info(""), &machine.rows("--by total")[0]);
        assert_eq!(loss_kinds(&info), ["suspended"]);
        let [start, end] = ["start_ns", "end_ns"].map(|key| number(&info["losses"][0][key]));
        assert!(
            end - start >= 5e9
                && number(&info["start_ns"]) < start
                && end < number(&info["end_ns"]),
            "{info}"
        );
        assert_eq!(number(&total["lost_ns"]), end - start);
        assert_near(&total["metrics"]["EuActive"], 70.0, 0.1);
        total["lost_ns"].clone()
    };
    // Unread reports are lost with the sleep, so a stall of this machine just then widens the gap.
    let least = (0..3).map(|_| lost_ns()).min_by_key(|ns| ns.as_u64()).unwrap();
    assert_near(&least, 5e9, 3e8);
}

#[test]
fn an_empty_recording_says_why() {
    Machine::with("tgl silent=1").ok("record --duration 50ms").says("warning: no reports came");
    Machine::with("tgl only_switches=1")
        .ok("record --duration 50ms")
        .says("warning: no timer reports");
    Machine::with("tgl burst_ms=100000")
        .ok("record -- sleep 0.05")
        .says("100% busy, but no launches were seen");
}

#[test]
fn a_probe_that_sends_nonsense_is_not_listened_to() {
    let python = need!("Python", python_with("fcntl"));
    let machine = Machine::new();
    let script = "import fcntl, mmap, os, socket, struct
for sealed in (0, 2):
    fd = os.memfd_create('ring', os.MFD_ALLOW_SEALING); os.ftruncate(fd, 8192); fcntl.fcntl(fd, fcntl.F_ADD_SEALS, sealed)
    ring = mmap.mmap(fd, 8192); ring[4096:4196] = os.urandom(100); ring[:8] = struct.pack('Q', 100)
    channel = socket.socket(socket.AF_UNIX); channel.connect(os.environ['GPUTRACE_PROBE_SOCKET']); socket.send_fds(channel, [b'x'], [fd])";
    machine
        .write("liar.py", script)
        .ok(&format!("record -- {} liar.py", python.display()))
        .says("sent invalid data");
    assert_eq!(machine.info("")["complete"], true);
}
