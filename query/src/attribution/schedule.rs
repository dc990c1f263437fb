//! What ran on one GPU at each moment, in the terms of the model's unknowns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use gputrace_trace::{Span, TimeRange};
use rayon::prelude::*;

use crate::Timeline;

/// The solver's time grows with the cube of this. Classes beyond it, the shortest, are pooled.
const MAX_CLASSES: usize = 2560;
/// Classes that get unknowns of their own for overlapped time, and for launches of unusual length.
const DETAILED_CLASSES: u32 = 256;
/// More work than this at once is taken as a whole.
const MAX_DEPTH: usize = 16;
/// Other programs' load may differ between so many stretches of the trace.
const BACKGROUND_BLOCKS: u64 = 16;

/// Launches that are taken to run at one rate: a kernel or transfer at one size and length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    /// A kernel's number, or else that of a kind of transfer.
    subject: Result<usize, usize>,
    in_window: bool,
    size: u8,
    length: i8,
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    time: TimeRange,
    /// Its part of `Schedule::running`.
    from: u32,
    count: u32,
}

/// The unknowns are numbered: the classes, the pool, the background, and then deviations from
/// those that are zero unless the data insists: short gaps, each block's background, the length
/// of a launch, and overlapped time.
#[derive(Debug)]
pub struct Schedule {
    keys: Vec<Key>,
    classes: HashMap<Key, u32>,
    /// By place: what its work is, if it ran on this GPU, and that subject's usual length.
    subjects: Vec<Option<Result<usize, usize>>>,
    typical_ns: Vec<f64>,
    detailed: bool,
    segments: Vec<Segment>,
    /// A class, and its launch's `Schedule::shortness`.
    running: Vec<(u32, f32)>,
    mean_ns: Vec<f64>,
    overlaps: bool,
    period_ns: u64,
    /// From the first wanted launch to the last, with a margin for the background.
    pub time: TimeRange,
    /// Launches in each class.
    pub launches: Vec<u32>,
}

/// The share of one sample that each unknown has.
#[derive(Debug, Default)]
pub struct Features {
    pub shares: Vec<(u32, f32)>,
    /// The unknowns that run across its start and its end, if it is shared.
    pub edges: Vec<u32>,
    /// One launch, or the background, has it to itself.
    pub pure: bool,
    /// Up to when a following sample would have the same features.
    pub same_until: u64,
}

impl Schedule {
    pub fn new(timeline: &Timeline<'_>, stream: usize) -> Self {
        let sampling = &timeline.session.streams()[stream].sampling;
        let period_ns = sampling.ticks_to_ns(sampling.period_ticks).clamp(1_000, 10_000_000_000);
        let mut transfers = HashMap::new();
        let subject = |place: &crate::Place| {
            let (next, name) =
                (transfers.len(), (place.site.name.clone(), place.site.detail.clone()));
            (place.stream == Some(stream))
                .then(|| place.kernel.ok_or_else(|| *transfers.entry(name).or_insert(next)))
        };
        let subjects: Vec<_> = timeline.places.iter().map(subject).collect();
        let work: Vec<&Span> = timeline
            .spans
            .iter()
            .filter(|span| span.duration_ns > 0 && timeline.place(span).stream == Some(stream))
            .collect();
        let mut by_place = vec![(0.0, 0.0); subjects.len()];
        for span in &work {
            let (sum, count) = &mut by_place[span.site as usize];
            (*sum, *count) = (*sum + (span.duration_ns as f64).log2(), *count + 1.0);
        }
        let mut logs: HashMap<_, (f64, f64)> = HashMap::new();
        for (subject, own) in subjects.iter().zip(by_place) {
            let (sum, count) = logs.entry(subject).or_default();
            (*sum, *count) = (*sum + own.0, *count + own.1);
        }
        let typical_ns =
            subjects.iter().map(|subject| (logs[subject].0 / logs[subject].1).exp2()).collect();
        let in_window = work.iter().filter(|span| timeline.selection.wants_time(span));
        let time = in_window.map(|span| span.time()).reduce(TimeRange::hull).unwrap_or_default();
        let margin = 64 * period_ns;
        let mut schedule = Self {
            keys: Vec::new(),
            classes: HashMap::new(),
            subjects,
            typical_ns,
            detailed: true,
            segments: Vec::new(),
            running: Vec::new(),
            mean_ns: Vec::new(),
            overlaps: false,
            period_ns,
            time: TimeRange {
                start: time.start.saturating_sub(margin),
                end: time.end.saturating_add(margin),
            },
            launches: Vec::new(),
        };
        let classes = schedule.classify(timeline, &work);
        schedule.sweep(&work, &classes);
        schedule
    }

