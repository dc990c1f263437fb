//! The arithmetic of equations, and the fast evaluator against the plain one.

use gputrace_hardware::*;

fn device(pci_id: u16) -> Device {
    let nominal =
        Device::nominal(Platform::find(pci_id).unwrap(), pci_id, Topology::uniform(8, 16));
    Device { l3_bank_mask: Some(0xff), compute_engines: Some(1), copy_engines: Some(1), ..nominal }
}

fn evaluate(equation: &str, integer: bool) -> Result<Option<Value>, Error> {
    let metric =
        Metric { symbol: "M".into(), equation: equation.into(), integer, ..Metric::default() };
    let sampling = Sampling::new(
        device(0x56a0),
        MetricSet { metrics: vec![metric], ..MetricSet::default() },
        2,
    )?;
    Ok(sampling.compile()?.evaluate(&Sums(vec![1 << 40; 60]))[0])
}

#[test]
fn arithmetic_is_exact_and_never_wraps_or_divides_by_zero() {
    for (equation, value) in [
        ("A 7 READ A 8 READ UMUL 3 UADD", (1 << 80) + 3),
        ("3 5 USUB", 0),
        ("7 0 UDIV", 0),
        ("7 2 FDIV 3 UMUL", 10),
        ("7 2 FDIV 1 UDIV 3 UMUL", 9),
        ("0x3F 4 >> 1 << true AND", 0),
        ("$GtSlice1 $GtSlice2 UADD $GtSlice1XeCore3 UADD $GtXeCore8 UADD", 2),
        ("$SliceTotalCount 10 UMUL $L3NodeTotalCount UADD", 22),
    ] {
        assert_eq!(evaluate(equation, true).unwrap(), Some(Value::Integer(value)), "{equation}");
    }
    assert_eq!(evaluate("3 5 FSUB 0 FDIV 3 5 FSUB FADD", false).unwrap(), Some(Value::Float(-2.0)));
    assert_eq!(evaluate("$GpuMaxFrequency", true).unwrap(), None);
    for invalid in [
        "",
        "1 2",
        "1 UADD",
        "A READ",
        "1 2 XOR",
        &"1 ".repeat(100),
        &format!("1{}", " 1 UADD".repeat(600)),
    ] {
        assert!(evaluate(invalid, true).is_err(), "{invalid}");
    }
}

pub fn assert_columns_equal_reference(sampling: &Sampling, random: &mut fastrand::Rng) {
    let (program, width) = (sampling.compile().unwrap(), sampling.layout.fields().len());
    let mut evaluator = ColumnEvaluator::new(&program);
    for bits in [3, 20, 40, 64] {
        let value = |random: &mut fastrand::Rng| random.u64(..) >> (64 - bits);
        let mut columns: Vec<Vec<u64>> =
            (0..width).map(|_| (0..9).map(|_| value(random)).collect()).collect();
        columns[Layout::TIME].iter_mut().for_each(|ticks| *ticks |= u64::from(bits != 40));
        let fast = evaluator.evaluate(|column| &columns[column]);
        for row in 0..9 {
            let plain = program.evaluate(&Sums(columns.iter().map(|column| column[row]).collect()));
            assert_eq!(
                Vec::from_iter(fast.iter().map(|column| column.get(row))),
                plain,
                "{}",
                sampling.set.symbol
            );
        }
    }
}

#[test]
fn basic_has_the_same_names_and_values_either_way_on_every_platform() {
    let mut random = fastrand::Rng::with_seed(1);
    for platform in PLATFORMS {
        assert!(
            platform.pci_ids.iter().all(|&id| Platform::find(id).unwrap().key == platform.key),
            "an id is in two rows"
        );
        let sampling = Sampling::new(device(platform.pci_ids[0]), basic_set(platform), 2).unwrap();
        let names = Vec::from_iter(
            sampling.set.metrics.iter().take(6).map(|metric| metric.symbol.as_str()),
        );
        assert_eq!(
            names,
            ["GpuTime", "GpuCoreClocks", "AvgGpuCoreFrequency", "GpuBusy", "EuActive", "EuStall"]
        );
        assert!(sampling.compile().unwrap().outputs().iter().all(Output::is_computable));
        (0..20).for_each(|_| assert_columns_equal_reference(&sampling, &mut random));
    }
}

#[test]
fn every_one_of_intels_sets_loads_and_evaluates() {
    let catalog = Catalog::scan(&need!(
        "Intel's metric sets",
        crate::machine::folder_in("GPUTRACE_METRICS_DIR")
    ));
    let (mut random, mut count) = (fastrand::Rng::with_seed(2), 0);
    for (name, path) in catalog.files() {
        let platform = PLATFORMS
            .iter()
            .find(|platform| platform.definitions.first() == Some(&name.as_str()))
            .unwrap();
        for set in Catalog::load(path).unwrap() {
            let sampling = Sampling::new(device(platform.pci_ids[0]), set, 2).unwrap();
            let program = sampling.compile().unwrap();
            assert!(
                program.outputs().iter().all(Output::is_computable),
                "{name} {}",
                sampling.set.symbol
            );
            assert_columns_equal_reference(&sampling, &mut random);
            count += 1;
        }
    }
    assert_eq!((catalog.files().len(), count), (41, 3218));
}

#[test]
fn basic_equals_compute_basic_where_both_count_the_same() {
    let catalog = Catalog::scan(&need!(
        "Intel's metric sets",
        crate::machine::folder_in("GPUTRACE_METRICS_DIR")
    ));
    let mut random = fastrand::Rng::with_seed(3);
    for platform in PLATFORMS.iter().filter(|platform| !platform.definitions.is_empty()) {
        let sets = catalog.sets(platform).unwrap();
        let [ours, intels] = ["Basic", "ComputeBasic"].map(|name| {
            Sampling::new(
                device(platform.pci_ids[0]),
                sets.iter().find(|set| set.symbol == name).unwrap().clone(),
                2,
            )
            .unwrap()
        });
        let sums =
            Sums((0..ours.layout.fields().len()).map(|_| random.u64(1 << 28..1 << 30)).collect());
        let (basic, reference) = (ours.compile().unwrap(), intels.compile().unwrap());
        let (values, expected) = (basic.evaluate(&sums), reference.evaluate(&sums));
        let shared: Vec<_> = basic
            .outputs()
            .iter()
            .zip(values)
            .filter_map(|(output, value)| {
                Some((output, value, expected[reference.find(&output.metric.symbol)?]))
            })
            .collect();
        assert!(shared.len() >= 9, "{}", platform.key);
        shared.iter().for_each(|(output, value, expected)| {
            assert_eq!(value, expected, "{} {}", platform.key, output.metric.symbol)
        });
        // Every write of ours is to a register that Intel's sets write too.
        let known: Vec<_> = sets[1..]
            .iter()
            .flat_map(|set| &set.blocks)
            .flat_map(|block| block.registers.iter().map(|write| (block.kind, write.0)))
            .collect();
        assert!(
            ours.set.blocks.iter().all(|block| block
                .registers
                .iter()
                .all(|write| known.contains(&(block.kind, write.0)))),
            "{}",
            platform.key
        );
    }
}
