//! Times and counters for each kernel.

use std::collections::BTreeMap;

use rayon::prelude::*;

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
        let (attribution, timed) = rayon::join(|| Attribution::fit(self), || self.timed_kernels());
        let (attribution, mut kernels) = (attribution?, Vec::new());
        for (place, mut kernel) in timed {
            if let (Some(number), Some(family)) = (place.kernel, self.family(place)) {
                kernel.estimate = attribution.of_kernel(number, family);
                let covered_ns = kernel.estimate.as_ref().map_or(0, Estimate::covered_ns);
                kernel.lost_ns = Some(kernel.times.total_ns.saturating_sub(covered_ns));
            }
            kernels.push(kernel);
        }
        kernels.sort_by(|a, b| {
            b.times.total_ns.cmp(&a.times.total_ns).then_with(|| a.name.cmp(&b.name))
        });
        Ok(kernels)
    }

    fn family(&self, place: &Place) -> Option<usize> {
        place.stream.map(|stream| self.session.streams()[stream].family)
    }

    /// The wanted kernels without their counters, each with one of its places.
    fn timed_kernels(&self) -> Vec<(&Place, Kernel)> {
        let (mut by_place, mut all_ns) = (vec![(Vec::new(), 0); self.places.len()], 0u64);
        for span in self.spans.iter().filter(|span| self.selection.wants_time(span)) {
            let (place, (durations, invalid)) =
                (self.place(span), &mut by_place[span.site as usize]);
            if place.kernel.is_some() {
                all_ns = all_ns.saturating_add(span.duration_ns);
                match (place.wanted, span.invalid) {
                    (true, true) => *invalid += 1,
                    (true, false) => durations.push(span.duration_ns),
                    (false, _) => {}
                }
            }
        }
        let mut groups: BTreeMap<_, (&Place, Vec<u64>, u64)> = BTreeMap::new();
        for (place, (durations, invalid)) in self.places.iter().zip(by_place) {
            if invalid > 0 || !durations.is_empty() {
                let (family, device) = (self.family(place), place.site.device.as_ref());
                let elsewhere = device.filter(|_| family.is_none()).map(|device| &device.name);
                let group = groups.entry((place.kernel, family, elsewhere)).or_insert((
                    place,
                    Vec::new(),
                    0,
                ));
                group.1.extend(durations);
                group.2 += invalid;
            }
        }
        let timed = groups.into_par_iter().map(|(_, (place, durations, invalid))| {
            let (site, times) = (&place.site, Times::of(durations));
            let kernel = Kernel {
                name: self.selection.name(site).into(),
                full_name: self.selection.full_name(site).into(),
                device: site.device.as_ref().map(|device| device.name.clone()).unwrap_or_default(),
                share: percent(times.total_ns, all_ns),
                times,
                invalid,
                estimate: None,
                lost_ns: None,
            };
            (place, kernel)
        });
        timed.collect()
    }
}