    fn key(&self, timeline: &Timeline<'_>, span: &Span) -> Option<Key> {
        let subject = self.subjects[span.site as usize]?;
        let mut key =
            Key { subject, in_window: timeline.selection.wants_time(span), size: 0, length: 0 };
        if self.detailed {
            let items =
                timeline.place(span).site.global_size.into_iter().fold(1, u64::saturating_mul);
            key.size = items.max(span.value).checked_ilog2().unwrap_or(0) as u8;
            key.length = ((span.duration_ns as f64 / self.typical_ns[span.site as usize]).log2()
                / 2.0)
                .round() as i8;
        }
        Some(key)
    }

    /// Numbers the classes by falling time, and gives each launch's.
    fn classify(&mut self, timeline: &Timeline<'_>, work: &[&Span]) -> Vec<u32> {
        let mut totals: BTreeMap<Key, (u64, u32)> = BTreeMap::new();
        let mut seen = Vec::with_capacity(work.len());
        let keys: Vec<_> =
            work.par_iter().with_min_len(4096).map(|span| self.key(timeline, span)).collect();
        for (span, key) in work.iter().zip(keys) {
            let next = totals.len() as u32;
            seen.push(key.map_or(0, |key| {
                let (ns, number) = totals.entry(key).or_insert((0, next));
                *ns = ns.saturating_add(span.duration_ns);
                *number
            }));
        }
        if totals.len() > MAX_CLASSES && std::mem::replace(&mut self.detailed, false) {
            return self.classify(timeline, work);
        }
        let mut ranked: Vec<_> = totals.into_iter().collect();
        ranked.sort_by_key(|&(key, (ns, _))| (Reverse(ns), key));
        let mut class_of = vec![0; ranked.len()];
        for (&(key, (_, number)), rank) in ranked.iter().zip(0..) {
            class_of[number as usize] = rank.min(MAX_CLASSES as u32);
            self.classes.insert(key, rank.min(MAX_CLASSES as u32));
        }
        self.keys = ranked.iter().map(|&(key, _)| key).take(MAX_CLASSES).collect();
        self.launches = vec![0; self.keys.len() + 1];
        seen.iter().for_each(|&number| self.launches[class_of[number as usize] as usize] += 1);
        let totals = ranked.iter().take(MAX_CLASSES).map(|(_, (ns, _))| *ns as f64);
        self.mean_ns =
            totals.zip(&self.launches).map(|(ns, &launches)| ns / f64::from(launches)).collect();
        seen.into_iter().map(|number| class_of[number as usize]).collect()
    }

    /// Cuts time into segments in which the same work runs throughout.
    fn sweep(&mut self, work: &[&Span], classes: &[u32]) {
        let mut active: BinaryHeap<Reverse<(u64, u32, u64)>> = BinaryHeap::new();
        let (mut starts, mut now) = (work.iter().zip(classes).peekable(), 0);
        loop {
            let (next_start, next_end) =
                (starts.peek().map(|(span, _)| span.start_ns), active.peek().map(|end| end.0.0));
            let Some(until) = next_start.into_iter().chain(next_end).min() else { break };
            if !active.is_empty() && until > now {
                let from = self.running.len();
                match active.len() {
                    ..=MAX_DEPTH => active.iter().for_each(|&Reverse((_, class, ns))| {
                        self.running.push((class, self.shortness(class, ns)))
                    }),
                    _ => self.running.push((self.pool(), 0.0)),
                }
                let count = (self.running.len() - from) as u32;
                self.overlaps |= count > 1;
                self.segments.push(Segment {
                    time: TimeRange { start: now, end: until },
                    from: from as u32,
                    count,
                });
            }
            now = until;
            if next_end == Some(until) {
                active.pop();
            } else if let Some((span, &class)) = starts.next() {
                active.push(Reverse((span.time().end, class, span.duration_ns)));
            }
        }
    }

    pub fn classes(&self) -> usize {
        self.keys.len()
    }

    pub fn pool(&self) -> u32 {
        self.keys.len() as u32
    }

    pub fn background(&self) -> u32 {
        self.pool() + 1
    }

    fn short_gaps(&self) -> u32 {
        self.background() + 1
    }

    /// The unknown for how a class's rate changes while other work runs too.
    pub fn overlap_term(&self, class: u32) -> Option<u32> {
        self.overlaps.then(|| self.length_terms().end + class.min(DETAILED_CLASSES))
    }

    pub fn length_terms(&self) -> std::ops::Range<u32> {
        let first = self.short_gaps() + 1 + BACKGROUND_BLOCKS as u32;
        first..first + self.pool().min(DETAILED_CLASSES)
    }

    /// The unknown for how a class's rate follows [`Self::shortness`]. It equals the rate where
    /// every launch does the same work, however long it takes, and is zero where the rate is fixed.
    pub fn length_term(&self, class: u32) -> Option<u32> {
        self.length_terms().nth(class as usize)
    }

