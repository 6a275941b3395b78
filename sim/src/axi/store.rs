//! The bytes of a memory.

use std::collections::BTreeMap;
use std::ops::Range;

const PAGE: usize = 4096;

/// A 64-bit address space that starts as zeros, and takes room only where it has been written.
#[derive(Clone, Default)]
pub struct Store {
    pages: BTreeMap<u64, Box<[u8; PAGE]>>,
}

/// For each page that some bytes touch: its address, their place in it, and which of them those are.
fn pieces(address: u64, length: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done as u64);
        let (offset, from) = (at as usize % PAGE, done);
        let count = (length - done).min(PAGE - offset);
        done += count;
        (count > 0).then(|| (at - offset as u64, offset..offset + count, from..done))
    })
}

impl Store {
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        for (page, inside, part) in pieces(address, length) {
            if let Some(page) = self.pages.get(&page) {
                bytes[part].copy_from_slice(&page[inside]);
            }
        }
        bytes
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        for (page, inside, part) in pieces(address, bytes.len()) {
            let page = self.pages.entry(page);
            page.or_insert_with(|| Box::new([0; PAGE]))[inside].copy_from_slice(&bytes[part]);
        }
    }

    /// The address and bytes of each page that has been written, in rising order.
    pub fn pages(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.pages.iter().map(|(&at, page)| (at, page.as_slice()))
    }
}
