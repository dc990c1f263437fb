//! Times and counters for each kernel.

use std::collections::BTreeMap;

use gputrace_trace::SpanKind;

use crate::attribution::Attribution;
use crate::statistics::percent;
use crate::{Error, Estimate, Figures, Metrics, Place, Timeline, Times};

/// All the launches of one kernel on one kind of device.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The name to show.
    pub name: String,
    /// Its whole demangled name.
    pub full_name: String,
    /// Where it ran.
    pub device: String,
    /// Its launches' times.
    pub times: Times,
    /// Its percentage of all kernels' time.
    pub share: Option<f64>,
    /// Launches that are left out because their time was impossible.
    pub invalid: u64,
    /// Its counters, if it ran on a recorded GPU while that was sampled.
    pub estimate: Option<Estimate>,
    /// The part of its time that no sample covers, if it ran on a recorded GPU.
    pub lost_ns: Option<u64>,
}

impl Kernel {
    /// Its metrics.
    pub fn figures(&self, metrics: &Metrics) -> Figures {
        metrics.of_estimate(self.estimate.as_ref())
    }
}

impl Timeline<'_> {
    /// The wanted kernels, by falling total time.
    pub fn kernels(&self) -> Result<Vec<Kernel>, Error> {
        let attribution = Attribution::fit(self)?;
        let mut groups: BTreeMap<_, (&Place, Vec<u64>, u64)> = BTreeMap::new();
        for (place, span) in self.spans(SpanKind::Kernel) {
            let family = place.stream.map(|stream| self.session.streams()[stream].family);
            let elsewhere =
                place.site.device.as_ref().filter(|_| family.is_none()).map(|device| &device.name);
            let (_, durations, invalid) =
                groups.entry((place.kernel, family, elsewhere)).or_insert((place, Vec::new(), 0));
            if span.invalid { *invalid += 1 } else { durations.push(span.duration_ns) }
        }
        let all = self
            .spans
            .iter()
            .filter(|span| self.place(span).kernel.is_some() && self.selection.wants_time(span));
        let all_ns = all.fold(0u64, |sum, span| sum.saturating_add(span.duration_ns));
        let mut kernels = Vec::new();
        for ((kernel, family, _), (place, durations, invalid)) in groups {
            let times = Times::of(durations);
            let estimate = kernel
                .zip(family)
                .and_then(|(kernel, family)| attribution.of_kernel(kernel, family));
            kernels.push(Kernel {
                name: self.selection.name(&place.site).into(),
                full_name: self.selection.full_name(&place.site).into(),
                device: place
                    .site
                    .device
                    .as_ref()
                    .map(|device| device.name.clone())
                    .unwrap_or_default(),
                share: percent(times.total_ns, all_ns),
                lost_ns: family.map(|_| {
                    times.total_ns.saturating_sub(estimate.as_ref().map_or(0, Estimate::covered_ns))
                }),
                times,
                invalid,
                estimate,
            });
        }
        kernels.sort_by(|a, b| {
            b.times.total_ns.cmp(&a.times.total_ns).then_with(|| a.name.cmp(&b.name))
        });
        Ok(kernels)
    }
}
