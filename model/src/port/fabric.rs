//! What a port file says to InfiniBand's link layer and its agents.

use super::section::{FileError, Item, Section};
use super::{Limits, Settings};
use crate::address::Guid;

pub(super) const KEYS: [&str; 8] = [
    "guid",
    "description",
    "link_width",
    "link_speed",
    "credit_period",
    "vl_high",
    "vl_low",
    "vl_high_limit",
];

/// The entries of each arbitration table.
pub(crate) const TURNS: usize = 8;
const DESCRIPTION_LEN: usize = 64;
/// A locally administered EUI-64.
const DEFAULT_GUID: u64 = 0x0200_0000_0000_0001;

/// An entry of an arbitration table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// The VL.
    pub vl: u8,
    /// Its blocks of 64 bytes; 0 for none.
    pub weight: u8,
}

impl Turn {
    /// A turn of `weight` blocks for `vl`.
    pub fn new(vl: u8, weight: u8) -> Self {
        Self { vl, weight }
    }
}

/// The order in which data VLs send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arbitration {
    /// The table of high priority.
    pub high: [Turn; TURNS],
    /// The table of low priority.
    pub low: [Turn; TURNS],
    /// Units of 4 KiB that the first may send before the second gets a packet; 255 for no limit.
    pub high_limit: u8,
}

/// The settings of the link layer and the agents.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fabric {
    /// See [`Settings::guid`].
    pub guid: Option<Guid>,
    /// NodeDescription, if it is not the usual one.
    pub description: Option<String>,
    /// The PHY's lanes, coded as in PortInfo.
    pub width: u8,
    /// Their speed, coded as in PortInfo.
    pub speed: u8,
    /// Microseconds after which the credits are told again, if that is not the usual time.
    pub credit_period: Option<u16>,
    /// Which data VL goes next.
    pub arbitration: Arbitration,
}

impl Default for Fabric {
    fn default() -> Self {
        Self {
            guid: None,
            description: None,
            width: 2,
            speed: 1,
            credit_period: None,
            arbitration: Arbitration::default(),
        }
    }
}

/// The bit of a word among `words`.
fn coded(item: &Item, words: &[&str]) -> Result<u8, FileError> {
    let text = item.text()?;
    let found = words.iter().position(|it| it.eq_ignore_ascii_case(&text));
    let expected = || item.error(format!("expected one of {}", words.join(", ")));
    found.map(|place| 1 << place).ok_or_else(expected)
}

fn table(list: &Item, lanes: usize) -> Result<[Turn; TURNS], FileError> {
    let mut table = [Turn::default(); TURNS];
    for (index, item) in list.list().iter().enumerate() {
        item.require(index < TURNS, format!("the table is full at {TURNS}"))?;
        let entry = item.section(&["vl", "weight"])?;
        let vl = entry.get("vl")?.number(lanes.max(1) as u64 - 1)?;
        table[index] = Turn::new(vl, entry.get("weight")?.number(255)?);
    }
    Ok(table)
}

impl Settings {
    /// The GUID of an InfiniBand port: its own, or the low half of its first GID, or its LID, or a
    /// fixed one.
    pub fn guid(&self) -> Guid {
        let choices = [
            self.fabric.guid.map_or(0, |guid| guid.0),
            self.gids.first().map_or(0, |gid| gid.guid().0),
            self.lid.0.into(),
        ];
        let given = choices.into_iter().find(|&guid| guid != 0);
        Guid(given.unwrap_or(DEFAULT_GUID))
    }

    pub(super) fn read_fabric(&mut self, port: &Section, limits: &Limits) -> Result<(), FileError> {
        let (own, lanes) = (&mut self.fabric, limits.vls);
        port.read("guid", &mut own.guid, |item| {
            let guid: Guid = item.value()?;
            item.require(guid.0 != 0, "0 is no GUID")?;
            let is_in_gid = self.gids.first().is_none_or(|gid| gid.guid() == guid);
            item.require(is_in_gid, "the first of port.gids ends in another GUID")?;
            Ok(Some(guid))
        })?;
        port.read("description", &mut own.description, |item| {
            let text = item
                .string()
                .ok_or_else(|| item.error("expected text, in quotes"))?;
            let reason = format!("NodeDescription has room for {DESCRIPTION_LEN} bytes");
            item.require(text.len() <= DESCRIPTION_LEN, reason)?;
            Ok(Some(text.into()))
        })?;
        port.read("link_width", &mut own.width, |item| {
            coded(item, &["1x", "4x", "8x", "12x"])
        })?;
        port.read("link_speed", &mut own.speed, |item| {
            coded(item, &["sdr", "ddr", "qdr"])
        })?;
        port.read("credit_period", &mut own.credit_period, |item| {
            let period = item.number(0xFFFF).ok().filter(|&it| it > 0);
            let expected = || item.error("expected microseconds, from 1 to 65535");
            period.map(Some).ok_or_else(expected)
        })?;
        let turns = &mut own.arbitration;
        port.read("vl_high", &mut turns.high, |list| table(list, lanes))?;
        port.read("vl_low", &mut turns.low, |list| table(list, lanes))?;
        port.read("vl_high_limit", &mut turns.high_limit, |it| it.number(255))?;
        if !limits.services.link {
            return Ok(());
        }
        let lack = format!("the link layer has {lanes} data VLs; --vls gives it up to 8");
        if let Some(item) = port.find("vls") {
            item.require(usize::from(self.vls) <= lanes, &lack)?;
        }
        let mut lanes_of_sls = port.list("sl_to_vl").into_iter().zip(self.sl_to_vl);
        lanes_of_sls
            .try_for_each(|(item, vl)| item.require(vl == 15 || usize::from(vl) < lanes, &lack))
    }
}
