//! `metrics list`, `show` and `install`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use gputrace_hardware::{Catalog, parse_sets};

use crate::machine::*;

#[test]
fn the_built_in_set_needs_no_files_and_others_say_how_to_get_them() {
    let machine = Machine::with("lnl");
    machine.ok("metrics list").says("lnl Basic").says("metrics install");
    machine.ok("metrics show XVE_ACTIVE").says("EuActive (percent)");
    machine
        .run("record --metric-set ComputeBasic")
        .exits(1)
        .says("gputrace metrics install --platform lnl");
    Machine::new().ok("metrics show Basic --platform 0x9a49").says("Tiger Lake");
}

#[test]
fn sets_are_found_by_metric() {
    let machine = Machine::new().env(
        "GPUTRACE_METRICS_DIR",
        need!("Intel's metric sets", folder_in("GPUTRACE_METRICS_DIR")),
    );
    machine
        .ok("metrics list L3_HIT --platform bmg")
        .says("bmg ComputeBasic")
        .says("VectorEngineProfile");
    machine
        .run("metrics show ComputeBasik --platform tgl")
        .exits(1)
        .says("nearest are: ComputeBasic");
}

/// Answers requests on loopback with one file, under one path.
fn serve(path: &'static str, body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(8) {
            let request: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = if request[0].starts_with(&format!("GET {path} ")) {
                (200, body.as_str())
            } else {
                (404, "")
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    url
}

#[test]
fn install_takes_just_what_is_needed_and_checks_it() {
    let sets = need!("Intel's metric sets", folder_in("GPUTRACE_METRICS_DIR"));
    let genuine = Catalog::read(&sets.join("xe/oa-lnl.xml.zst")).unwrap();
    let tarball = Machine::new();
    tarball.write("oa-lnl.xml", &genuine).sh("tar czf sets.tar.gz oa-lnl.xml").exits(0);
    let sources = [
        serve("/lib/xe/oa-configs/oa-lnl.xml", genuine.clone()),
        serve("/oa-lnl.xml", genuine.clone()),
    ];
    for source in sources
        .into_iter()
        .chain([sets, tarball.path("sets.tar.gz")].map(|path| path.display().to_string()))
    {
        let machine = Machine::with("lnl");
        machine.ok(&format!("metrics install --from {source}")).says("installed 1 file");
        machine.ok("record --duration 10ms --metric-set VectorEngineProfile");
    }
    let machine = Machine::with("lnl");
    machine
        .run(&format!("metrics install --from {}", serve("/oa-lnl.xml", genuine + " ")))
        .exits(1)
        .says("SHA-256");
    machine
        .run(&format!("metrics install --from {}", serve("/other", String::new())))
        .exits(1)
        .says("does not have oa-lnl.xml");
    assert!(!machine.system("metrics").exists());
}

#[test]
fn definitions_are_read_as_editors_save_them_and_within_limits() {
    let text = "<metrics>\n<set symbol_name='S'>\n<counter symbol_name='C' data_type='uint64' equation='1 2 &amp;&amp;'/></set></metrics>";
    assert_eq!(
        parse_sets(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(),
        parse_sets(text).unwrap()
    );
    assert!(
        parse_sets(&"<a>".repeat(100_000)).unwrap_err().to_string().contains("nest more than 32")
    );
    assert!(parse_sets(&text[..60]).is_err());
}
