//! Measures how far attributed `EuActive` is from the truth, on synthetic runs.

use std::time::Instant;

use gputrace_query::{Filter, Metrics, Session, Timeline};
use gputrace_synthetic::scenarios::{HARD, PLAIN};
use gputrace_synthetic::{Kernel, Simulation};

const SEEDS: u64 = 100;

/// Each kernel's error and bound, or `None` where no figure is given; and the seconds taken.
fn errors(simulation: &Simulation) -> (Vec<Option<(f64, f64)>>, f64) {
    let (trace, truth) = simulation.trace();
    let start = Instant::now();
    let session = Session::new(vec![trace]).unwrap();
    let (metrics, kernels) = (
        Metrics::among(&session, &["EuActive"]),
        Timeline::load(&session, &Filter::default()).unwrap().kernels().unwrap(),
    );
    let error = |kernel: &gputrace_query::Kernel| {
        let (figures, number) =
            (kernel.figures(&metrics), kernel.name["Kernel".len()..].parse::<usize>().unwrap());
        Some(((figures.values[0]?.as_f64() - truth[number]).abs(), figures.bounds[0]?))
    };
    (kernels.iter().map(error).collect(), start.elapsed().as_secs_f64())
}

fn row(name: &str, runs: &[Vec<Option<(f64, f64)>>], held: String) {
    let given: Vec<_> = runs.iter().flatten().flatten().copied().collect();
    let mean =
        |part: fn(&(f64, f64)) -> f64| given.iter().map(part).sum::<f64>() / given.len() as f64;
    let (worst, withheld) = (
        given.iter().map(|figure| figure.0).fold(0.0, f64::max),
        runs.iter().flatten().count() - given.len(),
    );
    println!(
        "| {name} | {:.2} | {worst:.2} | {:.2} | {held} | {withheld} |",
        mean(|figure| figure.0),
        mean(|figure| figure.1)
    );
}

fn main() {
    let holds = |figure: &&Option<(f64, f64)>| figure.is_none_or(|(error, bound)| error <= bound);
    println!(
        "| Mix | Mean error | Worst error | Mean bound | Bounds hold | No figure |\n|---|---|---|---|---|---|"
    );
    for (name, make) in PLAIN.into_iter().chain(HARD) {
        let runs: Vec<_> = (0..SEEDS).map(|seed| errors(&make(seed)).0).collect();
        row(
            name,
            &runs,
            format!(
                "{} of {SEEDS} runs",
                runs.iter().filter(|run| run.iter().all(|figure| holds(&figure))).count()
            ),
        );
    }
    for (count, launches) in [(200, 100_000), (2_000, 100_000), (2_000, 1_000_000)] {
        let mut many = Simulation::four_kernels(10_000, launches, 1);
        let kernel = |index: usize| Kernel {
            name: format!("Kernel{index}"),
            active: (index * 37 % 90 + 5) as f64,
            ..many.kernels[index % 4].clone()
        };
        many.kernels = (0..count).map(kernel).collect();
        let (run, seconds) = errors(&many);
        let held = format!("{} of {count} kernels", run.iter().filter(holds).count());
        row(&format!("{count} kernels, {launches} launches ({seconds:.1} s)"), &[run], held);
    }
}
