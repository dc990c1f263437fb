//! The recent past, as raw sums from which any metric at any interval follows.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use gputrace_hardware::{Program, Sampling, Sums};
use gputrace_query::names::KernelName;
use gputrace_record::FlightRing;
use gputrace_trace::{FrameKind, Header, Sealed, SpanKind, TimeRange};

/// The finest interval.
pub const STEP_NS: u64 = 10_000_000;
const KEPT_NS: u64 = 300_000_000_000;
/// What the save key writes.
pub const SAVED_NS: u64 = 10_000_000_000;
/// The busiest kernels are those of so long a time.
pub const KERNEL_NS: u64 = 2_000_000_000;

/// Samples that were added up.
#[derive(Clone)]
pub struct Bucket {
    pub time: TimeRange,
    pub sums: Sums,
}

/// Calls `visit` with each sample of a frame of reports.
pub fn for_each_sample(
    frame: &Sealed,
    sampling: &Sampling,
    mut visit: impl FnMut(TimeRange, &[u8], &[u8]),
) {
    if let Ok(chunk) = frame.to_reports(sampling) {
        chunk.samples(&sampling.layout).for_each(|(time, from, to)| visit(time, from, to));
    }
}

/// One kernel's launches and time.
pub type Busy = (Arc<str>, u64, u64);

pub struct History {
    pub header: Header,
    pub programs: Vec<Program>,
    buckets: Vec<VecDeque<Bucket>>,
    /// For each chunk of events: when it ended, and its kernels.
    kernels: VecDeque<(u64, Vec<Busy>)>,
    pub ring: FlightRing,
    pub now_ns: u64,
    pub losses: u64,
}

impl History {
    pub fn new(header: Header) -> anyhow::Result<Self> {
        let programs = header.streams.iter().map(Sampling::compile).collect::<Result<_, _>>()?;
        let (buckets, ring) =
            (vec![VecDeque::new(); header.streams.len()], FlightRing::new(header.clone()));
        Ok(Self { header, programs, buckets, kernels: VecDeque::new(), ring, now_ns: 0, losses: 0 })
    }

    pub fn add(&mut self, frame: Sealed) {
        let entry = *frame.entry();
        self.losses += frame.summary().losses.len() as u64;
        if entry.kind == FrameKind::REPORTS {
            let (sampling, buckets) = (
                &self.header.streams[entry.stream as usize],
                &mut self.buckets[entry.stream as usize],
            );
            for_each_sample(&frame, sampling, |time, from, to| {
                if buckets.back().is_none_or(|last| {
                    last.time.end != time.start || last.time.end / STEP_NS != time.end / STEP_NS
                }) {
                    buckets.push_back(Bucket { time, sums: Sums::zero(&sampling.layout) });
                }
                buckets.back_mut().into_iter().for_each(|bucket| {
                    bucket.time.end = time.end;
                    bucket.sums.add_interval(&sampling.layout, from, to);
                });
            });
            buckets.drain(
                ..buckets.partition_point(|bucket| {
                    bucket.time.end.saturating_add(KEPT_NS) < entry.time.end
                }),
            );
            self.now_ns = self.now_ns.max(entry.time.end);
        } else if let Ok(chunk) = frame.to_events() {
            let mut totals = vec![(0, 0u64); chunk.sites.len()];
            for span in chunk.spans.iter().filter(|span| !span.invalid) {
                let (count, ns) = &mut totals[span.site as usize];
                (*count, *ns) = (*count + 1, ns.saturating_add(span.duration_ns));
            }
            let kernels =
                chunk.sites.iter().zip(totals).filter(|(site, _)| site.kind == SpanKind::Kernel);
            self.kernels.push_back((
                entry.time.end,
                kernels
                    .map(|(site, (count, ns))| {
                        (KernelName::new(&site.name).plain.into(), count, ns)
                    })
                    .collect(),
            ));
            self.now_ns = self.now_ns.max(if self.buckets.is_empty() { entry.time.end } else { 0 });
        }
        self.kernels.retain(|(end, _)| end.saturating_add(KERNEL_NS) >= self.now_ns);
        self.ring.push(frame);
        self.ring.expire(self.now_ns.saturating_sub(SAVED_NS));
    }

    /// Every metric in each of the last `count` intervals up to `until_ns`, oldest first. Counts are per second.
    pub fn series(
        &self,
        stream: usize,
        interval_ns: u64,
        count: usize,
        until_ns: u64,
    ) -> Vec<Option<Vec<Option<f64>>>> {
        let (Some(buckets), Some(program)) = (self.buckets.get(stream), self.programs.get(stream))
        else {
            return Vec::new();
        };
        let (last, mut totals) = (until_ns / interval_ns, vec![None::<(u64, Sums)>; count]);
        for bucket in buckets.iter().rev().filter(|bucket| bucket.time.end <= until_ns) {
            let Some(place) = (count as u64).checked_sub(last - bucket.time.end / interval_ns + 1)
            else {
                break;
            };
            let (ns, sums) = totals[place as usize].get_or_insert_default();
            *ns += bucket.time.ns();
            sums.add(&bucket.sums);
        }
        let evaluate = |(ns, sums): (u64, Sums)| {
            let values = program.outputs().iter().zip(program.evaluate(&sums));
            values
                .map(|(output, value)| {
                    Some(
                        value?.as_f64()
                            * if output.metric.is_ratio() { 1.0 } else { 1e9 / ns.max(1) as f64 },
                    )
                })
                .collect()
        };
        totals.into_iter().map(|total| total.map(evaluate)).collect()
    }

    /// By falling time.
    pub fn busiest(&self) -> Vec<Busy> {
        let mut totals: HashMap<&Arc<str>, (u64, u64)> = HashMap::new();
        for (name, count, ns) in self.kernels.iter().flat_map(|(_, kernels)| kernels) {
            let total = totals.entry(name).or_default();
            *total = (total.0 + count, total.1.saturating_add(*ns));
        }
        let mut busiest: Vec<_> =
            totals.into_iter().map(|(name, (count, ns))| (Arc::clone(name), count, ns)).collect();
        busiest.sort_by(|a, b| b.2.cmp(&a.2).then(a.0.cmp(&b.0)));
        busiest
    }
}
