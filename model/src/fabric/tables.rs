//! The tables of a port, as a subnet manager reads and writes them.

use super::agents::{Refusal, Request, require};
use crate::address::{Gid, Guid, PKey};
use crate::port::{Port, Turn};

const LOW_PRIORITY: u64 = 1;
const HIGH_PRIORITY: u64 = 3;

/// Gives `swap` the index of each entry of a block, and in a Set its new value, and puts what that
/// returns in the reply. The table has `len` entries of `N` bytes.
fn exchange<const N: usize>(
    request: &mut Request,
    block: u64,
    len: usize,
    mut swap: impl FnMut(usize, Option<[u8; N]>) -> [u8; N],
) -> Result<(), Refusal> {
    let is_set = request.is_set;
    let (entries, _) = request.data().as_chunks_mut::<N>();
    let first = block.saturating_mul(entries.len() as u64);
    require(first < len as u64, Refusal::Value)?;
    for (index, entry) in (first as usize..).zip(entries) {
        *entry = match index < len {
            true => swap(index, is_set.then_some(*entry)),
            false => [0; N],
        };
    }
    Ok(())
}

impl Port {
    /// An entry that is not in use holds 0.
    pub(super) fn set_gid(&mut self, index: usize, gid: Gid) {
        if index < self.limits().gids {
            let gids = &mut self.settings_mut().gids;
            gids.resize(gids.len().max(index + 1), Gid(0));
            gids[index] = gid;
        }
    }

    pub(super) fn guid_info(&mut self, request: &mut Request) -> Result<(), Refusal> {
        let (block, len) = (request.get("modifier"), self.limits().gids.max(1));
        exchange(request, block, len, |index, new| {
            if index == 0 {
                return self.managed.guid.0.to_be_bytes();
            }
            match new.map(u64::from_be_bytes) {
                Some(0) => self.set_gid(index, Gid(0)),
                Some(guid) => self.set_gid(index, Gid::new(self.managed.prefix, Guid(guid))),
                None => {}
            }
            let gid = self.settings().gids.get(index);
            gid.map_or(0, |gid| gid.guid().0).to_be_bytes()
        })
    }

    pub(super) fn p_key_table(&mut self, request: &mut Request) -> Result<(), Refusal> {
        let (block, len) = (request.get("modifier") & 0xFFFF, self.limits().p_keys);
        let keys = &mut self.settings_mut().p_keys;
        keys.resize(len, PKey(0));
        exchange(request, block, len, |index, new| {
            keys[index] = new.map_or(keys[index], |key| PKey(u16::from_be_bytes(key)));
            keys[index].0.to_be_bytes()
        })?;
        self.managed.enforces_partitions |= request.is_set;
        Ok(())
    }

    pub(super) fn sl_to_vl_table(&mut self, request: &mut Request) {
        let (pairs, _) = self.settings_mut().sl_to_vl.as_chunks_mut::<2>();
        // The first block always exists.
        let _ = exchange(request, 0, pairs.len(), |index, new| {
            pairs[index] = new.map_or(pairs[index], |[byte]| [byte >> 4, byte & 0xF]);
            [pairs[index][0] << 4 | pairs[index][1]]
        });
    }

    pub(super) fn arbitration_table(&mut self, request: &mut Request) -> Result<(), Refusal> {
        require(self.limits().vls > 1, Refusal::Attribute)?;
        let tables = &mut self.settings_mut().fabric.arbitration;
        let table = match request.get("modifier") >> 16 {
            LOW_PRIORITY => &mut tables.low,
            HIGH_PRIORITY => &mut tables.high,
            _ => return Err(Refusal::Value),
        };
        exchange(request, 0, table.len(), |index, new| {
            table[index] = new.map_or(table[index], |[vl, weight]| Turn::new(vl & 0xF, weight));
            [table[index].vl, table[index].weight]
        })
    }
}
