//! Exports, in the programs that read them.

use std::io::{Read, Write};
use std::net::TcpStream;

use gputrace_synthetic::Simulation;
use gputrace_trace::LossKind;

use crate::machine::*;
use crate::queries::simulate;

/// The one row of a query in Perfetto's trace processor.
fn perfetto(machine: &Machine, file: &str, columns: &[&str]) -> Vec<f64> {
    let sql = format!(
        "select {}",
        Vec::from_iter(
            columns.iter().enumerate().map(|(index, column)| format!("({column}) as c{index}"))
        )
        .join(", ")
    );
    let ran = Running::start(
        machine
            .command(reference("tools/perfetto-sql").unwrap())
            .env_remove("LD_PRELOAD")
            .args([file, &sql]),
    )
    .finish()
    .exits(0);
    ran.out
        .lines()
        .nth(1)
        .unwrap()
        .split(',')
        .map(|cell| cell.parse().unwrap_or(f64::NAN))
        .collect()
}

const ERRORS: &str = "select count(*) from stats where value > 0 and severity != 'info'";

#[test]
fn perfetto_loads_both_formats_with_the_right_rows() {
    need!("Perfetto's trace processor", reference("tools/perfetto-sql"));
    let machine = Machine::new();
    for name in ["vector_add", "level_zero", "marks"] {
        let (info, samples) =
            (machine.info(&fixture(name)), machine.rows(&format!("{} --by sample", fixture(name))));
        let work = number(&info["launches"]) + number(&info["transfers"]);
        let (rows, sum) = (
            samples.len() as f64 + 1.0,
            samples.iter().filter_map(|sample| sample["metrics"]["GpuCoreClocks"].as_f64()).sum(),
        );
        let [frames, losses] =
            [machine.rows(&format!("{} --by frame", fixture(name))).len(), loss_kinds(&info).len()]
                .map(|count| count as f64);
        for (format, slices) in [
            ("perfetto", "gpu_slice"),
            ("chrome", "slice where category in ('kernel', 'gpu_memcpy')"),
        ] {
            machine.ok(&format!("to-perfetto {} --format {format} -o out --force", fixture(name)));
            let clocks = "from counter c join counter_track t on t.id = c.track_id where t.name like '%GpuCoreClocks%'";
            let queries = [
                ERRORS,
                &format!("select count(*) from {slices}"),
                "select count(*) from flow",
                &format!("select count(*) {clocks}"),
                &format!("select sum(value) {clocks}"),
                "select count(*) from slice where name like 'frame %'",
                "select count(*) from slice where name in ('paused', 'report_lost', 'buffer_lost')",
                "select count(*) from slice where dur < 0",
            ];
            assert_eq!(
                perfetto(&machine, "out", &queries),
                [0.0, work, work, rows, sum, frames, losses, 0.0],
                "{name} as {format}"
            );
        }
    }
    machine.ok(&format!("to-perfetto {} -o units", fixture("vector_add")));
    let queries = [
        "select count(*) from gpu_counter_track where name = 'EuActive' and unit = '%'",
        "select count(distinct group_id) >= 4 from gpu_counter_group",
    ];
    assert_eq!(perfetto(&machine, "units", &queries), [1.0, 1.0]);
}

#[test]
fn overlapping_queues_and_several_files_export_without_errors() {
    need!("Perfetto's trace processor", reference("tools/perfetto-sql"));
    let machine = Machine::new();
    simulate(
        &machine,
        "one",
        &Simulation {
            queues: 2,
            gap: 0.0,
            jitter_ns: 2_000.0,
            ..Simulation::four_kernels(20_000, 500, 1)
        },
    );
    simulate(
        &machine,
        "two",
        &Simulation { pci_id: 0x64a0, ..Simulation::four_kernels(20_000, 300, 2) },
    );
    for format in ["perfetto", "chrome"] {
        machine.ok(&format!("to-perfetto one two --format {format} -o out --force"));
        let queries = [
            ERRORS,
            "select count(*) from slice where name like 'Kernel_'",
            "select count(*) from counter_track where name like '%EuActive%'",
        ];
        assert_eq!(perfetto(&machine, "out", &queries), [0.0, 800.0, 2.0], "{format}");
    }
}

#[test]
fn a_long_trace_is_averaged_down_and_says_so() {
    let machine = Machine::new();
    simulate(&machine, "long.gputrace", &Simulation::four_kernels(10_000_000, 4_000, 1));
    machine.ok("to-perfetto -o short").says("averaged over 2 samples");
    assert!(!machine.ok("to-perfetto --full-rate -o full").mentions("averaged"));
    let [short, full] = ["short", "full"].map(|name| machine.path(name).metadata().unwrap().len());
    assert!(short * 10 < full * 6);
}

#[test]
fn view_serves_one_file_once_to_the_ui() {
    let machine = Machine::new();
    let view =
        machine.start(&format!("view {} --port 0 --ui http://127.0.0.1:1", fixture("vector_add")));
    let url = wait_for("the address", || Some(view.log("out")).filter(|out| out.ends_with('\n')));
    let (address, path) = url
        .split("url=http://")
        .nth(1)
        .unwrap()
        .split('&')
        .next()
        .unwrap()
        .split_once('/')
        .unwrap();
    assert!(address.starts_with("127.0.0.1:") && url.contains("PinTracksByRegex"));
    let ask = |request: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")
            .unwrap();
        stream.read_to_end(&mut reply).map(|_| reply).unwrap()
    };
    assert!(
        ["POST /status", "GET /", "GET /../other"]
            .iter()
            .all(|request| ask(request).starts_with(b"HTTP/1.1 404"))
    );
    let taken = machine.ok(&format!(
        "view {} --port {}",
        fixture("vector_add"),
        address.split(':').nth(1).unwrap()
    ));
    taken.says("cannot listen").says("Open vector_add.pftrace by hand");
    let reply = ask(&format!("GET /{path}"));
    assert!(
        reply.ends_with(&machine.read("vector_add.pftrace"))
            && String::from_utf8_lossy(&reply)
                .contains("Access-Control-Allow-Origin: http://127.0.0.1:1\r\n")
    );
    view.finish().exits(0).says("ssh -L");
}

