//! Which cores and execution units a GPU has.

use crate::Error;

/// One enabled subslice (Xe core).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// Its slice, as the driver numbers them.
    pub slice: u16,
    /// Its position in that slice.
    pub index: u16,
    /// A bit per enabled execution unit.
    pub eu_mask: u32,
}

/// The enabled cores of a GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    /// Cores in ascending order.
    pub cores: Vec<Core>,
}

const HEADER_BYTES: usize = 16;
const MAX_SLICES: usize = 16;
const MAX_CORES: usize = 256;

impl Topology {
    /// `cores` whole cores in one slice, of `eus` (1 to 32) execution units each.
    pub fn uniform(cores: u16, eus: u32) -> Self {
        let eu_mask = u32::MAX >> (32 - eus);
        let core = |index| Core { slice: 0, index, eu_mask };
        Self { cores: (0..cores).map(core).collect() }
    }

    /// Enabled execution units.
    pub fn eus(&self) -> u64 {
        self.cores.iter().map(|core| u64::from(core.eu_mask.count_ones())).sum()
    }

    /// Refuses positions that no GPU has, so that masks built from them stay small.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let fits = |c: &Core| usize::from(c.slice) < MAX_SLICES && usize::from(c.index) < MAX_CORES;
        if self.cores.len() <= MAX_SLICES * MAX_CORES && self.cores.iter().all(fits) {
            return Ok(());
        }
        Err(Error::Topology("more than 16 slices or 256 cores in a slice"))
    }

    /// Parses the answer to i915's topology query, which IGT's files also store.
    pub fn from_i915(bytes: &[u8]) -> Result<Self, Error> {
        let (header, data) =
            bytes.split_at_checked(HEADER_BYTES).ok_or(Error::Topology("it has no header"))?;
        let [_, slices, subslices, eus, core_offset, core_stride, eu_offset, eu_stride] =
            std::array::from_fn(|i| {
                usize::from(u16::from_le_bytes([header[2 * i], header[2 * i + 1]]))
            });
        if slices > MAX_SLICES || subslices > MAX_CORES || eus > 32 {
            return Err(Error::Topology("more than 16 slices, 256 cores or 32 EUs in a core"));
        }
        let bit = |offset: usize, n: usize| match data.get(offset + n / 8) {
            Some(byte) => Ok(byte >> (n % 8) & 1 == 1),
            None => Err(Error::Topology("a mask lies past its end")),
        };
        let mut cores = Vec::new();
        for slice in 0..slices {
            // xe's files state several slices but store only those that are present.
            if !bit(0, slice)? {
                continue;
            }
            for index in 0..subslices {
                if bit(core_offset + slice * core_stride, index)? {
                    let offset = eu_offset + (slice * subslices + index) * eu_stride;
                    let mut eu_mask = 0;
                    for eu in 0..eus {
                        eu_mask |= u32::from(bit(offset, eu)?) << eu;
                    }
                    cores.push(Core { slice: slice as u16, index: index as u16, eu_mask });
                }
            }
        }
        Ok(Self { cores })
    }

    /// The inverse of [`Self::from_i915`].
    pub fn to_i915(&self) -> Vec<u8> {
        let most = |of: fn(&Core) -> usize| self.cores.iter().map(of).max().unwrap_or(1);
        let slices = most(|core| usize::from(core.slice) + 1);
        let subslices = most(|core| usize::from(core.index) + 1);
        let eus = most(|core| 32 - core.eu_mask.leading_zeros() as usize);
        let (core_offset, core_stride) = (slices.div_ceil(8), subslices.div_ceil(8));
        let (eu_offset, eu_stride) = (core_offset + slices * core_stride, eus.div_ceil(8));
        let mut data = vec![0u8; eu_offset + slices * subslices * eu_stride];
        for core in &self.cores {
            let (slice, index) = (usize::from(core.slice), usize::from(core.index));
            data[slice / 8] |= 1 << (slice % 8);
            data[core_offset + slice * core_stride + index / 8] |= 1 << (index % 8);
            let at = eu_offset + (slice * subslices + index) * eu_stride;
            data[at..at + eu_stride].copy_from_slice(&core.eu_mask.to_le_bytes()[..eu_stride]);
        }
        let header = [0, slices, subslices, eus, core_offset, core_stride, eu_offset, eu_stride];
        header.into_iter().flat_map(|n| (n as u16).to_le_bytes()).chain(data).collect()
    }
}
