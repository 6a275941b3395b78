//! Every register. Addresses never change: a new register takes a free one.

use crate::blocks::registers::Access::{Counter, Live, ReadOnly};
use crate::blocks::registers::describe::{bits, part, register, rw};
use crate::blocks::registers::{Block, ENTRY_BYTES, Register, RegisterMap};
use crate::config::Config;
use crate::lists::those;
use crate::protocol::keywords::Link;
use crate::protocol::verdicts::Verdict;
use crate::rtl::bits_for;

/// The hop limit that hosts send with.
const USUAL_HOPS: usize = 64;

pub fn gid_words(value: &'static str, names: [&'static str; 4]) -> Vec<Register> {
    let descriptions = [
        "Bytes 0 to 3, with byte 0 in bits 31:24",
        "Bytes 4 to 7",
        "Bytes 8 to 11",
        "Bytes 12 to 15",
    ];
    let word = |i: usize| part(value, 96 - 32 * i, 32, descriptions[i]);
    (0..4)
        .map(|i| rw(0x10 + 4 * i, names[i], [word(i)]))
        .collect()
}

pub const GID_WORDS: [&str; 4] = ["gid0", "gid1", "gid2", "gid3"];

fn mac_words(offset: usize, value: &'static str, names: [&'static str; 2]) -> Vec<Register> {
    let high = part(value, 32, 16, "Bytes 0 and 1, with byte 0 in bits 15:8");
    let low = part(value, 0, 32, "Bytes 2 to 5");
    vec![
        rw(offset, names[0], [high]),
        rw(offset + 4, names[1], [low]),
    ]
}

/// Which registers a configuration has.
struct Features<'a> {
    config: &'a Config,
    ib: bool,
    roce: bool,
    gids: bool,
    rx: bool,
    tx: bool,
}

pub fn has_groups(config: &Config) -> bool {
    config.has_gids() && !config.send_only
}

