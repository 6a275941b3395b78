//! The memory of one end of a soak: who may touch which bytes, and when.

use std::collections::BTreeMap;

use ibforge_model::port::Region;
use ibforge_sim::Noise;
use ibforge_sim::axi::{Access, Response};

/// Each region, and the buffers after the last, have so many addresses.
const AREA: u64 = 1 << 32;
const FIRST_AREA: u64 = 0x5A00_0000_0000_0000 - 0x8000;
const FIRST_VA: u64 = 0x0000_7F00_0000_0000 - 0x4000;

/// A buffer, or a stretch of a region that requests name. No two overlap, and none is used again.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub len: u32,
    /// The connection that it belongs to.
    pub owner: usize,
    /// The open requests that may read it, and that may write it.
    pub readers: u32,
    pub writers: u32,
    /// Memory has answered an access to it with an error.
    pub has_failed: bool,
    /// A request that failed may have written any of it.
    pub is_undefined: bool,
}

pub struct Places {
    pub all: BTreeMap<u64, Place>,
    /// The next free byte of each area.
    free: Vec<u64>,
}

/// Region `index` of both ends. Its domain is its index.
pub fn region(index: usize) -> Region {
    let (at, key) = (
        index as u64 * AREA,
        0x9E37_79B9u32.wrapping_mul(index as u32 + 1),
    );
    let mut region = Region::new(key, FIRST_VA + 3 * at, AREA / 2, FIRST_AREA + at);
    (region.pd, region.pinned) = (index as u16, true);
    region
}

impl Places {
    pub fn new(regions: usize) -> Self {
        Self {
            all: BTreeMap::new(),
            free: (0..=regions as u64)
                .map(|it| FIRST_AREA + it * AREA)
                .collect(),
        }
    }

    /// A place in a region, or else among the buffers. It is close enough to the last to share a beat.
    pub fn claim(
        &mut self,
        noise: &mut Noise,
        region: Option<usize>,
        owner: usize,
        len: u32,
    ) -> u64 {
        let area = region.unwrap_or(self.free.len() - 1);
        let mut address = self.free[area] + noise.below(24);
        if region.is_some() && len == 8 {
            address = address.next_multiple_of(8);
        }
        self.free[area] = address + u64::from(len.max(1));
        let place = Place {
            len,
            owner,
            readers: 0,
            writers: 0,
            has_failed: false,
            is_undefined: false,
        };
        self.all.insert(address, place);
        address
    }

    pub fn at(&mut self, address: u64) -> &mut Place {
        self.all.get_mut(&address).expect("it has been claimed")
    }

    /// Checks an access. Returns the owner of the place if memory failed there.
    pub fn note(&mut self, access: &Access, bus_bytes: u64) -> Result<Option<usize>, String> {
        let kind = if access.is_write { "write" } else { "read" };
        let what = |why| {
            format!(
                "a {kind} of {} bytes at {:#x} {why}",
                access.length, access.address
            )
        };
        let found = self.all.range_mut(..=access.address).next_back();
        let (&start, place) = found.ok_or_else(|| what("is outside every buffer and region"))?;
        let end = start + u64::from(place.len);
        let (users, limit) = match access.is_write {
            true => (place.writers, end),
            false => (place.readers, end.next_multiple_of(bus_bytes)),
        };
        if access.address >= end || access.address + access.length as u64 > limit {
            return Err(what("goes beyond what any request names"));
        }
        if users == 0 {
            return Err(what("is for no open request"));
        }
        let fails = access.response != Response::Okay;
        place.has_failed |= fails;
        Ok(fails.then_some(place.owner))
    }
}
