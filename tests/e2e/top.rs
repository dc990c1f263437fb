//! `top`, in tmux and in a pipe.

use crate::machine::*;

/// A tmux server of the test's own.
struct Tmux<'a>(&'a Machine);

impl Tmux<'_> {
    fn send(&self, command: &str) -> String {
        self.0
            .sh(&format!("SHELL=/bin/sh tmux -u -S {} {command}", self.0.system("tmux").display()))
            .exits(0)
            .out
    }

    #[track_caller]
    fn until(&self, test: impl Fn(&str) -> bool) -> String {
        wait_for("the screen", || Some(self.send("capture-pane -p")).filter(|screen| test(screen)))
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.0.sh(&format!("tmux -S {} kill-server", self.0.system("tmux").display()));
    }
}

#[test]
fn keys_steer_the_view_and_the_terminal_is_restored() {
    let sets = need!(
        "tmux and Intel's metric sets",
        program("tmux").and(folder_in("GPUTRACE_METRICS_DIR"))
    );
    let machine = Machine::with("tgl burst_ms=1000000").env("GPUTRACE_METRICS_DIR", sets);
    let tmux = Tmux(&machine);
    tmux.send("new-session -d -x 80 -y 24 'stty -g > before; gputrace top; echo status $?; stty -g > after; sleep 100'");
    let screen = tmux.until(|screen| screen.contains("EuActive 70.0%"));
    assert!(
        ["GpuBusy 100.0%", "EuStall 25.0%", "AvgGpuCoreFrequency 1.20 GHz"]
            .iter()
            .all(|text| screen.contains(text)),
        "{screen}"
    );
    tmux.send("send-keys d a O c c Enter K + p");
    let screen = tmux.until(|screen| screen.contains("PAUSED"));
    assert!(
        !screen.contains("GpuBusy")
            && screen.contains("200 ms a column")
            && screen.find("Occupancy 95.0%") < screen.find("Frequency"),
        "{screen}"
    );
    for size in ["-x 10 -y 3", "-x 200 -y 60"] {
        tmux.send(&format!("resize-window {size}"));
    }
    tmux.send("send-keys p m C o m p u t e B Enter");
    tmux.until(|screen| {
        screen.contains("ComputeBasic")
            && screen.contains("EuActive 70.0%")
            && screen.lines().count() == 60
    });
    tmux.send("send-keys s");
    tmux.until(|screen| screen.contains("saved trace-1.gputrace"));
    tmux.send("send-keys q");
    assert!(!tmux.until(|screen| screen.contains("status 0")).contains("EuActive"));
    wait_for("the terminal's settings", || {
        (std::fs::read(machine.path("after")).ok()? == machine.read("before")).then_some(())
    });
    assert_eq!(machine.info("")["metric_set"], "ComputeBasic");
}

#[test]
fn a_command_shows_its_kernels_and_then_its_output() {
    let add =
        need!("tmux and OpenCL", program("tmux").and(opencl_program("vector_add", "workloads")));
    let machine = need!("OpenCL headers", Machine::with("tgl").with_opencl("VectorAdd=5000:62:30"));
    machine.write("loop.sh", format!("until [ -e stop ]; do {add} 10 0 64; done; exit 4"));
    let tmux = Tmux(&machine);
    tmux.send("new-session -d -x 80 -y 24 'gputrace top -- sh loop.sh; echo status $?; sleep 100'");
    tmux.until(|screen| screen.contains("Busiest kernels") && screen.contains("VectorAdd"));
    machine.write("stop", "");
    assert!(
        tmux.until(|screen| screen.contains("status 4")).contains("kernel=VectorAdd launches=10")
    );
}

#[test]
fn a_pipe_gets_lines() {
    let machine = Machine::with("lnl burst_ms=1000000");
    let csv = machine.sh("gputrace top --interval 20ms | head -n 3").exits(0).out;
    assert!(
        csv.starts_with("start_ns,end_ns,GpuBusy,EuActive,EuStall,AvgGpuCoreFrequency\n")
            && csv.lines().count() == 3,
        "{csv}"
    );
    let lines = machine
        .ok(&format!(
            "top --replay {} --format json --metrics XVE_ACTIVE --interval 10ms",
            fixture("vector_add")
        ))
        .out;
    let values: Vec<f64> = lines
        .lines()
        .map(|line| {
            number(&serde_json::from_str::<serde_json::Value>(line).unwrap()["metrics"]["EuActive"])
        })
        .collect();
    assert!(values.len() > 5 && values.iter().any(|&value| value > 60.0), "{values:?}");
}
