//! Fields of up to 63 bits, packed from the lowest bit of each byte.

/// The most bits that one word holds, wherever in a byte they start.
const SHORT: u8 = 56;

/// The 8 bytes from `at`, with zeros past the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn short(bytes: &[u8], at: usize) -> u64 {
        bytes.iter().skip(at).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    match bytes.get(at..at + 8).and_then(|eight| eight.try_into().ok()) {
        Some(eight) => u64::from_le_bytes(eight),
        None => short(bytes, at),
    }
}

#[inline(always)]
pub(super) fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..bytes.len()).step_by(8).map(|at| word_at(bytes, at))
}

#[inline(always)]
pub(super) fn low_bits(word: u64, width: u8) -> u64 {
    word & !(u64::MAX << (width % 64))
}

/// Reads fields from bit `at`, and gives the bit after them. Bits above a field's width are stray.
#[inline(always)]
pub(super) fn unpack(bytes: &[u8], mut at: usize, widths: &[u8], fields: &mut [u64]) -> usize {
    let mut done = 0;
    if widths.iter().fold(0, |widest, &width| width.max(widest)) <= SHORT / 2 {
        for (fields, &[first, second]) in
            fields.as_chunks_mut().0.iter_mut().zip(widths.as_chunks().0)
        {
            let word = word_at(bytes, at / 8) >> (at % 8);
            *fields = [word, word >> first];
            at += usize::from(first) + usize::from(second);
        }
        done = widths.len() & !1;
    }
    for (field, &width) in fields[done..].iter_mut().zip(&widths[done..]) {
        *field = word_at(bytes, at / 8) >> (at % 8) | word_at(bytes, at / 8 + 7) << (56 - at % 8);
        at += usize::from(width);
    }
    at
}

/// It needs 8 bytes of room past its end.
pub(super) struct Packer<'a> {
    bytes: &'a mut [u8],
    at: usize,
    /// The bits of the byte at `at`, and their number.
    held: u64,
    count: u8,
}

impl<'a> Packer<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, at: 0, held: 0, count: 0 }
    }

    pub fn bytes_used(&self) -> usize {
        self.at + usize::from(self.count > 0)
    }

    #[inline(always)]
    pub fn write(&mut self, value: u64, width: u8) {
        if width > SHORT {
            self.write_short(value, 32);
            self.write_short(value >> 32, width - 32);
        } else {
            self.write_short(value, width);
        }
    }

    #[inline(always)]
    fn write_short(&mut self, value: u64, width: u8) {
        self.held |= low_bits(value, width) << self.count;
        self.bytes[self.at..][..8].copy_from_slice(&self.held.to_le_bytes());
        let filled = self.count + width;
        (self.at, self.held, self.count) =
            (self.at + usize::from(filled / 8), self.held >> (filled & !7), filled & 7);
    }
}