#[rustfmt::skip]
impl Features<'_> {
    /// The text that suits the link.
    fn says(&self, ib: &'static str, roce: &'static str) -> &'static str {
        if self.roce { roce } else { ib }
    }

    fn general(&self) -> Vec<Register> {
        let &Self { config, ib, roce, gids, rx, tx } = self;
        let tables = |exists, entries| if exists { entries } else { 0 };
        those([
            (true, register(ReadOnly, 0x00, "id", [
                bits("id", 0, 32, "The letters IBPT").at_reset(0x4942_5054),
            ])),
            (true, register(ReadOnly, 0x04, "features", those([
                (true, bits("version",      0,  8,  "Version of this map").at_reset(1)),
                (true, bits("roce",         8,  1,  "The link is RoCE").at_reset(roce.into())),
                (!rx,  bits("send_only",    9,  1,  "The port only sends").at_reset(1)),
                (!tx,  bits("receive_only", 10, 1,  "The port only receives").at_reset(1)),
                (true, bits("bus_bytes",    16, 12, "Bytes in a beat").at_reset(config.width / 8)),
            ]))),
            (true, register(ReadOnly, 0x08, "tables", [
                bits("gids",    0,  8, "Entries in the GID table").at_reset(tables(gids, config.gids)),
                bits("groups",  8,  8, "Entries in the group table").at_reset(tables(has_groups(config), config.groups)),
                bits("p_keys",  16, 8, "Entries in the P_Key table").at_reset(config.p_keys),
                bits("qp_bits", 24, 5, "Low bits of a QP number that index the QP table").at_reset(config.qp_bits()),
            ])),
            (true, rw(0x20, "control", [
                bits("active",      0, 1, self.says("The port sends and receives. QP0 works without this", "The port sends and receives")),
                bits("promiscuous", 1, 1, "Deliver every packet, whatever its verdict"),
                bits("accept_cnp",  2, 1, "Deliver congestion notifications to their QP"),
            ])),
            (ib, rw(0x24, "lid", [
                bits("lid", 0,  16, "Base LID, with its path bits zero"),
                bits("lmc", 16, 3,  "Number of path bits"),
            ])),
            (true, rw(0x28, "mtu", [
                bits("mtu", 0, 3, "1 to 5 for 256, 512, 1024, 2048 and 4096 bytes").at_reset(5),
            ])),
            (ib, rw(0x2c, "vls", [
                bits("vls", 0, 3, "Operational VLs: 1 to 5 for 1, 2, 4, 8 and 15 data lanes").at_reset(1),
            ])),
            (ib, rw(0x30, "sl_to_vl0", [part("sl_to_vl", 0,  32, "The VL of SL 0 to 7, four bits each from bit 0")])),
            (ib, rw(0x34, "sl_to_vl1", [part("sl_to_vl", 32, 32, "The VL of SL 8 to 15")])),
        ])
    }

    fn counters(&self) -> Vec<Register> {
        let &Self { config, ib, roce, rx, tx, .. } = self;
        let counter = |saturates, offset, name, width, description| {
            register(Counter { saturates }, offset, name, [bits(name, 0, width, description)])
        };
        let (buffered, rx_roce, rx_ib) = (tx && config.tx_buffer_bytes() > 0, rx && roce, rx && ib);
        those([
            (rx,       counter(false, 0x00, "delivered",       32, "Packets put into the receive buffer")),
            (rx,       counter(false, 0x04, "overflows",       32, "Packets dropped because that buffer had no room")),
            (rx,       counter(false, 0x08, "psn_gaps",        32, "Packets delivered with a PSN gap")),
            (rx_roce,  counter(false, 0x0c, "bypass_overflows", 32, "Frames dropped because the bypass buffer had no room")),
            (tx,       counter(false, 0x10, "send_accepted",   32, "Messages accepted")),
            (tx,       counter(false, 0x14, "send_refused",    32, "Messages refused")),
            (tx,       counter(false, 0x18, "tx_spoiled",      32, "Packets marked as bad with tuser")),
            (buffered, counter(false, 0x1c, "tx_oversize",     32, "Frames dropped because they are larger than the transmit buffer")),
            (rx,       counter(true,  0x40, "port_rcv_pkts",   32, "PortRcvPkts: packets that the parser passed")),
            (rx,       counter(true,  0x44, "port_rcv_data",   32, self.says("PortRcvData: their 4-byte words from the LRH through the ICRC", "PortRcvData: their 4-byte words from the BTH through the ICRC"))),
            (tx,       counter(true,  0x48, "port_xmit_pkts",  32, "PortXmitPkts: packets given to the builder")),
            (tx,       counter(true,  0x4c, "port_xmit_data",  32, "PortXmitData: their 4-byte words, counted in the same way")),
            (tx,       counter(true,  0x50, "port_xmit_wait",  32, "PortXmitWait: cycles in which the wire refused a beat")),
            (rx,       counter(true,  0x54, "port_rcv_errors", 16, self.says("PortRcvErrors: wrong tkeep, CRC, LVer, length or VL, and overflows off VL15", "PortRcvErrors: wrong tkeep, ICRC, checksum or length, and overflows"))),
            (rx,       counter(true,  0x58, "port_rcv_remote_physical_errors", 16, "PortRcvRemotePhysicalErrors: packets that the PHY marked as bad")),
            (rx,       counter(true,  0x5c, "port_rcv_constraint_errors", 8, "PortRcvConstraintErrors: P_Key violations whose key is not in the P_Key table either")),
            (tx,       counter(true,  0x60, "port_xmit_discards", 16, "PortXmitDiscards: messages refused as too long or without a route")),
            (rx_ib,    counter(true,  0x64, "vl15_dropped",     16, "VL15Dropped: overflows on VL15")),
            (rx,       counter(true,  0x68, "p_key_violations", 16, "P_KeyViolations")),
            (rx,       counter(true,  0x6c, "q_key_violations", 16, "Q_KeyViolations")),
        ])
    }

    fn verdicts(&self) -> Vec<Register> {
        let occurring = Verdict::ALL.iter().filter(|verdict| verdict.occurs_on(self.config.link));
        Vec::from_iter(occurring.map(|&verdict| {
            let count = bits(verdict.name(), 0, 32, verdict.counts());
            register(Counter { saturates: false }, 4 * verdict as usize, verdict.name(), [count])
        }))
    }

    fn gid(&self) -> Vec<Register> {
        let control = rw(0x00, "control", [bits("enable", 31, 1, "The entry is in use")]);
        [vec![control], gid_words("gid", GID_WORDS)].concat()
    }

    fn group(&self) -> Vec<Register> {
        let keys = vec![
            rw(0x00, "control", [
                bits("qp_index", 0,  self.config.qp_bits(), "The QP index that the group's packets come out with"),
                bits("enable",   31, 1, "The entry is in use"),
            ]),
            rw(0x04, "p_key", [bits("p_key", 0, 16, "The group's P_Key")]),
            rw(0x08, "q_key", [bits("q_key", 0, 32, "The group's Q_Key")]),
        ];
        [keys, gid_words("gid", GID_WORDS)].concat()
    }

    fn qp(&self) -> Vec<Register> {
        let &Self { config, ib, roce, gids, rx, tx } = self;
        let groups = those([
            (true, vec![
                rw(0x00, "control", [
                    bits("number",    0,  24, "QP number, whose low bits are the index of this entry"),
                    bits("transport", 24, 3,  "The top bits of its opcodes: 0 RC, 1 UC, 2 RD, 3 UD, 5 XRC"),
                    bits("receive",   30, 1,  "The QP receives"),
                    bits("send",      31, 1,  "The QP sends"),
                ]),
                rw(0x04, "p_key", [bits("p_key", 0, 16, "P_Key")]),
                rw(0x08, "q_key", [bits("q_key", 0, 32, "Q_Key")]),
                rw(0x0c, "mtu",   [bits("mtu",   0, 3,  "Path MTU, coded as the port's, which limits it; 0 for the port's")]),
            ]),
            (gids, gid_words("peer_gid", ["peer_gid0", "peer_gid1", "peer_gid2", "peer_gid3"])),
            (tx, vec![register(Live, 0x20, "send_psn", [bits("send_psn", 0, 24, "PSN of the next packet sent")])]),
            (rx, vec![register(Live, 0x24, "recv_psn", [
                bits("recv_psn",  0,  24, "PSN of the next request expected"),
                bits("psn_known", 24, 1,  "Without this, the next request may have any PSN"),
            ])]),
            (true, vec![rw(0x28, "peer_qp", [bits("peer_qp", 0, 24, "The peer's QP number")])]),
            (ib, vec![rw(0x2c, "peer_lid", [
                bits("peer_lid",       0,  16, "The peer's LID"),
                bits("peer_sl",        16, 4,  "Service level"),
                bits("peer_path_bits", 20, 7,  "Low bits of the SLID, under the LMC"),
                bits("peer_has_gid",   31, 1,  "Packets carry a GRH"),
            ])]),
            (gids, vec![
                rw(0x30, "peer_flow", [
                    bits("peer_flow_label", 0,  20, "Flow label"),
                    bits("peer_tclass",     20, 8,  self.says("Traffic class", "Traffic class: DSCP, then ECN")),
                ]),
                rw(0x34, "peer_route", those([
                    (true, bits("peer_hop_lmt",   0,  8, self.says("Hop limit", "Hop limit or TTL")).at_reset(USUAL_HOPS)),
                    (true, bits("peer_gid_index", 8,  bits_for(config.gids - 1), "The entry of the GID table that is the source address")),
                    (roce, bits("peer_network",   16, 2, "0 RoCE v2 over IPv4, 1 RoCE v2 over IPv6, 2 RoCE v1")),
                ])),
            ]),
            (roce, mac_words(0x38, "peer_mac", ["peer_mac0", "peer_mac1"])),
            (roce, vec![
                rw(0x40, "peer_vlan", [
                    bits("peer_vid",      0,  12, "VLAN ID"),
                    bits("peer_pcp",      13, 3,  "VLAN priority"),
                    bits("peer_has_vlan", 31, 1,  "Frames carry a VLAN tag"),
                ]),
                rw(0x44, "peer_udp", [bits("peer_udp_port", 0, 16, "UDP source port")]),
            ]),
        ]);
        groups.concat()
    }
}

