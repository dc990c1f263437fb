//! Streams the metrics of every sample, in bounded memory.

use std::ops::Range;

use gputrace_hardware::{Column, ColumnEvaluator, Value};
use gputrace_trace::{Entry, Intervals, SpanKind, TimeRange, ordered};

use crate::metrics::Selected;
use crate::{Error, Filter, Metrics, Selection, Session};

/// The samples that a filter wants. With a kernel in it, they are those that its launches touch.
#[derive(Debug)]
pub struct Samples<'a> {
    session: &'a Session,
    metrics: &'a Metrics,
    time: TimeRange,
    /// For each stream, when the wanted kernels ran on it.
    kernel_times: Option<Vec<Vec<TimeRange>>>,
    chunks: Vec<Planned>,
}

/// A chunk with its stream, its time and the end of the chunk before.
type Planned = (usize, Entry, TimeRange, Option<u64>);

/// The wanted samples of one chunk.
#[derive(Debug)]
pub struct SampleChunk<'a> {
    /// Index of its stream in the session.
    pub stream: usize,
    /// Time just before the chunk that has no counters.
    pub gap: Option<TimeRange>,
    selected: &'a Selected,
    pub(crate) intervals: Option<Intervals>,
    pub(crate) runs: Vec<Range<usize>>,
}

/// Adjacent samples. Sample `i` runs from `times[i]` to `times[i + 1]`.
#[derive(Debug)]
pub struct SampleBatch<'a> {
    /// One more than there are samples.
    pub times: &'a [u64],
    /// One for each metric.
    pub columns: &'a [Column<'a>],
}

impl SampleBatch<'_> {
    /// Each sample's row number and time.
    pub fn rows(&self) -> impl Iterator<Item = (usize, TimeRange)> {
        self.times.windows(2).map(|times| TimeRange { start: times[0], end: times[1] }).enumerate()
    }
}

fn kernel_times(session: &Session, filter: &Filter) -> Result<Vec<Vec<TimeRange>>, Error> {
    let (selection, mut times) =
        (Selection::scan(session, filter)?, vec![Vec::new(); session.streams().len()]);
    for entry in session.event_entries(filter.time) {
        let chunk = session.events(&entry)?;
        let stream_of = |site: &gputrace_trace::Site| {
            let device = site
                .device
                .as_ref()
                .filter(|_| site.kind == SpanKind::Kernel && selection.wants_site(site))?;
            session.stream_for(entry.0, device)
        };
        let streams: Vec<_> = chunk.sites.iter().map(stream_of).collect();
        for span in chunk.spans.iter().filter(|span| !span.invalid && selection.wants_time(span)) {
            streams[span.site as usize]
                .into_iter()
                .for_each(|stream| times[stream].push(span.time()));
        }
    }
    Ok(times.into_iter().map(TimeRange::union).collect())
}

impl<'a> Samples<'a> {
    /// Plans the work, and decodes no reports yet.
    pub fn new(session: &'a Session, filter: &Filter, metrics: &'a Metrics) -> Result<Self, Error> {
        let kernel_times =
            filter.kernel.as_ref().map(|_| kernel_times(session, filter)).transpose()?;
        let mut chunks = Vec::new();
        for stream in 0..session.streams().len() {
            let mut before = None;
            for (entry, time) in session.report_entries(stream, TimeRange::ALL) {
                let before = before.replace(time.end);
                if filter.time.touches(TimeRange {
                    start: before.unwrap_or(time.start).min(time.start),
                    ..time
                }) {
                    chunks.push((stream, entry, time, before));
                }
            }
        }
        let mut samples =
            Self { session, metrics, time: filter.time, kernel_times, chunks: Vec::new() };
        samples.chunks = chunks
            .into_iter()
            .filter(|&(stream, _, time, _)| samples.has_kernel(stream, time))
            .collect();
        Ok(samples)
    }

    fn has_kernel(&self, stream: usize, time: TimeRange) -> bool {
        self.kernel_times.as_ref().is_none_or(|times| {
            let times = &times[stream];
            times
                .get(times.partition_point(|run| run.end <= time.start))
                .is_some_and(|run| run.start < time.end)
        })
    }

    /// About how many samples there are.
    pub fn count(&self) -> u64 {
        let share = |time: TimeRange| time.within(self.time).ns() as f64 / time.ns().max(1) as f64;
        self.chunks
            .iter()
            .map(|(_, entry, time, _)| (f64::from(entry.items) * share(*time)) as u64)
            .sum()
    }

