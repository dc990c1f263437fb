//! Holds the decoder to a plain one that follows docs/format.md line by line.

use super::{Decoder, Encoder, Steps};
use crate::message::Message;
use crate::trace_capnp::table;

fn bit(bytes: &[u8], index: usize) -> bool {
    bytes[index / 8] >> (index % 8) & 1 == 1
}

fn plain_steps(table: table::Reader<'_>, widths: &[u32]) -> Vec<Vec<u64>> {
    let (count, columns) = (table.get_rows() as usize - 1, table.get_columns().unwrap());
    let all_moves = columns.iter().map(|column| column.get_moves() as usize).sum();
    let (symbols, mut extras) = table.get_codes().unwrap().split_at(all_moves);
    let (mut symbols, mut bitmaps) = (symbols.iter(), table.get_bitmaps().unwrap());
    let mut decoded: Vec<Vec<u64>> = Vec::new();
    for (column, bits) in columns.iter().zip(widths) {
        let moves = column.get_moves() as usize;
        let partial = 0 < moves && moves < count;
        let bitmap = partial.then(|| bitmaps.split_off(..count.div_ceil(8)).unwrap());
        let extra = extras.split_off(..column.get_extra_bytes() as usize).unwrap();
        let (mut steps, mut ratio, mut at) = (vec![0; count], 0i64, 0);
        for row in (0..count).filter(|&row| bitmap.map_or(moves > 0, |bitmap| bit(bitmap, row))) {
            let size: i64 = match column.get_predictor() {
                2 => decoded[usize::from(column.get_reference())][row].clamp(1, 1 << 40) as i64,
                _ => 1 << 34,
            };
            let inverse = if column.get_predictor() == 0 { 0 } else { ((1 << 43) / size + 1) / 2 };
            let s = i128::from(*symbols.next().unwrap());
            let noise = (i128::from(size.ilog2()) + i128::from(column.get_shift())).clamp(0, 61);
            let dropped = (s / 4 - 1).max(0);
            let width = (noise + dropped) as usize;
            let low: i128 =
                (0..width).map(|index| i128::from(bit(extra, at + index)) << index).sum();
            let code = ((s - 4 * dropped) << width) + low;
            let miss = if code % 2 == 0 { code / 2 } else { -(code + 1) / 2 };
            let guess = (i128::from(ratio) * i128::from(size)) >> 42;
            steps[row] = (guess + miss).rem_euclid(1 << bits) as u64;
            let lesson = (miss as i64).wrapping_mul(inverse);
            ratio = ratio.wrapping_add(if s >= 12 { lesson } else { lesson >> 1 });
            at += width;
        }
        assert_eq!(at.div_ceil(8), extra.len());
        decoded.push(steps);
    }
    decoded
}

/// Synthetic columns: sparse or dense, of any size, and alone or in proportion to an earlier one.
fn columns(random: &mut fastrand::Rng, count: usize, widths: &[u32]) -> Vec<Vec<u64>> {
    let mut columns: Vec<Vec<u64>> = Vec::new();
    for bits in widths {
        let leader = random.choice(&columns).filter(|_| random.bool());
        let (chance, noise) = (random.choice([0, 9, 200, 256, 256]).unwrap(), random.u32(..64));
        let (level, times) = (random.u64(..) >> random.u32(..64), random.u64(1..100));
        let step = |row: usize| {
            let level = leader.map_or(level, |leader| leader[row].wrapping_mul(times));
            let step = level.wrapping_add(random.u64(..) >> noise >> 1) & u64::MAX >> (64 - bits);
            if random.u32(..256) < chance { step } else { 0 }
        };
        columns.push((0..count).map(step).collect());
    }
    columns
}

#[test]
fn both_decoders_give_back_any_table() {
    let (mut random, mut predictors) = (fastrand::Rng::with_seed(1), [0; 3]);
    for count in (0..300).chain([511, 512, 513, 4096]) {
        let widths: [u32; 12] = std::array::from_fn(|_| random.choice([32, 40, 64]).unwrap());
        let columns = columns(&mut random, count, &widths);
        let (mut encoder, mut message) = (Encoder::new(count + 1), Message::new_default());
        for (steps, bits) in columns.iter().cloned().zip(widths) {
            encoder.push(Steps { first: 0, steps }, bits);
        }
        encoder.finish(message.init_root());
        let table: table::Reader<'_> = message.get_root_as_reader().unwrap();
        assert!(plain_steps(table, &widths) == columns, "{count} steps");

        let (decoder, wanted) = (Decoder::new(table, 12).unwrap(), random.usize(..12));
        for wanted in [vec![wanted], Vec::from_iter(0..12)] {
            let mut decoded = decoder.decode(&wanted, |column| widths[column]);
            for column in wanted {
                decoded[column].steps.resize(count, 0);
                assert!(decoded[column].steps == columns[column], "{count} steps, column {column}");
            }
        }
        for column in table.get_columns().unwrap().iter().filter(|column| column.get_moves() > 0) {
            predictors[usize::from(column.get_predictor())] += 1;
        }
    }
    assert!(predictors.iter().all(|&uses| uses > 100), "{predictors:?}");
}

#[test]
fn one_wild_guess_does_not_spoil_the_rest_of_a_column() {
    let extra_bytes = |glitch: bool| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut clock = Vec::from_iter((0..4096).map(|_| random.u64(1 << 23..1 << 24)));
        let counter = Vec::from_iter(clock.iter().map(|step| step / 3 + random.u64(..100)));
        if glitch {
            clock[10] = 7;
        }
        let (mut encoder, mut message) = (Encoder::new(4097), Message::new_default());
        [clock, counter].into_iter().for_each(|steps| encoder.push(Steps { first: 0, steps }, 32));
        encoder.finish(message.init_root());
        let table: table::Reader<'_> = message.get_root_as_reader().unwrap();
        table.get_columns().unwrap().get(1).get_extra_bytes()
    };
    let (clean, glitched) = (extra_bytes(false), extra_bytes(true));
    assert!(clean < 4096 && glitched < clean + 100, "{clean} {glitched}");
}
