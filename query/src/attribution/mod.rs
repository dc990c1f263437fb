//! Shares out the counters of samples among the kernels that ran in them.
//!
//! A sample's advance in a raw counter is close to the sum, over what ran in it, of a rate per
//! clock times the clocks that it ran for. Many samples determine those rates by least squares,
//! even when every kernel is far shorter than a sample. docs/attribution.md has the method.

mod classes;
mod estimate;
mod fit;
mod launches;
mod observe;
mod offset;
mod residuals;
mod schedule;
mod solve;

use std::collections::HashMap;

use gputrace_trace::{Span, SpanKind, TimeRange};

pub use estimate::{Basis, Estimate};
use fit::Model;

use crate::{Error, Timeline};

/// The rows of a chunk that `time` overlaps, each with the share of that row which it covers.
pub(crate) fn touched(times: &[u64], time: TimeRange) -> impl Iterator<Item = (usize, f64)> {
    let first = times.partition_point(|&ns| ns <= time.start).saturating_sub(1);
    let samples = times[first..]
        .windows(2)
        .map(|times| TimeRange { start: times[0], end: times[1] })
        .zip(first..);
    let shares = samples.take_while(move |(sample, _)| sample.start < time.end);
    shares
        .map(move |(sample, row)| (row, sample.within(time).ns() as f64 / sample.ns() as f64))
        .filter(|(_, share)| *share > 0.0)
}

/// A fitted model for each stream on which wanted kernels ran.
pub(crate) struct Attribution<'a> {
    timeline: &'a Timeline<'a>,
    models: Vec<Option<Model>>,
    /// By kernel and family of streams.
    kernels: HashMap<(usize, usize), Option<Estimate>>,
}

impl<'a> Attribution<'a> {
    pub fn fit(timeline: &'a Timeline<'a>) -> Result<Self, Error> {
        let (mut models, mut kernels) = (Vec::new(), HashMap::new());
        for (index, stream) in timeline.session.streams().iter().enumerate() {
            let wanted = timeline
                .valid_spans(SpanKind::Kernel)
                .any(|(place, _)| place.stream == Some(index));
            let model = wanted.then(|| Model::fit(timeline, index)).transpose()?;
            for (kernel, estimate) in model.iter().flat_map(Model::kernels) {
                Estimate::accumulate(
                    kernels.entry((kernel, stream.family)).or_default(),
                    Some(&estimate),
                );
            }
            models.push(model);
        }
        Ok(Self { timeline, models, kernels })
    }

    /// The counters of a kernel's launches in the filter's time.
    pub fn of_kernel(&self, kernel: usize, family: usize) -> Option<Estimate> {
        self.kernels.get(&(kernel, family))?.clone()
    }

    /// The counters of single launches, which should be in order of start.
    pub fn of_launches(&self, spans: &[&Span]) -> Result<Vec<Option<Estimate>>, Error> {
        let mut decoded = launches::Decoded::default();
        let estimate = |span: &&Span| {
            let place = self.timeline.place(span);
            match place
                .stream
                .and_then(|stream| self.models[stream].as_ref())
                .filter(|_| !span.invalid)
            {
                Some(model) => model.of_launch(self.timeline, span, &mut decoded),
                None => Ok(None),
            }
        };
        spans.iter().map(estimate).collect()
    }
}
