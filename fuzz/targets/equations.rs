//! Equations, one metric to a line. The fast evaluator must agree with the plain one.
#![no_main]

use gputrace_hardware::*;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let metric = |(index, equation): (usize, &str)| Metric {
        symbol: format!("M{index}"),
        equation: equation.into(),
        integer: index % 2 == 0,
        ..Metric::default()
    };
    let set = MetricSet {
        metrics: text.lines().enumerate().map(metric).collect(),
        ..MetricSet::default()
    };
    let device = Device::nominal(Platform::find(0x56a0).unwrap(), 0x56a0, Topology::uniform(8, 16));
    let Ok(program) = Sampling::new(device, set, 2).and_then(|sampling| sampling.compile()) else {
        return;
    };
    for value in [0, 3, 1 << 31, 1 << 40, u64::MAX] {
        let (sums, mut evaluator) =
            (Sums((0..80).map(|column| value ^ column).collect()), ColumnEvaluator::new(&program));
        let fast = evaluator.evaluate(|column| &sums.0[column..=column]);
        assert_eq!(
            Vec::from_iter(fast.iter().map(|column| column.get(0))),
            program.evaluate(&sums)
        );
    }
});
