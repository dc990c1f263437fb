//! What ran on one GPU at each moment, in the terms of the model's unknowns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use gputrace_trace::{Span, TimeRange};

use crate::Timeline;

/// The solver's time grows with the cube of this. Classes beyond it, the shortest, are pooled.
const MAX_CLASSES: usize = 2560;
/// Classes that get an unknown of their own for overlapped time. The rest share one.
const MAX_OVERLAP_TERMS: usize = 256;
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
/// those (short gaps, each block's background, overlapped time) that are zero unless the data insists.
#[derive(Debug)]
pub struct Schedule {
    keys: Vec<Key>,
    classes: HashMap<Key, u32>,
    subjects: HashMap<u32, Result<usize, usize>>,
    typical_ns: BTreeMap<Result<usize, usize>, f64>,
    detailed: bool,
    segments: Vec<Segment>,
    running: Vec<u32>,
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
    /// One class, or the background, has it to itself.
    pub pure: bool,
    /// Up to when a following sample would have the same features.
    pub same_until: u64,
}

impl Schedule {
    pub fn new(timeline: &Timeline<'_>, stream: usize) -> Self {
        let sampling = &timeline.session.streams()[stream].sampling;
        let period_ns = sampling.ticks_to_ns(sampling.period_ticks).clamp(1_000, 10_000_000_000);
        let mut transfers = HashMap::new();
        let on_gpu = timeline.places.iter().zip(0..).filter(|(place, _)| place.stream == Some(stream));
        let subject = |(place, number): (&crate::Place, u32)| {
            let next = transfers.len();
            (number, place.kernel.ok_or_else(|| *transfers.entry((place.site.name.clone(), place.site.detail.clone())).or_insert(next)))
        };
        let subjects: HashMap<u32, _> = on_gpu.map(subject).collect();
        let work: Vec<&Span> = timeline.spans.iter().filter(|span| span.duration_ns > 0 && timeline.place(span).stream == Some(stream)).collect();
        let mut logs: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        for span in &work {
            let (sum, count) = logs.entry(subjects[&span.site]).or_default();
            (*sum, *count) = (*sum + (span.duration_ns as f64).log2(), *count + 1.0);
        }
        let in_window = work.iter().filter(|span| timeline.selection.wants_time(span));
        let time = in_window.map(|span| span.time()).reduce(TimeRange::hull).unwrap_or_default();
        let margin = 64 * period_ns;
        let mut schedule = Self {
            keys: Vec::new(),
            classes: HashMap::new(),
            subjects,
            typical_ns: logs.into_iter().map(|(subject, (sum, count))| (subject, (sum / count).exp2())).collect(),
            detailed: true,
            segments: Vec::new(),
            running: Vec::new(),
            overlaps: false,
            period_ns,
            time: TimeRange { start: time.start.saturating_sub(margin), end: time.end.saturating_add(margin) },
            launches: Vec::new(),
        };
        let classes = schedule.classify(timeline, &work);
        schedule.sweep(&work, &classes);
        schedule
    }

    fn key(&self, timeline: &Timeline<'_>, span: &Span) -> Option<Key> {
        let subject = *self.subjects.get(&span.site)?;
        let mut key = Key { subject, in_window: timeline.selection.wants_time(span), size: 0, length: 0 };
        if self.detailed {
            let items = timeline.place(span).site.global_size.into_iter().fold(1, u64::saturating_mul);
            key.size = items.max(span.value).checked_ilog2().unwrap_or(0) as u8;
            key.length = ((span.duration_ns as f64 / self.typical_ns.get(&subject)?).log2() / 2.0).round() as i8;
        }
        Some(key)
    }

