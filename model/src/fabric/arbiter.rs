//! Which data VL sends next.

use crate::port::{Arbitration, Turn};

/// The blocks in a unit of the high limit.
const UNIT: u32 = 64;
const NO_LIMIT: u8 = 255;

/// Where a table stands.
#[derive(Clone, Copy, Debug, Default)]
struct Cursor {
    /// The entry after the present one.
    next: usize,
    vl: usize,
    blocks_left: i32,
}

impl Cursor {
    /// Itself if its turn goes on, or else at the next entry that has something to send.
    fn moved(self, table: &[Turn], is_ready: impl Fn(usize) -> bool) -> Option<Self> {
        if self.blocks_left > 0 && is_ready(self.vl) {
            return Some(self);
        }
        let mut places = (self.next..self.next + table.len()).map(|it| it % table.len());
        let place = places.find(|&it| table[it].weight > 0 && is_ready(table[it].vl.into()))?;
        Some(Self {
            next: place + 1,
            vl: table[place].vl.into(),
            blocks_left: table[place].weight.into(),
        })
    }

    fn spend(&mut self, blocks: u16) {
        self.blocks_left -= i32::from(blocks);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Arbiter {
    pub tables: Arbitration,
    high: Cursor,
    low: Cursor,
    /// The blocks of high priority since the last packet of low.
    high_sent: u32,
    last: usize,
}

impl Arbiter {
    /// `offers` has the blocks of each VL's next packet, if that may go.
    pub fn choose(&mut self, offers: &[Option<u16>]) -> Option<usize> {
        let is_ready = |vl: usize| offers.get(vl).is_some_and(Option::is_some);
        let (limit, sent) = (self.tables.high_limit, self.high_sent);
        let is_spent = limit != NO_LIMIT && sent > 0 && sent >= u32::from(limit) * UNIT;
        let low = self.low.moved(&self.tables.low, is_ready);
        let high = self.high.moved(&self.tables.high, is_ready);
        self.last = match (high.filter(|_| !is_spent || low.is_none()), low) {
            (Some(cursor), _) => {
                let blocks = offers[cursor.vl]?;
                (self.high, self.high_sent) = (cursor, sent.saturating_add(blocks.into()));
                self.high.spend(blocks);
                cursor.vl
            }
            (None, Some(cursor)) => {
                (self.low, self.high_sent) = (cursor, 0);
                self.low.spend(offers[cursor.vl]?);
                cursor.vl
            }
            (None, None) => (1..=offers.len())
                .map(|step| (self.last + step) % offers.len())
                .find(|&vl| is_ready(vl))?,
        };
        Some(self.last)
    }
}