#[rustfmt::skip]
pub fn map(config: &Config) -> RegisterMap {
    let roce = config.link == Link::Roce;
    let (rx, tx, groups) = (!config.send_only, !config.receive_only, has_groups(config));
    let has = Features { config, ib: !roce, roce, gids: config.has_gids(), rx, tx };
    let block = |base, name, entries, stride, registers, description| {
        Block { name, base, entries, stride, is_elsewhere: name == "qp", description, registers }
    };
    let p_key = rw(0, "p_key", [bits("p_key", 0, 16, "A P_Key; 0 for none")]);
    let gids = has.says("The port's GIDs", "The port's GIDs. An IPv4 address is held as ::ffff:a.b.c.d");
    let qps = has.says(
        "The queue pairs other than QP0 and QP1. Only connected ones use the peer registers",
        "The queue pairs other than QP1. Only connected ones use the peer registers",
    );
    let blocks = those([
        (true,     block(0x0_0000, "general", None, 0x100, has.general(), "Identity and general settings")),
        (roce,     block(0x0_0100, "mac", None, ENTRY_BYTES, mac_words(0, "mac", ["mac0", "mac1"]), "The port's MAC address")),
        (rx,       block(0x0_0400, "verdict", None, 0x100, has.verdicts(), "A counter for each verdict, at four times its code")),
        (true,     block(0x0_0600, "count", None, 0x200, has.counters(), "The other counters")),
        (true,     block(0x0_1000, "p_key", Some(config.p_keys), 4, vec![p_key], "The port's P_Keys, which QP1 uses")),
        (has.gids, block(0x0_8000, "gid", Some(config.gids), ENTRY_BYTES, has.gid(), gids)),
        (groups,   block(0x1_0000, "group", Some(config.groups), ENTRY_BYTES, has.group(), "The multicast groups that the port has joined")),
        (true,     block(0x8_0000, "qp", Some(config.qps), ENTRY_BYTES, has.qp(), qps)),
    ]);
    RegisterMap { module: format!("{}_port", config.name), flags: config.flags(), blocks }
}
