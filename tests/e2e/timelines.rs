//! `import` of other tools' launches.

use crate::machine::*;

fn totals(machine: &Machine, bytes: impl AsRef<[u8]>) -> Vec<(String, u64, u64)> {
    machine.write("in.txt", bytes).ok("import in.txt -o in.gputrace --force");
    let rows = machine.rows("in.gputrace");
    rows.iter()
        .map(|row| {
            (
                row["kernel"].as_str().unwrap().into(),
                row["launches"].as_u64().unwrap(),
                row["total_ns"].as_u64().unwrap(),
            )
        })
        .collect()
}

/// The text as Windows, an editor or a shared terminal would leave it.
fn as_saved(text: &str, mixes: bool) -> Vec<Vec<u8>> {
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let noisy = format!(
        "[INFO] Thread 1 starts\n{{\"level\": 1}}\n{}\nDone.\n",
        if mixes { text.replace('\n', "\nstep 1... ") } else { text.into() }
    );
    vec![text.replace('\n', "\r\n").into(), format!("\u{feff}{text}").into(), utf16, noisy.into()]
}

#[test]
fn real_unitrace_timelines_import_exactly() {
    let (machine, mut all) = (Machine::new(), 0);
    for file in std::fs::read_dir(need!("real timelines", reference("real/timelines"))).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let launches = text.lines().filter(|line| {
            line.contains("[ns]") && !line.contains("zeCommandList") && !line.contains("clEnqueue")
        });
        let length = |line: &str| {
            [1, 3].map(|back| line.split(' ').rev().nth(back).unwrap().parse::<u64>().unwrap())
        };
        let lengths: Vec<u64> = launches.map(length).map(|[end, start]| end - start).collect();
        let clean = totals(&machine, &text);
        assert_eq!(
            clean.iter().fold((0, 0), |sum, row| (sum.0 + row.1, sum.1 + row.2)),
            (lengths.len() as u64, lengths.iter().sum())
        );
        let table = machine.ok("query in.gputrace").out;
        let names = std::collections::BTreeSet::from_iter(
            table.split("\n\n").nth(1).unwrap().lines().skip(1).map(|line| line.split("  ").next()),
        );
        assert!(
            names.len() == clean.len() && table.lines().all(|line| line.chars().count() <= 80),
            "{table}"
        );
        as_saved(&text, true)
            .into_iter()
            .for_each(|variant| assert_eq!(totals(&machine, variant), clean));
        all += lengths.len();
    }
    assert_eq!(all, 83);
}

#[test]
fn each_tools_chrome_json_is_understood() {
    let pytorch = r#"{"traceEvents": [
        {"ph": "X", "cat": "cpu_op", "name": "aten::add", "pid": 9, "tid": 9, "ts": 1, "dur": 90},
        {"ph": "X", "cat": "xpu_runtime", "name": "urEnqueueKernelLaunch", "pid": 9, "tid": 9, "ts": 2, "dur": 1, "args": {"correlation": 4}},
        {"ph": "X", "cat": "kernel", "name": "K", "pid": 0, "tid": 7, "ts": 10.001, "dur": 7.25, "args": {"correlation": 4}},
        {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "pid": 0, "tid": 7, "ts": 20, "dur": 1, "args": {"bytes": 64}}
    ], "baseTimeNanoseconds": 1700000000000000000}"#;
    let unitrace = r#"{ "traceEvents":[
        {"ph": "X", "tid": 1, "pid": 2, "name": "zeCommandListAppendBarrier", "cat": "gpu_op", "ts": 5, "dur": 1},
        {"ph": "X", "tid": 1, "pid": 2, "name": "Tile #0: K[SIMD32 {2; 1; 1} {64; 1; 1}]", "cat": "gpu_op", "ts": 1700000000000010.001, "dur": 7.250000},"#;
    let cliloader = r#"[
        {"ph":"M","name":"clintercept_start_time","pid":3,"tid":0,"args":{"start_time":1700000000000000}},
        {"ph":"X","pid":3,"tid":3,"name":"clEnqueueNDRangeKernel( K )","ts":1.000,"dur":2.000},
        {"ph":"X","pid":3,"tid":1.1,"name":"K GWS[ 128 ] LWS[ NULL ]","ts":10.001,"dur":7.250,"args":{"id":0}},
        {"ph":"X","pid":3,"tid":1.1,"name":"clEnqueueReadBuffer","ts":30.000,"dur":5.000,"args":{"id":1}},
    ]"#;
    let (machine, expected) = (Machine::new(), [("K".to_owned(), 1, 7250)]);
    for text in [pytorch, unitrace, cliloader] {
        as_saved(text, false)
            .into_iter()
            .take(if text == unitrace { 3 } else { 4 })
            .for_each(|variant| assert_eq!(totals(&machine, variant), expected));
        machine.write("plain", text).sh("gzip -f plain").exits(0);
        assert_eq!(totals(&machine, machine.read("plain.gz")), expected);
        assert_eq!(
            machine.rows("in.gputrace --by launch")[0]["start_ns"],
            1_700_000_000_000_010_001u64
        );
    }
}

#[test]
fn doubtful_input_is_refused_with_its_line() {
    let (machine, line) =
        (Machine::new(), "Thread 1 Device 2 : K [ns] 1 (append) 2 (submit) 3 (start) 9 (end)\n");
    machine
        .write("mixed", format!("{line}{}\n{line}", &line[..40]))
        .run("import mixed")
        .exits(1)
        .says("line 2");
    machine
        .write("bad", "[\n{\"ph\":\"X\",\"cat\":\"kernel\",\"name\":\"K\",\"ts\":1}]")
        .run("import bad")
        .exits(1)
        .says("line 2")
        .says("dur");
    machine.write("none", "hello").run("import none").exits(1).says("no launches");
    assert_eq!(machine.files(), ["bad", "mixed", "none"]);
}

#[test]
fn a_launch_without_a_name_is_kept() {
    let machine = Machine::new();
    machine.write("k.json", r#"[{"ph":"X","cat":"kernel","ts":1,"dur":2}]"#).ok("import k.json");
    assert_eq!(machine.rows("")[0]["kernel"], "(unnamed)");
}

#[test]
fn launches_join_a_recording_or_are_offered_an_offset() {
    let (machine, trace) = (Machine::new(), fixture("vector_add"));
    machine.ok(&format!("to-igt {trace} -o run.record"));
    machine.ok(&format!("to-perfetto {trace} --format chrome -o kernels.json"));
    machine.ok("import run.record kernels.json -o joined.gputrace");
    assert_near(
        &machine.rows("joined.gputrace --kernel VectorAdd")[0]["metrics"]["EuActive"],
        62.0,
        1.0,
    );
    let refused = machine
        .write("early.json", crate::queries::chrome_json(&["K"]))
        .run("import run.record early.json")
        .exits(1)
        .says("share no time");
    machine.ok(&format!(
        "import run.record early.json {}",
        &refused.err[refused.err.find("--offset").unwrap()..]
    ));
}
