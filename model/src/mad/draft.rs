//! Writing a management datagram, by the names of its fields.

use bitvec::prelude::*;

use super::{INFINIBAND_VERSION, Mad, attributes};

/// A whole datagram. A name that its tables lack is the programmer's mistake, and panics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft(pub Vec<u8>);

impl Draft {
    /// A message such as `REQ`, with zeros after its header.
    pub fn cm(name: &str, transaction_id: u64) -> Self {
        Self::new([Mad::CM, 2, 3], name, transaction_id)
    }

    /// A Get of one of the subnet administrator's records.
    pub fn query(name: &str, transaction_id: u64) -> Self {
        Self::new([Mad::ADMIN, 2, 1], name, transaction_id)
    }

    /// From its class, the version of that, and its method.
    pub fn new([class, version, method]: [u8; 3], name: &str, transaction_id: u64) -> Self {
        let known = attributes(class).iter().find(|(_, own, _)| *own == name);
        let mut bytes = vec![0; 256];
        bytes[..4].copy_from_slice(&[INFINIBAND_VERSION, class, version, method]);
        Self(bytes)
            .with("attribute", known.expect("the class has this attribute").0)
            .with("transaction_id", transaction_id)
    }

    pub fn view(&self) -> Mad<'_> {
        Mad(&self.0)
    }

    fn bits(&mut self, name: &str) -> &mut BitSlice<u8, Msb0> {
        let place = self.view().places(name).next();
        let (part, field) = place.expect("the message has this field");
        &mut self.0[part.at..].view_bits_mut()[field.start..][..field.width]
    }

    /// Sets a field to as many of the value's low bits as fit.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<u128>) -> Self {
        self.bits(name).store_be(value.into());
        self
    }

    /// Starts a field with as many of these as fit.
    #[must_use]
    pub fn with_bytes(mut self, name: &str, bytes: &[u8]) -> Self {
        for (room, &byte) in self.bits(name).chunks_mut(8).zip(bytes) {
            room.store_be(byte);
        }
        self
    }
}
