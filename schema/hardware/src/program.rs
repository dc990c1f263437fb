//! A metric set compiled for one device.

use std::collections::HashMap;

use crate::equation::{self, Token};
use crate::value::Operator;
use crate::{Error, Layout, Metric, MetricSet, Sums, Value, Variables, canonical_name};

/// Intel's largest set needs a few hundred.
const MAX_NODES: usize = 16_384;

/// One step. Operands are indices of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Constant(Value),
    Read(usize),
    Apply(Operator, usize, usize),
}

/// A metric that exists on the device.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its definition.
    pub metric: Metric,
    /// `None` if it needs a device fact that the trace lacks.
    pub(crate) node: Option<usize>,
}

impl Output {
    /// Whether it can have a value at all.
    pub fn is_computable(&self) -> bool {
        self.node.is_some()
    }
}

/// Equations with variables folded in, ready to run on any span of time.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) nodes: Vec<Node>,
    outputs: Vec<Output>,
}

struct Compiler<'a> {
    nodes: Vec<Node>,
    layout: Option<&'a Layout>,
    variables: &'a Variables,
    earlier: HashMap<&'a str, Option<usize>>,
}

impl Compiler<'_> {
    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn integer(&mut self, n: u64) -> usize {
        self.push(Node::Constant(Value::Integer(n.into())))
    }

    fn apply(&mut self, operator: Operator, left: usize, right: usize) -> usize {
        self.push(match (self.nodes[left], self.nodes[right]) {
            (Node::Constant(a), Node::Constant(b)) => Node::Constant(operator.apply(a, b)),
            _ => Node::Apply(operator, left, right),
        })
    }

    fn equation(&mut self, owner: &str, text: &str) -> Result<Option<usize>, Error> {
        let invalid = |reason| Error::Equation { metric: owner.into(), reason };
        if self.nodes.len() > MAX_NODES {
            return Err(invalid(format!("its set exceeds {MAX_NODES} steps")));
        }
        let mut stack = Vec::new();
        for token in equation::parse(text).map_err(invalid)? {
            let node = match token {
                Token::Number(n) => Some(self.integer(n)),
                Token::Read(name) => {
                    let column = self.layout.and_then(|layout| layout.column(&name));
                    column.map(|column| self.push(Node::Read(column)))
                }
                Token::Name(name) => match self.earlier.get(name) {
                    Some(&node) => node,
                    None => self.variables.get(name).map(|&n| self.integer(n)),
                },
                Token::Operator(operator) => match (stack.pop().flatten(), stack.pop().flatten()) {
                    (Some(right), Some(left)) => Some(self.apply(operator, left, right)),
                    _ => None,
                },
            };
            stack.push(node);
        }
        Ok(stack.pop().flatten())
    }

    /// Converts to the metric's declared type, by adding a zero of that type.
    fn convert(&mut self, node: usize, integer: bool) -> usize {
        if self.nodes[node].is_integer() == integer {
            return node;
        }
        let zero = self.integer(0);
        self.apply(if integer { Operator::UAdd } else { Operator::FAdd }, node, zero)
    }
}

impl Node {
    pub(crate) fn is_integer(self) -> bool {
        match self {
            Self::Constant(value) => matches!(value, Value::Integer(_)),
            Self::Read(_) => true,
            Self::Apply(operator, ..) => operator.gives_integer(),
        }
    }
}

/// Evaluates an availability equation; `None` if it needs an unknown variable.
pub(crate) fn available(
    owner: &str,
    text: &str,
    variables: &Variables,
) -> Result<Option<bool>, Error> {
    if text.trim().is_empty() {
        return Ok(Some(true));
    }
    let mut compiler =
        Compiler { nodes: Vec::new(), layout: None, variables, earlier: HashMap::new() };
    Ok(match compiler.equation(owner, text)?.map(|node| compiler.nodes[node]) {
        Some(Node::Constant(value)) => Some(value.as_f64() != 0.0),
        _ => None,
    })
}

