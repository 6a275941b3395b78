//! The region table.

use super::Status;
use crate::port::{Access, Region};

/// An entry as it was at one time, so that a Write under way notices a change.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    index: usize,
    version: u64,
}

#[derive(Clone, Debug)]
pub struct Regions(Vec<(Option<Region>, u64)>);

impl Regions {
    pub fn new(regions: &[Region]) -> Self {
        Self(regions.iter().map(|&region| (Some(region), 0)).collect())
    }

    pub fn set(&mut self, index: usize, region: Option<Region>) {
        if index >= self.0.len() {
            self.0.resize(index + 1, (None, 0));
        }
        self.0[index] = (region, self.0[index].1 + 1);
    }

    fn find(&self, r_key: u32, pd: u16) -> Option<(Region, Lease)> {
        let mut entries = self.0.iter().enumerate();
        let found = entries.find_map(|(index, &(region, version))| {
            let region = region.filter(|region| region.r_key == r_key)?;
            Some((region, Lease { index, version }))
        });
        found.filter(|(region, _)| region.pd == pd)
    }

    /// The local address of `range`, which is an address and a length; `None` is the whole region.
    pub fn reach(
        &self,
        (r_key, pd): (u32, u16),
        range: Option<(u64, u32)>,
        allows: impl Fn(Access) -> bool,
    ) -> Result<(u64, Lease), Status> {
        let found = self.find(r_key, pd);
        let allowed = found.filter(|(region, _)| allows(region.access));
        let reached = allowed.and_then(|(region, lease)| {
            let (va, len) = range.unwrap_or((region.va, 0));
            Some((region.translate(va, len.into())?, lease))
        });
        reached.ok_or(Status::RemAccessErr)
    }

    pub fn holds(&self, lease: Lease) -> bool {
        self.0[lease.index].1 == lease.version
    }

    pub fn invalidate(&mut self, r_key: u32, pd: u16) -> Result<(), Status> {
        let found = self.find(r_key, pd).filter(|(region, _)| !region.pinned);
        let (_, lease) = found.ok_or(Status::RemInvReqErr)?;
        self.set(lease.index, None);
        Ok(())
    }
}