    /// Numbers the classes by falling time, and gives each launch's.
    fn classify(&mut self, timeline: &Timeline<'_>, work: &[&Span]) -> Vec<u32> {
        let mut totals: BTreeMap<Key, (u64, u32)> = BTreeMap::new();
        let mut seen = Vec::with_capacity(work.len());
        for span in work {
            let next = totals.len() as u32;
            seen.push(self.key(timeline, span).map_or(0, |key| {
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
        self.keys = ranked.into_iter().map(|(key, _)| key).take(MAX_CLASSES).collect();
        self.launches = vec![0; self.keys.len() + 1];
        seen.iter().for_each(|&number| self.launches[class_of[number as usize] as usize] += 1);
        seen.into_iter().map(|number| class_of[number as usize]).collect()
    }

    /// Cuts time into segments in which the same work runs throughout.
    fn sweep(&mut self, work: &[&Span], classes: &[u32]) {
        let mut active: BinaryHeap<Reverse<(u64, u32)>> = BinaryHeap::new();
        let (mut starts, mut now) = (work.iter().zip(classes).peekable(), 0);
        loop {
            let (next_start, next_end) = (starts.peek().map(|(span, _)| span.start_ns), active.peek().map(|end| end.0.0));
            let Some(until) = next_start.into_iter().chain(next_end).min() else { break };
            if !active.is_empty() && until > now {
                let from = self.running.len();
                match active.len() {
                    ..=MAX_DEPTH => self.running.extend(active.iter().map(|running| running.0.1)),
                    _ => self.running.push(self.pool()),
                }
                let count = (self.running.len() - from) as u32;
                self.overlaps |= count > 1;
                self.segments.push(Segment { time: TimeRange { start: now, end: until }, from: from as u32, count });
            }
            now = until;
            if next_end == Some(until) {
                active.pop();
            } else if let Some((span, &class)) = starts.next() {
                active.push(Reverse((span.time().end, class)));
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
        self.overlaps.then(|| self.short_gaps() + 1 + BACKGROUND_BLOCKS as u32 + class.min(MAX_OVERLAP_TERMS as u32))
    }

    pub fn unknowns(&self) -> usize {
        self.overlap_term(self.pool()).unwrap_or(self.short_gaps() + BACKGROUND_BLOCKS as u32) as usize + 1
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
        self.classes.iter().filter(|(key, class)| **class == self.pool() && key.in_window).filter_map(|(key, _)| key.subject.ok())
    }

    /// How many segments start inside `time`.
    pub fn activity(&self, time: TimeRange) -> usize {
        let reached = |ns| self.segments.partition_point(|segment| segment.time.start < ns);
        reached(time.end).saturating_sub(reached(time.start))
    }

    /// Fills in the features of a sample. `cursor` speeds up the search when samples come in order.
    pub fn features(&self, sample: TimeRange, cursor: &mut usize, out: &mut Features) {
        let ends_before = |segment: &Segment| segment.time.end <= sample.start;
        if self.segments.get(*cursor).is_some_and(ends_before) || (*cursor > 0 && !ends_before(&self.segments[*cursor - 1])) {
            let near = self.segments[*cursor..].iter().take(32).position(|segment| !ends_before(segment)).filter(|&steps| steps > 0);
            *cursor = near.map_or_else(|| self.segments.partition_point(ends_before), |steps| *cursor + steps);
        }
        out.shares.clear();
        out.edges.clear();
        let scale = 1.0 / sample.ns().max(1) as f64;
        let mut add = |unknown: u32, ns: u64| match out.shares.iter_mut().find(|(known, _)| *known == unknown) {
            _ if ns == 0 => {}
            Some((_, share)) => *share += (ns as f64 * scale) as f32,
            None => out.shares.push((unknown, (ns as f64 * scale) as f32)),
        };
        let block_ns = self.time.ns() / BACKGROUND_BLOCKS + 1;
        let block = (sample.start.saturating_sub(self.time.start) / block_ns).min(BACKGROUND_BLOCKS - 1);
        let (mut idle_ns, mut idle_from) = (0, cursor.checked_sub(1).map_or(0, |before| self.segments[before].time.end));
        out.same_until = self.time.start.saturating_add((block + 1) * block_ns);
        for index in *cursor.. {
            let segment = self.segments.get(index);
            let gap = TimeRange { start: idle_from, end: segment.map_or(u64::MAX, |segment| segment.time.start) };
            idle_ns += gap.within(sample).ns();
            if gap.ns() < self.period_ns {
                add(self.short_gaps(), gap.within(sample).ns());
            }
            let Some(segment) = segment.filter(|segment| segment.time.start < sample.end) else {
                out.same_until = out.same_until.min(gap.end);
                break;
            };
            for &class in &self.running[segment.from as usize..][..segment.count as usize] {
                add(class, segment.time.within(sample).ns());
                self.overlap_term(class).filter(|_| segment.count > 1).into_iter().for_each(|term| add(term, segment.time.within(sample).ns()));
                let crossings = usize::from(segment.time.start < sample.start) + usize::from(segment.time.end > sample.end);
                out.edges.extend(std::iter::repeat_n(class, crossings));
            }
            if segment.time.end >= sample.end {
                out.same_until = segment.time.end;
                break;
            }
            idle_from = segment.time.end;
        }
        add(self.background(), idle_ns);
        add(self.short_gaps() + 1 + block as u32, idle_ns);
        out.pure = idle_ns == sample.ns() || out.shares.len() == 1;
    }
}