impl Program {
    pub(crate) fn compile(
        set: &MetricSet,
        layout: &Layout,
        variables: &Variables,
    ) -> Result<Self, Error> {
        let mut compiler = Compiler {
            nodes: Vec::new(),
            layout: Some(layout),
            variables,
            earlier: HashMap::new(),
        };
        let mut outputs = Vec::new();
        for metric in &set.metrics {
            // Hidden metrics are compiled too, because visible ones refer to them.
            let node = compiler.equation(&metric.symbol, &metric.equation)?;
            let node = node.map(|node| compiler.convert(node, metric.integer));
            compiler.earlier.insert(&metric.symbol, node);
            match available(&metric.symbol, &metric.availability, variables)? {
                Some(false) => {}
                known => outputs.push(Output { metric: metric.clone(), node: known.and(node) }),
            }
        }
        let whole = Self { nodes: compiler.nodes, outputs };
        Ok(whole.select(&Vec::from_iter(0..whole.outputs.len())))
    }

    /// A program with only these outputs, in this order, and only the steps that they need.
    pub fn select(&self, outputs: &[usize]) -> Self {
        let mut needed = vec![false; self.nodes.len()];
        for node in outputs.iter().filter_map(|&output| self.outputs[output].node) {
            needed[node] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let (true, &Node::Apply(_, left, right)) = (needed[index], node) {
                (needed[left], needed[right]) = (true, true);
            }
        }
        let (mut nodes, mut moved) = (Vec::new(), vec![0; self.nodes.len()]);
        for (index, &node) in self.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
            moved[index] = nodes.len();
            nodes.push(match node {
                Node::Apply(operator, left, right) => {
                    Node::Apply(operator, moved[left], moved[right])
                }
                leaf => leaf,
            });
        }
        let output = |&index: &usize| {
            let Output { metric, node } = self.outputs[index].clone();
            Output { metric, node: node.map(|node| moved[node]) }
        };
        Self { nodes, outputs: outputs.iter().map(output).collect() }
    }

    /// The metrics that it computes.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// Finds an output by its symbol, or else by any generation's spelling of it.
    pub fn find(&self, name: &str) -> Option<usize> {
        let symbols = || self.outputs.iter().map(|output| output.metric.symbol.as_str());
        symbols().position(|symbol| symbol == name).or_else(|| {
            let wanted = canonical_name(name);
            symbols().position(|symbol| canonical_name(symbol) == wanted)
        })
    }

    /// The layout columns that it reads, in ascending order, with the timestamp.
    pub fn inputs(&self) -> Vec<usize> {
        let mut columns = vec![Layout::TIME];
        for node in &self.nodes {
            if let Node::Read(column) = node {
                columns.push(*column);
            }
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Every output from estimated counts. Nothing is truncated, since a short kernel's counts
    /// can be too small for whole numbers.
    pub fn estimate(&self, counts: &[f64]) -> Vec<Option<f64>> {
        let mut values: Vec<f64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Constant(value) => value.as_f64(),
                Node::Read(column) => counts[column],
                Node::Apply(operator, left, right) => {
                    operator.apply_real(values[left], values[right])
                }
            });
        }
        self.outputs
            .iter()
            .map(|output| Some(values[output.node?]).filter(|value| value.is_finite()))
            .collect()
    }

    /// Every output over one span of time.
    pub fn evaluate(&self, sums: &Sums) -> Vec<Option<Value>> {
        let mut values: Vec<Value> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Constant(value) => value,
                Node::Read(column) => {
                    Value::Integer(sums.0.get(column).copied().unwrap_or(0).into())
                }
                Node::Apply(operator, left, right) => operator.apply(values[left], values[right]),
            });
        }
        let value = |output: &Output| {
            let defined = sums.ticks() > 0 || !output.metric.is_ratio();
            output
                .node
                .map(|node| values[node])
                .filter(|value| defined && value.as_f64().is_finite())
        };
        self.outputs.iter().map(value).collect()
    }
}
