//! The traces in `fixtures/` stay as they are, and keep giving the same answers.

use gputrace_trace::Trace;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::machine::*;

fn checksum(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What a fixture holds. Estimates are left out, since their method may improve.
fn answers(name: &str) -> Value {
    let (machine, file) = (Machine::new(), fixture(name));
    let info = machine.info(&file);
    let rows = |by: &str, keys: &[&str]| {
        Value::from_iter(
            machine
                .rows(&format!("{file} --by {by}"))
                .iter()
                .map(|row| Value::from_iter(keys.iter().map(|&key| row[key].clone()))),
        )
    };
    assert_eq!((&info["synthetic"], &info["format_version"]), (&true.into(), &1.into()));
    machine.ok(&format!("verify {file}"));
    json!({
        "file_sha256": checksum(&std::fs::read(&file).unwrap()),
        "reports_sha256": checksum(&stored_reports(&Trace::open(&file).unwrap())),
        "reports": info["reports"], "launches": info["launches"], "losses": info["losses"],
        "total": rows("total", &["start_ns", "end_ns", "lost_ns", "metrics"]),
        "kernel": rows("kernel", &["kernel", "launches", "total_ns"]),
        "transfer": rows("transfer", &["name", "direction", "bytes", "total_ns"]),
        "call": rows("call", &["name", "calls", "total_ns"]),
        "range": rows("range", &["name", "count", "total_ns"]),
        "frame": rows("frame", &["frame", "total_ns"]),
    })
}

#[test]
fn every_fixture_is_listed_unchanged_and_gives_its_answers() {
    let listing = std::fs::read_to_string(source("fixtures/README.md")).unwrap();
    let files = std::fs::read_dir(source("fixtures"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> =
        files.filter_map(|file| Some(file.strip_suffix(".gputrace")?.into())).collect();
    assert_eq!(names.len(), listing.matches(".gputrace` |").count());
    for name in names {
        let found = answers(&name);
        let expected = std::fs::read(source(&format!("fixtures/{name}.json")))
            .unwrap_or_else(|_| panic!("a new fixture needs {name}.json:\n{found:#}\n"));
        assert!(
            listing.contains(&format!("`{name}.gputrace`"))
                && found == serde_json::from_slice::<Value>(&expected).unwrap(),
            "{name}: {found:#}"
        );
    }
}

#[test]
fn the_scripted_loads_are_recovered() {
    for (name, kernel, active) in [
        ("vector_add", "VectorAdd", 62.0),
        ("vector_add", "SlowPolynomial", 91.0),
        ("level_zero", "Repeated", 30.0),
    ] {
        assert_near(
            &Machine::new().rows(&format!("{} --kernel {kernel}", fixture(name)))[0]["metrics"]["EuActive"],
            active,
            0.5,
        );
    }
}
