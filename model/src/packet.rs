//! A packet as headers and payload, with access to its fields by name.

use crate::field::{Header, field_value, path};
use crate::header::*;
use crate::{Error, FieldValue, Format, Opcode};

macro_rules! packet {
    ($($(#[$doc:meta])* $key:ident: $header:ident,)*) => {
        /// The headers and payload of one packet. A header that the packet lacks is `None`.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Packet {
            /// The packet's format, which sets the width and place of some fields.
            pub format: Format,
            $($(#[$doc])* pub $key: Option<$header>,)*
            /// The payload, without pad or CRCs. That of a raw packet includes its pad.
            pub payload: Vec<u8>,
            /// On Omni-Path, the four ICRC bytes as a little-endian number.
            pub icrc: Option<u32>,
        }

        impl Packet {
            /// The key of every header, in wire order.
            pub const HEADERS: &[&str] = &[$(stringify!($key)),*];

            pub(crate) fn each_header(&self, mut visit: impl FnMut(&'static str, &dyn Header)) {
                $(if let Some(header) = &self.$key {
                    visit(stringify!($key), header);
                })*
            }

            fn each_header_mut(&mut self, mut visit: impl FnMut(&'static str, &mut dyn Header)) {
                $(if let Some(header) = &mut self.$key {
                    visit(stringify!($key), header);
                })*
            }

            /// The header with this key, which is added if it is absent.
            pub(crate) fn entry(&mut self, key: &str) -> Option<(&'static str, &mut dyn Header)> {
                match key {
                    $(stringify!($key) => Some((stringify!($key), self.$key.get_or_insert_default())),)*
                    _ => None,
                }
            }

            /// Takes out the header with this key, if the packet has it.
            pub fn remove(&mut self, key: &str) {
                match key {
                    $(stringify!($key) => self.$key = None,)*
                    _ => {}
                }
            }

            /// Whether the packet has the header with this key.
            pub fn has(&self, key: &str) -> bool {
                match key {
                    $(stringify!($key) => self.$key.is_some(),)*
                    _ => false,
                }
            }
        }
    };
}

packet! {
    /// Ethernet header.
    eth: Eth,
    /// The outer or only VLAN tag.
    vlan0: Vlan,
    /// The inner VLAN tag.
    vlan1: Vlan,
    /// IPv4 header.
    ipv4: Ipv4,
    /// IPv6 header of RoCE v2.
    ipv6: Ipv6,
    /// UDP header.
    udp: Udp,
    /// The fields of a flow-control link packet.
    flow_control: FlowControl,
    /// Local route header.
    lrh: Lrh,
    /// Omni-Path 16B header.
    opa16b: Opa16b,
    /// Omni-Path management header.
    opa_fm: OpaFm,
    /// Omni-Path Ethernet header.
    opa_ethr: OpaEthr,
    /// Raw header.
    rwh: Rwh,
    /// Global route header or, without a BTH, the header of a raw IPv6 packet.
    grh: Grh,
    /// Base transport header.
    bth: Bth,
    /// Reliable datagram header.
    rdeth: Rdeth,
    /// Datagram header.
    deth: Deth,
    /// XRC header.
    xrceth: Xrceth,
    /// Flush header.
    feth: Feth,
    /// RDMA header.
    reth: Reth,
    /// Atomic header.
    atomic_eth: AtomicEth,
    /// Acknowledge header.
    aeth: Aeth,
    /// Atomic acknowledge header.
    atomic_ack_eth: AtomicAckEth,
    /// Immediate data.
    immdt: Immdt,
    /// Invalidate header.
    ieth: Ieth,
}

impl Packet {
    /// A packet with no headers yet.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// A packet with its link's first header, a BTH and the headers of `opcode`, all at their
    /// defaults. A RoCE packet still needs `ipv4`, `ipv6` or `grh`.
    pub fn with_opcode(format: Format, opcode: Opcode) -> Self {
        let mut packet = Self::new(format);
        packet.entry(first_header(format));
        packet.bth = Some(Bth {
            opcode,
            ..Bth::default()
        });
        for key in opcode.headers() {
            packet.entry(key);
        }
        packet
    }

    /// Adds the header with this key, at its defaults, unless the packet has it.
    pub fn add(&mut self, key: &str) -> Result<(), Error> {
        self.entry(key)
            .map(drop)
            .ok_or_else(|| Error::new(key, "unknown key"))
    }

    /// The keys of the headers that the packet has, in wire order.
    pub fn headers(&self) -> Vec<&'static str> {
        let mut keys = Vec::new();
        self.each_header(|key, _| keys.push(key));
        keys
    }

    /// The bytes in all of the packet's headers.
    pub fn header_len(&self) -> usize {
        let mut len = 0;
        self.each_header(|_, header| len += header.blank().len());
        len
    }

    /// Every field of every header that the packet has, in wire order.
    pub fn fields(&self) -> Vec<FieldValue> {
        let mut fields = Vec::with_capacity(48);
        self.each_field(|field| fields.extend((field.width > 0).then_some(field)));
        fields
    }

    /// Unlike `fields`, this also visits those that the format lacks, with a width of 0.
    pub(crate) fn each_field(&self, mut visit: impl FnMut(FieldValue)) {
        self.each_header(|key, header| {
            header.each(self.format, &mut |name, place, value| {
                visit(field_value(key, name, &place, value));
            });
        });
    }

    /// Replaces each of [`fields`](Self::fields) by what `new_value` returns, cut to its width.
    pub fn update(&mut self, mut new_value: impl FnMut(FieldValue) -> u128) {
        let format = self.format;
        self.each_header_mut(|key, header| {
            header.update(format, &mut |name, place, value| {
                let field = field_value(key, name, &place, value);
                if field.width == 0 {
                    value
                } else {
                    new_value(field) & field.max()
                }
            });
        });
    }

    /// One field, if the packet has it.
    pub fn get(&self, header: &str, name: &str) -> Option<FieldValue> {
        let mut found = None;
        self.each_field(|field| {
            if field.width > 0 && field.name == name && field.header == header {
                found = Some(field);
            }
        });
        found
    }

    /// Sets one field, adding its header if need be. On an error the packet is unchanged.
    pub fn set(&mut self, header: &str, name: &str, value: u128) -> Result<(), Error> {
        let (format, had_header) = (self.format, self.has(header));
        let (key, entry) = self
            .entry(header)
            .ok_or_else(|| Error::new(header, "unknown key"))?;
        let mut outcome = None;
        entry.update(format, &mut |field_name, place, old| {
            let field = field_value(key, field_name, &place, value);
            if field_name != name || field.width == 0 {
                return old;
            }
            if outcome.insert(field.check_fits()).is_ok() {
                value
            } else {
                old
            }
        });
        let outcome = outcome.unwrap_or_else(|| Err(Error::new(path(key, name), "unknown field")));
        if outcome.is_err() && !had_header {
            self.remove(header);
        }
        outcome
    }
}

/// The header that every packet of a format starts with.
pub(crate) fn first_header(format: Format) -> &'static str {
    match format {
        Format::Ib | Format::Opa9b => "lrh",
        Format::Opa16b => "opa16b",
        Format::Roce => "eth",
        Format::FlowControl => "flow_control",
    }
}