#[test]
fn the_report_draws_and_sorts_in_chromium() {
    need!("Chromium", program("chromium"));
    let (machine, mut simulation) = (
        Machine::new(),
        Simulation { pci_id: 0x64a0, ..Simulation::four_kernels(200_000, 200, 1) },
    );
    simulation.kernels[0].name = "</script><script>document.title='owned'</script>".into();
    simulate(&machine, "t.gputrace", &simulation);
    let page = machine.ok("report -o -").out;
    assert!(!page.contains("http:") && !page.contains("https:") && !page.contains("src="));
    let click = "<script>[...document.querySelectorAll('th')].find(h => h.textContent == 'EuActive').click();
        document.title += [...document.querySelectorAll('tbody tr')].map(r => '|' + r.cells[0].firstChild.data.slice(0, 7)).join('') +
        '|' + document.querySelectorAll('circle').length + '|' + document.querySelectorAll('.area').length</script></body>";
    machine.write("page.html", page.replace("</body>", click));
    let browser = "env -u LD_PRELOAD chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile --dump-dom page.html";
    machine
        .sh(browser)
        .exits(0)
        .says("<title>gputrace: ./simulation|Kernel3|Kernel2|Kernel1|&lt;/scrip|4|7</title>");
}

#[test]
fn duckdb_reads_many_traces_as_one_table() {
    let (machine, python) = (Machine::with("tgl"), need!("DuckDB", python_with("duckdb")));
    for name in ["vector_add", "level_zero", "marks"] {
        machine.ok(&format!("to-parquet {} -o job", fixture(name)));
    }
    machine.run(&format!("to-parquet {} -o job", fixture("marks"))).exits(1).says("--force");
    machine.sh("PMI_RANK=3 gputrace record --duration 20ms && gputrace to-parquet -o job").exits(0);
    let documented = std::fs::read_to_string(source("docs/exports.md")).unwrap();
    let duckdb = |sql: &str| {
        machine
            .write("q.sql", sql)
            .sh(&format!(
                "{} -c 'import duckdb; print(duckdb.sql(open(\"q.sql\").read()).fetchall())'",
                python.display()
            ))
            .exits(0)
    };
    duckdb(documented.split("```sql").nth(1).unwrap().split("```").next().unwrap())
        .says("('VectorAdd', 'example', None, 50000000)");
    let reports: f64 = ["vector_add", "level_zero", "marks"]
        .map(fixture)
        .iter()
        .chain([&"trace-1.gputrace".into()])
        .map(|file| number(&machine.info(file)["reports"]) - 1.0)
        .sum();
    let samples = "select count(*), max(rank), typeof(max(EuActive)), typeof(max(GpuTime)) from read_parquet('job/samples/*', union_by_name = true)";
    duckdb(samples).says(&format!("({reports}, 3, 'DOUBLE', 'BIGINT')"));
    duckdb("select distinct units from 'job/metrics/*.parquet' where metric = 'EuActive'")
        .says("[('percent',)]");
}

#[test]
fn parquet_holds_the_csvs_rows_and_true_ranges_in_every_row_group() {
    let (machine, python) = (Machine::new(), need!("DuckDB", python_with("duckdb")));
    // Chunks large and small, and one that a gap cuts short.
    for (chunk_rows, launches, least_groups) in [(4096, 6000, 2), (100, 200, 1)] {
        let simulation = Simulation {
            chunk_rows,
            sample_noise: 0.05,
            losses: vec![(4200, LossKind::BufferLost)],
            ..Simulation::four_kernels(7_000_000, launches, 1)
        };
        simulate(&machine, "run", &simulation);
        machine.sh("rm -rf job && gputrace to-parquet run -o job").exits(0);
        machine.sh("gputrace query run --by sample --format csv > rows.csv").exits(0);
        let script = r#"
import duckdb
duckdb.sql("create view ours as select * exclude (host, rank, device) from 'job/samples/*.parquet'")
duckdb.sql("create table csv as from ours limit 0; copy csv from 'rows.csv' (header)")
assert duckdb.sql("from (from ours except all from csv) union all (from csv except all from ours)").fetchall() == []
groups = "select row_group_num_rows, stats_min_value, stats_max_value, stats_null_count from parquet_metadata('job/samples/*')"
for column in ["start_ns", "EuActive"]:
    values = [row[0] for row in duckdb.sql(f"select {column} from ours").fetchall()]
    found = duckdb.sql(f"{groups} where path_in_schema = '{column}' order by row_group_id").fetchall()
    for rows, least, most, nulls in found:
        own, values = [value for value in values[:rows] if value is not None], values[rows:]
        assert (float(least), float(most), nulls) == (min(own), max(own), rows - len(own))
print(len(found))
"#;
        let ran = machine.write("check.py", script).sh(&format!("{} check.py", python.display()));
        assert!(ran.exits(0).out.trim().parse::<u32>().unwrap() >= least_groups);
    }
}
