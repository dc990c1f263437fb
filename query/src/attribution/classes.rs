//! Sorts one GPU's launches and transfers into classes, each taken to run at one rate.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt};
use gputrace_trace::Span;
use rayon::prelude::*;

use crate::{Place, Timeline};

/// The solver's time grows with the cube of this. Classes beyond it, the shortest, are pooled.
const MAX_CLASSES: usize = 2560;
/// Spans are gone through in parts of a fixed size, so that sums do not depend on the threads.
pub const PART: usize = 4096;

/// A kernel's number, or else that of a kind of transfer.
type Subject = Result<usize, usize>;

/// A kernel or transfer at one size and length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    subject: Subject,
    in_window: bool,
    size: u8,
    length: i8,
}

/// What the launches of one place have in common.
#[derive(Clone, Copy, Debug)]
struct Origin {
    subject: Subject,
    items: u64,
    /// The mean logarithm of all the subject's lengths.
    typical: f64,
}

/// Classes are numbered by falling time. The number after the last is the pool.
#[derive(Debug)]
pub struct Classes {
    /// By place; `None` if its work ran elsewhere.
    origins: Vec<Option<Origin>>,
    detailed: bool,
    keys: Vec<Key>,
    numbers: HashMap<Key, u32>,
    mean_ns: Vec<f64>,
    /// Launches in each class, and in the pool.
    pub launches: Vec<u32>,
}

/// The time and number of some launches.
type Total = (u64, u32);

fn origins(timeline: &Timeline<'_>, stream: usize) -> Vec<Option<Origin>> {
    let mut transfers = HashMap::new();
    let subject = |place: &Place| {
        let (next, name) = (transfers.len(), (place.site.name.clone(), place.site.detail.clone()));
        (place.stream == Some(stream))
            .then(|| place.kernel.ok_or_else(|| *transfers.entry(name).or_insert(next)))
    };
    let subjects: Vec<Option<Subject>> = timeline.places.iter().map(subject).collect();
    let sum_logs = |spans: &[Span]| {
        let mut logs: HashMap<Subject, (f64, f64)> = HashMap::new();
        for span in spans.iter().filter(|span| span.duration_ns > 0) {
            if let Some(subject) = subjects[span.site as usize] {
                let (sum, count) = logs.entry(subject).or_default();
                (*sum, *count) = (*sum + (span.duration_ns as f64).log2(), *count + 1.0);
            }
        }
        logs
    };
    let mut logs: HashMap<Subject, (f64, f64)> = HashMap::new();
    let parts: Vec<_> = timeline.spans.par_chunks(PART).map(sum_logs).collect();
    for (subject, part) in parts.into_iter().flatten() {
        let (sum, count) = logs.entry(subject).or_default();
        (*sum, *count) = (*sum + part.0, *count + part.1);
    }
    let origin = |(place, subject): (&Place, Option<Subject>)| {
        let (sum, count) = logs.get(&subject?)?;
        let items = place.site.global_size.into_iter().fold(1, u64::saturating_mul);
        Some(Origin { subject: subject?, items, typical: sum / count })
    };
    timeline.places.iter().zip(subjects).map(origin).collect()
}

impl Classes {
    pub fn new(timeline: &Timeline<'_>, stream: usize) -> Self {
        let (origins, (keys, numbers, mean_ns, launches)) =
            (origins(timeline, stream), Default::default());
        let mut classes = Self { origins, detailed: true, keys, numbers, mean_ns, launches };
        let mut ranked = classes.totals(timeline);
        if ranked.len() > MAX_CLASSES {
            classes.detailed = false;
            ranked = classes.totals(timeline);
        }
        ranked.sort_by_key(|&(key, (ns, _))| (Reverse(ns), key));
        let pool = ranked.len().min(MAX_CLASSES);
        classes.launches = vec![0; pool + 1];
        for (rank, (key, (ns, launches))) in ranked.into_iter().enumerate() {
            classes.numbers.insert(key, rank.min(pool) as u32);
            classes.launches[rank.min(pool)] += launches;
            if rank < pool {
                classes.keys.push(key);
                classes.mean_ns.push(ns as f64 / f64::from(launches));
            }
        }
        classes
    }

    fn key(&self, timeline: &Timeline<'_>, span: &Span) -> Option<Key> {
        let Origin { subject, items, typical } = self.origins[span.site as usize]?;
        let in_window = timeline.selection.wants_time(span);
        let mut key = Key { subject, in_window, size: 0, length: 0 };
        if self.detailed {
            key.size = items.max(span.value).checked_ilog2().unwrap_or(0) as u8;
            key.length = (((span.duration_ns as f64).log2() - typical) / 2.0).round() as i8;
        }
        Some(key)
    }

    fn totals(&self, timeline: &Timeline<'_>) -> Vec<(Key, Total)> {
        let add = |mut totals: HashMap<Key, Total>, (key, more): (Key, Total)| {
            let (ns, launches) = totals.entry(key).or_default();
            (*ns, *launches) = (ns.saturating_add(more.0), launches.saturating_add(more.1));
            totals
        };
        let timed =
            timeline.spans.par_iter().with_min_len(PART).filter(|span| span.duration_ns > 0);
        let totals = timed
            .filter_map(|span| Some((self.key(timeline, span)?, (span.duration_ns, 1))))
            .fold(HashMap::default, add)
            .reduce(HashMap::default, |totals, more| more.into_iter().fold(totals, add));
        totals.into_iter().collect()
    }

    pub fn pool(&self) -> u32 {
        self.keys.len() as u32
    }

    pub fn of(&self, timeline: &Timeline<'_>, span: &Span) -> Option<u32> {
        self.numbers.get(&self.key(timeline, span)?).copied()
    }

    /// By what share a launch would have to run faster than usual to do the usual work.
    pub fn shortness(&self, class: u32, ns: u64) -> f32 {
        let mean = self.mean_ns.get(class as usize);
        mean.map_or(0.0, |mean| (mean / ns.max(1) as f64 - 1.0).min(4.0) as f32)
    }

    /// The kernel whose launches in the filter's time a class holds.
    pub fn kernel_of(&self, class: usize) -> Option<usize> {
        self.keys[class].subject.ok().filter(|_| self.keys[class].in_window)
    }

    /// Kernels with launches in the pool.
    pub fn pooled_kernels(&self) -> impl Iterator<Item = usize> {
        let pooled =
            self.numbers.iter().filter(|(key, class)| **class == self.pool() && key.in_window);
        pooled.filter_map(|(key, _)| key.subject.ok())
    }
}
