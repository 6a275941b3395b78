//! What a port file says to the RDMA engine. A plain port ignores all of it.

use std::time::Duration;

use super::section::{FileError, Item, Section};
use super::{Limits, Settings};

/// The keys of `[[qp]]`.
pub(super) const QP_KEYS: &[&str] = &[
    "timeout",
    "retry_cnt",
    "rnr_retry",
    "min_rnr_timer",
    "max_rd_atomic",
    "window",
    "pd",
    "access",
];
const REGION_KEYS: &[&str] = &["r_key", "va", "length", "address", "access", "pd", "pinned"];

/// What a peer may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// RDMA Read.
    pub read: bool,
    /// RDMA Write, Atomic Write and Flush.
    pub write: bool,
    /// Compare-swap and fetch-add.
    pub atomic: bool,
    /// A Flush to persistence. Only a region has this right.
    pub persist: bool,
}

impl Access {
    /// Every right.
    pub const ALL: Self = Self {
        read: true,
        write: true,
        atomic: true,
        persist: true,
    };
}

/// A QP's timers, retries and rights, as in `ibv_qp_attr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attributes {
    /// The ACK timer is 4.096 µs × 2^timeout. 0 turns it off.
    pub timeout: u8,
    /// Resends without progress before a request fails: 0 to 7.
    pub retry_cnt: u8,
    /// RNR NAKs without progress before a request fails: 0 to 6, or 7 for ever.
    pub rnr_retry: u8,
    /// The timer code in its RNR NAKs.
    pub min_rnr_timer: u8,
    /// Reads and atomics that it has open as a requester.
    pub max_rd_atomic: u8,
    /// Packets that it sends ahead of the ACKs: a power of two, 32 to 4096.
    pub window: u16,
    /// Its protection domain.
    pub pd: u16,
    /// What its peer may ask for.
    pub access: Access,
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            timeout: 14,
            retry_cnt: 7,
            rnr_retry: 7,
            min_rnr_timer: 12,
            max_rd_atomic: 16,
            window: 256,
            pd: 0,
            access: Access::ALL,
        }
    }
}

impl Attributes {
    /// How long it waits for an ACK, if not for ever.
    pub fn ack_timeout(&self) -> Option<Duration> {
        let wait = Duration::from_nanos(4096 << self.timeout.min(31));
        (self.timeout != 0).then_some(wait.min(Duration::from_micros(1 << 31)))
    }
}

/// Memory that peers may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// The key that names it.
    pub r_key: u32,
    /// The peer's address of its first byte.
    pub va: u64,
    /// Its size in bytes.
    pub length: u64,
    /// The local address of its first byte.
    pub address: u64,
    /// What peers may do there.
    pub access: Access,
    /// Only QPs of this protection domain reach it.
    pub pd: u16,
    /// A Send with invalidate may not revoke it.
    pub pinned: bool,
}

impl Region {
    /// A region of protection domain 0, with every right.
    pub fn new(r_key: u32, va: u64, length: u64, address: u64) -> Self {
        Self {
            r_key,
            va,
            length,
            address,
            access: Access::ALL,
            pd: 0,
            pinned: false,
        }
    }

    /// The local address of `length` bytes at the peer's address `va`, if all of them are inside.
    pub fn translate(&self, va: u64, length: u64) -> Option<u64> {
        let offset = va.checked_sub(self.va)?;
        (offset.checked_add(length)? <= self.length).then(|| self.address.wrapping_add(offset))
    }
}

fn access(list: &Item, of_region: bool) -> Result<Access, FileError> {
    let mut access = Access::default();
    for item in list.list() {
        match item.text()?.to_ascii_lowercase().as_str() {
            "read" => access.read = true,
            "write" => access.write = true,
            "atomic" => access.atomic = true,
            "persist" if of_region => access.persist = true,
            other => {
                let more = if of_region { ", persist" } else { "" };
                let reason = format!("{other:?} is not one of read, write, atomic{more}");
                return Err(item.error(reason));
            }
        }
    }
    Ok(access)
}

impl Attributes {
    pub(super) fn read(qp: &Section) -> Result<Self, FileError> {
        let mut own = Self::default();
        qp.read("timeout", &mut own.timeout, |item| item.number(31))?;
        qp.read("retry_cnt", &mut own.retry_cnt, |item| item.number(7))?;
        qp.read("rnr_retry", &mut own.rnr_retry, |item| item.number(7))?;
        qp.read("min_rnr_timer", &mut own.min_rnr_timer, |item| {
            item.number(31)
        })?;
        qp.read("max_rd_atomic", &mut own.max_rd_atomic, |item| {
            item.number(255)
        })?;
        qp.read("window", &mut own.window, |item| {
            let suits = |window: &u16| *window >= 32 && window.is_power_of_two();
            let window = item.number(4096).ok().filter(suits);
            window.ok_or_else(|| item.error("a window is a power of two, 32 to 4096"))
        })?;
        qp.read("pd", &mut own.pd, |item| item.number(0xFFFF))?;
        qp.read("access", &mut own.access, |list| access(list, false))?;
        Ok(own)
    }
}

fn region(section: &Section) -> Result<Region, FileError> {
    let wide = |key| section.get(key)?.number::<u64>(u64::MAX);
    let r_key = section.get("r_key")?.number(u32::MAX.into())?;
    let mut region = Region::new(r_key, wide("va")?, wide("length")?, wide("address")?);
    for (key, start) in [("va", region.va), ("address", region.address)] {
        section.get(key)?.require(
            start.checked_add(region.length.saturating_sub(1)).is_some(),
            format!("{:#x} bytes from {start:#x} go past 2^64", region.length),
        )?;
    }
    region.access = access(section.get("access")?, true)?;
    section.read("pd", &mut region.pd, |item| item.number(0xFFFF))?;
    section.read("pinned", &mut region.pinned, Item::flag)?;
    Ok(region)
}

impl Settings {
    pub(super) fn read_regions(
        &mut self,
        items: &[Item],
        limits: &Limits,
    ) -> Result<(), FileError> {
        for item in items {
            let section = item.section(REGION_KEYS)?;
            let (region, key) = (region(&section)?, section.get("r_key")?);
            if let Some(twin) = self.regions.iter().position(|it| it.r_key == region.r_key) {
                let (r_key, line) = (region.r_key, items[twin].line());
                return Err(key.error(format!(
                    "{r_key:#x} is the key of the region on line {line}"
                )));
            }
            item.require(
                self.regions.len() < limits.regions,
                super::file::too_many(limits.regions, "--regions"),
            )?;
            self.regions.push(region);
        }
        Ok(())
    }
}
