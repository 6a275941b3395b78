//! A packet as headers and payload, with access to its fields by name.

use crate::catalog::Described;
use crate::field::{Header, field_value, path};
use crate::header::*;
use crate::{Catalog, Error, FieldValue, Format, Opcode, Options};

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
            pub(crate) catalog: Catalog,
            /// In the order of their keys, so that equal packets compare so.
            pub(crate) described: Vec<Described>,
        }

        impl Packet {
            /// The key of every standard header, in wire order.
            pub const HEADERS: &[&str] = &[$(stringify!($key)),*];

            fn each_standard(&self, mut visit: impl FnMut(&'static str, &dyn Header)) {
                $(if let Some(header) = &self.$key {
                    visit(stringify!($key), header);
                })*
            }

            fn header(&self, key: &str) -> Option<&dyn Header> {
                match key {
                    $(stringify!($key) => Some(self.$key.as_ref()?),)*
                    _ => Some(self.described.iter().find(|own| own.key() == key)?),
                }
            }

            /// The header with this key, which is added if it is absent.
            pub(crate) fn entry(&mut self, key: &str) -> Option<(&'static str, &mut dyn Header)> {
                match key {
                    $(stringify!($key) => Some((stringify!($key), self.$key.get_or_insert_default())),)*
                    _ => self.described_entry(key),
                }
            }

            /// Takes out the header with this key, if the packet has it.
            pub fn remove(&mut self, key: &str) {
                match key {
                    $(stringify!($key) => self.$key = None,)*
                    _ => self.described.retain(|own| own.key() != key),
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

    /// The same packet, in which the headers of a description can be added and set.
    pub fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// The description by which it was parsed or derived, or is being made.
    pub fn catalog(&self) -> Catalog {
        self.catalog
    }

    /// Gives the packet just the headers after its BTH that its opcode and its QP call for, if the
    /// options take that opcode.
    #[doc(hidden)]
    pub fn fit(&mut self, options: &Options) {
        let link = self.format.link();
        self.catalog = options.catalog;
        let Some(bth) = self.bth.filter(|bth| options.takes(bth.opcode, link)) else {
            return;
        };
        let wanted = options.headers(bth, link);
        for key in self.headers() {
            if Self::follows_bth(key) && !wanted.clone().any(|own| own == key) {
                self.remove(key);
            }
        }
        for key in wanted {
            self.entry(key);
        }
    }

    /// Whether the packet has the header with this key.
    pub fn has(&self, key: &str) -> bool {
        self.header(key).is_some()
    }

    /// Whether the key is that of a standard header after the BTH.
    pub(crate) fn is_extended(key: &str) -> bool {
        Self::HEADERS.contains(&key) && Self::follows_bth(key)
    }

    /// The same for the key of any header, which is true of all that are described.
    pub(crate) fn follows_bth(key: &str) -> bool {
        let mut outer = Self::HEADERS.iter().take_while(|&&own| own != "bth");
        key != "bth" && outer.all(|&own| own != key)
    }

    /// The bytes in a header that the packet may or may not have; 0 for an unknown key.
    pub(crate) fn len_of(&self, key: &str) -> usize {
        let mut blank = Self::new(self.format).with_catalog(self.catalog);
        blank.entry(key).map_or(0, |(_, own)| own.blank().len())
    }

    fn described_entry(&mut self, key: &str) -> Option<(&'static str, &mut dyn Header)> {
        let at = self.described.partition_point(|own| own.key() < key);
        if self.described.get(at).is_none_or(|own| own.key() != key) {
            let layout = self.catalog.layout(key)?;
            self.described.insert(at, Described::new(layout));
        }
        let header = &mut self.described[at];
        Some((header.key(), header))
    }

    /// Visits the headers in wire order. A described opcode has its own, and strays come last.
    pub(crate) fn each_header(&self, mut visit: impl FnMut(&'static str, &dyn Header)) {
        if self.catalog.is_standard() && self.described.is_empty() {
            return self.each_standard(visit);
        }
        let mut keys = Vec::new();
        self.each_standard(|key, _| keys.push(key));
        keys.extend(self.described.iter().map(Described::key));
        if let (Some(bth), Some(at)) = (self.bth, keys.iter().position(|&key| key == "bth")) {
            let order = self.catalog.headers(bth.opcode, u32::MAX);
            let rank = |key: &&str| order.clone().position(|own| own == *key);
            keys[at + 1..].sort_by_key(|key| rank(key).unwrap_or(usize::MAX));
        }
        for (key, header) in keys
            .iter()
            .filter_map(|&key| Some((key, self.header(key)?)))
        {
            visit(key, header);
        }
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
            let owner = (key, header.is_described());
            header.each(self.format, &mut |name, place, value| {
                visit(field_value(owner, name, &place, value));
            });
        });
    }

    /// Replaces each of [`fields`](Self::fields) by what `new_value` returns, cut to its width.
    pub fn update(&mut self, mut new_value: impl FnMut(FieldValue) -> u128) {
        let format = self.format;
        for key in self.headers() {
            let Some((key, header)) = self.entry(key) else {
                continue;
            };
            let owner = (key, header.is_described());
            header.update(format, &mut |name, place, value| {
                let field = field_value(owner, name, &place, value);
                if field.width == 0 {
                    value
                } else {
                    new_value(field) & field.max()
                }
            });
        }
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
        let (owner, mut outcome) = ((key, entry.is_described()), None);
        entry.update(format, &mut |field_name, place, old| {
            let field = field_value(owner, field_name, &place, value);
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
