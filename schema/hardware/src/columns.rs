//! Evaluates a program over many intervals at once.
//!
//! Whole numbers below 2^52 are exact in `f64`, and so are their truncated quotients. Each
//! step therefore runs as a SIMD loop over floats and checks that bound. A batch that passes
//! it anywhere is evaluated again with [`Program::evaluate`], so results never differ.

use multiversion::multiversion;

use crate::program::Node;
use crate::value::Operator;
use crate::{Layout, Program, Sums, Value};

const EXACT_BELOW: f64 = (1u64 << 52) as f64;

/// One metric over a batch of intervals.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// It cannot be computed on this device.
    Absent,
    /// Whole numbers.
    Integers(&'a [f64]),
    /// Finite floats.
    Floats(&'a [f64]),
    /// Values from the reference evaluator.
    Exact(&'a [Option<Value>]),
}

impl Column<'_> {
    /// The value in one row.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Value> {
        match self {
            Self::Absent => None,
            Self::Integers(rows) => Some(Value::Integer(rows[row] as i64 as u128)),
            Self::Floats(rows) => Some(Value::Float(rows[row])),
            Self::Exact(rows) => rows[row],
        }
    }
}

/// Working memory for one thread.
#[derive(Debug)]
pub struct ColumnEvaluator<'a> {
    program: &'a Program,
    steps: Vec<Vec<f64>>,
    exact: Vec<Vec<Option<Value>>>,
}

impl<'a> ColumnEvaluator<'a> {
    /// Rows per batch at which the working memory stays in cache.
    pub const BATCH: usize = 256;

    /// An evaluator for this program.
    pub fn new(program: &'a Program) -> Self {
        Self { program, steps: vec![Vec::new(); program.nodes.len()], exact: Vec::new() }
    }

    /// A column per output. `input` gives the advances of each of [`Program::inputs`].
    pub fn evaluate<'i>(&mut self, input: impl Fn(usize) -> &'i [u64]) -> Vec<Column<'_>> {
        let ticks = input(Layout::TIME);
        if ticks.contains(&0) || !self.run(ticks.len(), &input) {
            return self.run_exactly(ticks.len(), &input);
        }
        let column = |output: &crate::Output| match output.node {
            None => Column::Absent,
            Some(node) if output.metric.integer => Column::Integers(&self.steps[node]),
            Some(node) => Column::Floats(&self.steps[node]),
        };
        self.program.outputs().iter().map(column).collect()
    }

    fn run<'i>(&mut self, rows: usize, input: &impl Fn(usize) -> &'i [u64]) -> bool {
        self.program.nodes.iter().enumerate().all(|(index, &node)| {
            let (earlier, rest) = self.steps.split_at_mut(index);
            let out = &mut rest[0];
            match node {
                Node::Constant(value) => {
                    out.resize(rows, value.as_f64());
                    value.as_f64().abs() < EXACT_BELOW
                }
                Node::Read(column) => {
                    out.resize(rows, 0.0);
                    widen(input(column), out)
                }
                Node::Apply(operator, left, right) => {
                    out.resize(rows, 0.0);
                    apply(operator, &earlier[left], &earlier[right], out)
                }
            }
        })
    }

    fn run_exactly<'i>(
        &mut self,
        rows: usize,
        input: &impl Fn(usize) -> &'i [u64],
    ) -> Vec<Column<'_>> {
        let inputs = self.program.inputs();
        let mut sums = Sums(vec![0; inputs.last().map_or(0, |last| last + 1)]);
        self.exact = vec![Vec::with_capacity(rows); self.program.outputs().len()];
        for row in 0..rows {
            for &column in &inputs {
                sums.0[column] = input(column)[row];
            }
            for (column, value) in self.exact.iter_mut().zip(self.program.evaluate(&sums)) {
                column.push(value);
            }
        }
        self.exact.iter().map(|column| Column::Exact(column)).collect()
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn widen(input: &[u64], out: &mut [f64]) -> bool {
    let mut seen = 0;
    for (out, &n) in out.iter_mut().zip(input) {
        seen |= n;
        // Putting n in the mantissa of 2^52 converts it without AVX-512.
        *out = f64::from_bits(n | EXACT_BELOW.to_bits()) - EXACT_BELOW;
    }
    seen >> 52 == 0
}

/// Returns whether every result is small enough to be exact.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn apply(operator: Operator, left: &[f64], right: &[f64], out: &mut [f64]) -> bool {
    #[inline(always)]
    fn each(left: &[f64], right: &[f64], out: &mut [f64], f: impl Fn(f64, f64) -> f64) -> bool {
        let mut exact = true;
        for ((out, &x), &y) in out.iter_mut().zip(left).zip(right) {
            *out = f(x, y);
            exact &= out.abs() < EXACT_BELOW;
        }
        exact
    }
    #[inline(always)]
    fn whole(x: f64) -> f64 {
        if x > 0.0 { x.trunc() } else { 0.0 }
    }
    match operator {
        Operator::UAdd => each(left, right, out, |x, y| whole(x) + whole(y)),
        Operator::USub => each(left, right, out, |x, y| whole(whole(x) - whole(y))),
        Operator::UMul => each(left, right, out, |x, y| whole(x * y)),
        Operator::UDiv => {
            each(left, right, out, |x, y| if y < 1.0 { 0.0 } else { whole(whole(x) / whole(y)) })
        }
        Operator::FAdd => each(left, right, out, |x, y| x + y),
        Operator::FSub => each(left, right, out, |x, y| x - y),
        Operator::FMul => each(left, right, out, |x, y| x * y),
        Operator::FDiv => each(left, right, out, |x, y| if y == 0.0 { 0.0 } else { x / y }),
        Operator::FMax => each(left, right, out, f64::max),
        rare => {
            each(left, right, out, |x, y| rare.apply(Value::Float(x), Value::Float(y)).as_f64())
        }
    }
}