    /// By what share a launch would have to run faster than usual to do the usual work.
    pub fn shortness(&self, class: u32, ns: u64) -> f32 {
        self.mean_ns
            .get(class as usize)
            .map_or(0.0, |mean| (mean / ns.max(1) as f64 - 1.0).min(4.0) as f32)
    }

    pub fn unknowns(&self) -> usize {
        self.overlap_term(self.pool()).map_or(self.length_terms().end, |last| last + 1) as usize
    }

    pub fn period_ns(&self) -> u64 {
        self.period_ns
    }

    pub fn class_of(&self, timeline: &Timeline<'_>, span: &Span) -> Option<u32> {
        self.classes.get(&self.key(timeline, span)?).copied()
    }

    /// The kernel whose launches in the filter's time a class holds.
    pub fn kernel_of(&self, class: usize) -> Option<usize> {
        self.keys[class].subject.ok().filter(|_| self.keys[class].in_window)
    }

    /// Kernels with launches in the pool.
    pub fn pooled_kernels(&self) -> impl Iterator<Item = usize> {
        self.classes
            .iter()
            .filter(|(key, class)| **class == self.pool() && key.in_window)
            .filter_map(|(key, _)| key.subject.ok())
    }

    /// How many segments start inside `time`.
    pub fn activity(&self, time: TimeRange) -> usize {
        let reached = |ns| self.segments.partition_point(|segment| segment.time.start < ns);
        reached(time.end).saturating_sub(reached(time.start))
    }

    /// Fills in the features of a sample. `cursor` speeds up the search when samples come in order.
    pub fn features(&self, sample: TimeRange, cursor: &mut usize, out: &mut Features) {
        let ends_before = |segment: &Segment| segment.time.end <= sample.start;
        if self.segments.get(*cursor).is_some_and(ends_before)
            || (*cursor > 0 && !ends_before(&self.segments[*cursor - 1]))
        {
            let near = self.segments[*cursor..]
                .iter()
                .take(32)
                .position(|segment| !ends_before(segment))
                .filter(|&steps| steps > 0);
            *cursor = near.map_or_else(
                || self.segments.partition_point(ends_before),
                |steps| *cursor + steps,
            );
        }
        out.shares.clear();
        out.edges.clear();
        out.pure = false;
        let scale = 1.0 / sample.ns().max(1) as f64;
        let mut add = |unknown: u32, ns: f64| match out
            .shares
            .iter_mut()
            .find(|(known, _)| *known == unknown)
        {
            _ if ns == 0.0 => {}
            Some((_, share)) => *share += (ns * scale) as f32,
            None => out.shares.push((unknown, (ns * scale) as f32)),
        };
        let block_ns = self.time.ns() / BACKGROUND_BLOCKS + 1;
        let block =
            (sample.start.saturating_sub(self.time.start) / block_ns).min(BACKGROUND_BLOCKS - 1);
        let (mut idle_ns, mut idle_from) =
            (0, cursor.checked_sub(1).map_or(0, |before| self.segments[before].time.end));
        out.same_until = self.time.start.saturating_add((block + 1) * block_ns);
        for index in *cursor.. {
            let segment = self.segments.get(index);
            let gap = TimeRange {
                start: idle_from,
                end: segment.map_or(u64::MAX, |segment| segment.time.start),
            };
            idle_ns += gap.within(sample).ns();
            if gap.ns() < self.period_ns {
                add(self.short_gaps(), gap.within(sample).ns() as f64);
            }
            let Some(segment) = segment.filter(|segment| segment.time.start < sample.end) else {
                out.same_until = out.same_until.min(gap.end);
                break;
            };
            let ns = segment.time.within(sample).ns() as f64;
            out.pure |= segment.count == 1 && segment.time.covers(sample);
            for &(class, shortness) in
                &self.running[segment.from as usize..][..segment.count as usize]
            {
                add(class, ns);
                self.length_term(class)
                    .into_iter()
                    .for_each(|term| add(term, ns * f64::from(shortness)));
                self.overlap_term(class)
                    .filter(|_| segment.count > 1)
                    .into_iter()
                    .for_each(|term| add(term, ns));
                let crossings = usize::from(segment.time.start < sample.start)
                    + usize::from(segment.time.end > sample.end);
                out.edges.extend(std::iter::repeat_n(class, crossings));
            }
            if segment.time.end >= sample.end {
                out.same_until = segment.time.end;
                break;
            }
            idle_from = segment.time.end;
        }
        add(self.background(), idle_ns as f64);
        add(self.short_gaps() + 1 + block as u32, idle_ns as f64);
        out.pure |= idle_ns == sample.ns();
    }
}
