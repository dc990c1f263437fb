//! The commands, output and examples that the docs show.

use std::path::{Path, PathBuf};

use crate::machine::*;

fn pages() -> Vec<PathBuf> {
    let mut pages: Vec<_> =
        std::fs::read_dir(source("docs")).unwrap().map(|page| page.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.into_iter().chain([source("README.md")]).collect()
}

fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|block| block.split("```").next().unwrap())
        .collect()
}

/// In a `console` block, what follows a `$` line is its exact output.
#[test]
fn shown_output_is_real() {
    let machine = Machine::new();
    std::os::unix::fs::symlink(source("fixtures"), machine.path("fixtures")).unwrap();
    let texts: Vec<_> =
        pages().into_iter().map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let sessions: Vec<_> = texts
        .iter()
        .flat_map(|text| blocks(text, "console"))
        .flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ "))
        .collect();
    assert!(sessions.len() >= 3);
    for (command, output) in sessions.into_iter().map(|session| session.split_once('\n').unwrap()) {
        assert_eq!(
            machine
                .sh(&command.replace("cargo run --release --", "gputrace"))
                .exits(0)
                .out
                .trim_end(),
            output.trim_end(),
            "{command}"
        );
    }
}

/// Each `gputrace` line of a page's `sh` blocks runs in turn, on a virtual GPU.
#[test]
fn shown_commands_run() {
    let (add, sets) = need!(
        "OpenCL and Intel's metric sets",
        opencl_program("vector_add", "workloads").zip(folder_in("GPUTRACE_METRICS_DIR"))
    );
    for page in pages() {
        let machine =
            need!("OpenCL headers", Machine::with("lnl").with_opencl("VectorAdd=500:30:65:70"))
                .env("GPUTRACE_METRICS_DIR", &sets);
        for name in ["app", "vector_add"] {
            machine
                .write(name, format!("#!/bin/sh\nexec {add} 10 3 64"))
                .sh(&format!("chmod +x {name}"))
                .exits(0);
        }
        machine.write("kernels.json", crate::queries::chrome_json(&["K"]));
        let text = std::fs::read_to_string(&page).unwrap();
        for line in blocks(&text, "sh")
            .into_iter()
            .flat_map(str::lines)
            .filter(|line| line.starts_with("gputrace "))
        {
            // These wait for a browser or go to the network, and have tests of their own.
            let only_parse = ["gputrace view", "gputrace metrics install"]
                .iter()
                .any(|start| line.starts_with(start));
            let ran = machine.sh(&format!(
                "{}{}",
                line.split(" #").next().unwrap(),
                if only_parse { " --help" } else { "" }
            ));
            assert_eq!(ran.status, 0, "{}: {line}: {ran:?}", page.display());
        }
    }
}

#[test]
fn every_help_has_an_example() {
    let machine = Machine::new();
    let help = machine.ok("--help").out;
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("   "));
    for command in commands
        .filter_map(|line| line.split_whitespace().next())
        .filter(|&name| name != "help")
        .chain(["metrics list", "metrics show", "metrics install"])
    {
        machine.ok(&format!("{command} --help")).says("Example:");
    }
    machine.ok("completions zsh").says("to-perfetto");
    machine.ok("manual man");
    assert!(machine.path("man/gputrace-record.1").exists());
}

#[test]
fn the_library_examples_run_as_the_docs_show_them() {
    let example = |name: &str| {
        Some(Path::new(GPUTRACE).with_file_name("examples").join(name)).filter(|path| path.exists())
    };
    let (measure, read) = need!(
        "the examples, which a plain `cargo test` builds",
        example("measure").zip(example("read"))
    );
    let machine = Machine::with("tgl burst_ms=100000");
    let active = machine
        .sh(measure.to_str().unwrap())
        .exits(0)
        .out
        .split("EuActive ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap();
    assert_near(&active.into(), 70.0, 0.1);
    let listed = machine
        .sh(&format!("{} {}", read.display(), fixture("vector_add")))
        .exits(0)
        .says("VectorAdd 10 Some(Float(6");
    assert_eq!(
        listed.out.lines().count() as u64 - 1,
        machine.info(&fixture("vector_add"))["reports"]
    );
    let page = std::fs::read_to_string(source("docs/library.md")).unwrap();
    for (block, file) in blocks(&page, "rust")
        .into_iter()
        .zip(["record/examples/measure.rs", "query/examples/read.rs"])
    {
        assert!(std::fs::read_to_string(source(file)).unwrap().ends_with(block), "{file}");
    }
}
