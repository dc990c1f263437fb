//! GPU counter tracks. A value covers the time before its timestamp.

use std::collections::BTreeMap;
use std::io::Write;

use gputrace_hardware::{Metric, Value};
use gputrace_query::SampleChunk;
use gputrace_trace::TimeRange;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::proto::*;
use crate::Error;
use crate::export::Export;

/// Counter ids are global to a file, so ours start well above other producers'.
const FIRST_ID: usize = 4096;
/// Groups below this are Perfetto's own.
const FIRST_GROUP: u32 = 64;

fn units(metric: &Metric) -> (Vec<u32>, Vec<u32>) {
    let (numerator, denominator): (&[u32], &[u32]) = match metric.units.as_str() {
        "percent" => (&[37], &[]),
        "hz" => (&[13], &[]),
        "bytes" => (&[7], &[]),
        "gbps" => (&[10], &[22]),
        "ns" => (&[19], &[]),
        "us" => (&[20], &[]),
        "pixels" => (&[26], &[]),
        _ => (&[], &[]),
    };
    (numerator.into(), denominator.into())
}

/// One stream's tracks: each metric's column and counter id.
struct Counters {
    gpu: u32,
    tracks: Vec<(usize, u32)>,
    /// Each track's `GpuCounter` message for a value of zero, which most values are.
    zeros: Vec<Vec<u8>>,
}

/// A length that is filled in afterwards, as a varint padded to four bytes. Perfetto writes its own this way.
fn nested(out: &mut Vec<u8>, tag: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    encode_key(tag, WireType::LengthDelimited, out);
    let start = out.len() + 4;
    out.resize(start, 0);
    fill(out);
    let length = out.len() - start;
    out[start - 4..start].copy_from_slice(
        &[0, 7, 14, 21]
            .map(|shift| (length >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 }),
    );
}

/// Appends one `GpuCounterEvent.counters` entry. This is the export's inner loop.
#[inline]
fn put_counter(out: &mut Vec<u8>, zero: &[u8], value: Value) {
    // A zero's message ends with the key of `int_value` and the value.
    let (start, head) = (out.len(), &zero[..zero.len() - 2]);
    match value {
        Value::Integer(0) | Value::Float(0.0) => return out.extend_from_slice(zero),
        Value::Integer(number) if number <= i64::MAX as u128 => {
            out.extend_from_slice(&zero[..zero.len() - 1]);
            let mut rest = number as u64;
            while rest >= 0x80 {
                out.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            out.push(rest as u8);
        }
        _ => {
            out.extend_from_slice(head);
            out.push(3 << 3 | WireType::SixtyFourBit as u8);
            out.extend_from_slice(&value.as_f64().to_le_bytes());
        }
    }
    out[start + 1] = (out.len() - start - 2) as u8;
}

impl Counters {
    fn new(export: &Export<'_>, stream: usize) -> Self {
        let columns = export.metrics.columns().len();
        let computed = (0..columns).filter(|&column| export.metrics.is_computed(stream, column));
        let tracks: Vec<_> = computed
            .map(|column| (column, (FIRST_ID + stream * columns + column) as u32))
            .collect();
        let zero = |&(_, id): &(usize, u32)| {
            let (mut fields, mut message) = (Vec::new(), Vec::new());
            prost::encoding::uint32::encode(1, &id, &mut fields);
            prost::encoding::int64::encode(2, &0, &mut fields);
            prost::encoding::bytes::encode(2, &fields, &mut message);
            message
        };
        Self { gpu: stream as u32, zeros: tracks.iter().map(zero).collect(), tracks }
    }

    fn describe(&self, metrics: &[Metric], ns: u64, out: &mut Vec<u8>) {
        let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        let spec = |&(column, id): &(usize, u32)| {
            let (metric, (numerator_units, denominator_units)) =
                (&metrics[column], units(&metrics[column]));
            groups
                .entry(
                    metric
                        .group
                        .split('/')
                        .next()
                        .filter(|name| !name.is_empty())
                        .unwrap_or("Other"),
                )
                .or_default()
                .push(id);
            GpuCounterSpec {
                id,
                name: metric.symbol.clone(),
                description: metric.description.clone(),
                numerator_units,
                denominator_units,
            }
        };
        let specs = self.tracks.iter().map(spec).collect();
        let groups = groups.into_iter().zip(FIRST_GROUP..).map(|((name, counter_ids), id)| {
            GpuCounterGroup { id, name: name.into(), counter_ids }
        });
        let event = GpuCounterEvent {
            descriptor: Some(GpuCounterDescriptor { specs, groups: groups.collect() }),
            gpu_id: self.gpu,
        };
        TracePacket { timestamp: Some(ns), counter_event: Some(event), ..TracePacket::default() }
            .put(out);
    }

    #[inline]
    fn sample(&self, ns: u64, value: impl Fn(usize) -> Option<Value>, out: &mut Vec<u8>) {
        nested(out, 1, |out| {
            for (tag, number) in [(8, ns), (10, SEQUENCE.into())] {
                encode_key(tag, WireType::Varint, out);
                encode_varint(number, out);
            }
            nested(out, 52, |out| {
                for (&(column, _), zero) in self.tracks.iter().zip(&self.zeros) {
                    value(column).into_iter().for_each(|value| put_counter(out, zero, value));
                }
                prost::encoding::uint32::encode(3, &self.gpu, out);
            });
        });
    }

    /// The first value after a break is discarded, and would otherwise be painted over the gap.
    fn open(&self, ns: u64, out: &mut Vec<u8>) {
        self.sample(ns, |_| Some(Value::Integer(0)), out);
    }

    fn encode(&self, chunk: &SampleChunk<'_>, merge: usize) -> (Option<TimeRange>, Vec<u8>) {
        let (mut covered, mut out) = (
            None::<TimeRange>,
            Vec::with_capacity(chunk.len() / merge * (32 + 12 * self.tracks.len())),
        );
        chunk.for_each_batch(merge, |batch| {
            for (row, time) in batch.rows().filter(|(_, time)| time.ns() > 0) {
                covered = Some(covered.map_or(time, |covered| covered.hull(time)));
                self.sample(time.end, |column| batch.columns[column].get(row), &mut out);
            }
        });
        (covered, out)
    }
}

pub fn write(export: &Export<'_>, out: &mut (impl Write + Send)) -> Result<(), Error> {
    let streams: Vec<_> =
        (0..export.session.streams().len()).map(|stream| Counters::new(export, stream)).collect();
    let mut reached = vec![None; streams.len()];
    export.samples.for_each(
        |chunk| Ok::<_, Error>((chunk.stream, streams[chunk.stream].encode(&chunk, export.merge))),
        |(stream, (time, samples))| {
            let (Some(time), counters, mut opening) = (time, &streams[stream], Vec::new()) else {
                return Ok(());
            };
            let before = reached[stream].replace(time.end);
            if before.is_none() {
                counters.describe(export.metrics.columns(), time.start, &mut opening);
            }
            if before != Some(time.start) {
                counters.open(time.start, &mut opening);
            }
            out.write_all(&opening)?;
            Ok(out.write_all(&samples)?)
        },
    )
}