    /// Runs `map` on each chunk in parallel, and `consume` on its results in order.
    pub fn for_each<T: Send, E: From<Error> + Send>(
        &self,
        map: impl Fn(SampleChunk<'_>) -> Result<T, E> + Sync,
        consume: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.for_each_with(|_| Vec::new(), map, consume)
    }

    /// As [`Self::for_each`], decoding some further columns of each stream.
    pub(crate) fn for_each_with<T: Send, E: From<Error> + Send>(
        &self,
        extra: impl Fn(usize) -> Vec<usize> + Sync,
        map: impl Fn(SampleChunk<'_>) -> Result<T, E> + Sync,
        consume: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        ordered(&self.chunks, |planned| map(self.decode(planned, &extra(planned.0))?), consume)
    }

    /// Each sample's time and values, one after another on this thread. A gap has no values.
    pub fn iter(&self) -> impl Iterator<Item = Result<(TimeRange, Vec<Option<Value>>), Error>> {
        self.chunks.iter().flat_map(|planned| {
            let chunk = match self.decode(planned, &[]) {
                Ok(chunk) => chunk,
                Err(error) => return vec![Err(error)],
            };
            let mut samples =
                Vec::from_iter(chunk.gap.map(|gap| Ok((gap, self.metrics.absent().values))));
            chunk.for_each_batch(1, |batch| {
                samples.extend(batch.rows().map(|(row, time)| {
                    Ok((time, batch.columns.iter().map(|column| column.get(row)).collect()))
                }));
            });
            samples
        })
    }

    fn decode(
        &self,
        &(stream, ref entry, time, before): &Planned,
        extra: &[usize],
    ) -> Result<SampleChunk<'_>, Error> {
        let selected = &self.metrics.by_stream[stream];
        let intervals =
            self.session.intervals(stream, entry, &[&selected.program.inputs(), extra].concat())?;
        // A damaged chunk is a gap too.
        let end = if intervals.is_some() { time.start } else { time.end };
        let gap = TimeRange { start: before.unwrap_or(time.start).min(end), end };
        let broken = gap.ns() > 0
            || intervals.as_ref().is_some_and(|chunk| !chunk.info.continues && before.is_some());
        let gap = (broken && gap.touches(self.time) && self.kernel_times.is_none()).then_some(gap);
        let runs =
            intervals.as_ref().map(|intervals| self.runs(stream, intervals)).unwrap_or_default();
        Ok(SampleChunk { stream, gap, selected, intervals, runs })
    }

    fn runs(&self, stream: usize, intervals: &Intervals) -> Vec<Range<usize>> {
        let rows = intervals.ending_in(self.time);
        if self.kernel_times.is_none() {
            return vec![rows];
        }
        let mut runs: Vec<Range<usize>> = Vec::new();
        for row in rows.filter(|&row| {
            self.has_kernel(
                stream,
                TimeRange { start: intervals.times[row], end: intervals.times[row + 1] },
            )
        }) {
            match runs.last_mut() {
                Some(run) if run.end == row => run.end += 1,
                _ => runs.push(row..row + 1),
            }
        }
        runs
    }
}

impl SampleChunk<'_> {
    /// The number of samples.
    pub fn len(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Evaluates the metrics. Every `merge` adjacent samples have their raw counts added first.
    pub fn for_each_batch(&self, merge: usize, mut visit: impl FnMut(SampleBatch<'_>)) {
        let Some(intervals) = &self.intervals else { return };
        let Selected { program, outputs } = self.selected;
        let (mut evaluator, inputs, merge) =
            (ColumnEvaluator::new(program), program.inputs(), merge.max(1));
        let (mut merged, mut times) =
            (vec![Vec::new(); inputs.last().map_or(0, |last| last + 1)], Vec::new());
        let step = ColumnEvaluator::BATCH.saturating_mul(merge);
        for rows in self.runs.iter().flat_map(|run| {
            run.clone().step_by(step).map(|start| start..run.end.min(start.saturating_add(step)))
        }) {
            let raw = |column| &intervals.advances(column)[rows.clone()];
            times.clear();
            times.extend(
                intervals.times[rows.clone()]
                    .iter()
                    .step_by(merge)
                    .chain([&intervals.times[rows.end]]),
            );
            for &column in inputs.iter().filter(|_| merge > 1) {
                merged[column] = raw(column)
                    .chunks(merge)
                    .map(|steps| steps.iter().fold(0u64, |sum, &step| sum.saturating_add(step)))
                    .collect();
            }
            let computed =
                evaluator.evaluate(|column| if merge > 1 { &merged[column] } else { raw(column) });
            let columns: Vec<_> = outputs
                .iter()
                .map(|output| output.map_or(Column::Absent, |output| computed[output]))
                .collect();
            visit(SampleBatch { times: &times, columns: &columns });
        }
    }
}
