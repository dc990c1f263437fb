//! A hardware configuration with the equations that interpret it.

/// One derived figure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metric {
    /// The key, such as `EuActive`.
    pub symbol: String,
    /// What it means.
    pub description: String,
    /// A path with `/` that groups related metrics.
    pub group: String,
    /// Such as `percent`, `bytes` or `hz`.
    pub units: String,
    /// Whether the result is a whole number.
    pub integer: bool,
    /// Postfix equation over raw counters, device variables and earlier metrics.
    pub equation: String,
    /// Equation over device variables; the metric is hidden where it gives 0. Empty means always.
    pub availability: String,
}

/// The three lists that i915 checks separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterKind {
    /// Signal routing (NOA).
    Mux,
    /// Boolean counter logic, and the event selectors from Xe2 on.
    Boolean,
    /// Flexible execution unit counters.
    Flex,
}

/// An address and the value to write there.
pub type Register = (u32, u32);

/// Register writes. Blocks of one kind are alternatives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterBlock {
    /// Which list they belong to.
    pub kind: RegisterKind,
    /// As [`Metric::availability`].
    pub availability: String,
    /// The available block with the lowest number is used.
    pub priority: u32,
    /// Writes in order, with repeats.
    pub registers: Vec<Register>,
}

/// What one recording counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MetricSet {
    /// The key, such as `ComputeBasic`.
    pub symbol: String,
    /// Name for people.
    pub name: String,
    /// Intel's id for the configuration; empty for built-in sets.
    pub uuid: String,
    /// Whether it programs a media unit instead of the render and compute unit.
    pub media: bool,
    /// The metrics, each after those that it refers to.
    pub metrics: Vec<Metric>,
    /// The hardware programming.
    pub blocks: Vec<RegisterBlock>,
}

impl Metric {
    /// Whether it is a share or a rate, which has no value over an interval of no length.
    pub fn is_ratio(&self) -> bool {
        !self.integer || self.units == "hz"
    }
}
