//! The services' registers. Addresses never change.

use crate::blocks::registers::Access::{Counter, Live, Reported};
use crate::blocks::registers::describe::{bits, part, register, rw};
use crate::blocks::registers::{Block, ENTRY_BYTES, Register, RegisterMap};
use crate::config::Config;
use crate::lists::those;
use crate::port::{Chassis, GID_WORDS, gid_words};
use crate::protocol::keywords::{Link, Service, Transport};
use crate::rtl::{Expr, bundle, flag, zeros};

pub const LISTENERS: usize = 8;
/// The room for each listener's private data.
pub const PRIVATE_BYTES: usize = 256;
/// A rate is a share of the bus's, in so many bits.
pub const RATE_BITS: usize = 16;
/// The width of a count of 64-byte blocks.
pub const BLOCK_BITS: usize = 24;
pub const DESCRIPTION_BYTES: usize = 64;
/// The halves of each counter of 64 bits, in the order of PortCountersExtended.
pub const TOTALS: [[&str; 2]; 4] = [
    ["xmit_data0", "xmit_data1"],
    ["rcv_data0", "rcv_data1"],
    ["xmit_pkts0", "xmit_pkts1"],
    ["rcv_pkts0", "rcv_pkts1"],
];

/// The services of a configuration.
#[derive(Clone, Copy)]
pub struct Features {
    /// They belong to an engine, and have its QPs and events.
    pub engine: bool,
    pub neighbours: bool,
    pub cm: bool,
    pub pause: bool,
    pub dcqcn: bool,
    pub agents: bool,
}

impl Features {
    /// Those of a managed port.
    pub const OF_PORT: Self = Self {
        engine: false,
        neighbours: false,
        cm: false,
        pause: false,
        dcqcn: false,
        agents: true,
    };

    /// Those of an engine.
    pub fn of(config: &Config) -> Self {
        let pause = config.serves(Service::Congestion);
        Self {
            engine: true,
            agents: config.serves(Service::Agents),
            neighbours: config.serves(Service::Neighbours),
            cm: config.serves(Service::Cm),
            dcqcn: pause && config.has(Transport::Cnp) && (config.ipv4 || config.ipv6),
            pause,
        }
    }

    pub fn need_sequencer(self) -> bool {
        self.neighbours || self.cm || self.pause || self.agents
    }
}

bundle! {
    pub struct Congestion {
        pub ecn: Expr,
        pub obey_pause: Expr,
        pub send_pause: Expr,
        pub pfc: Expr,
        pub priority: Expr,
        pub line_rate: Expr,
        pub cnp_period: Expr,
        pub cut_period: Expr,
        // Only the program uses the rest.
        cnp_dscp: Expr,
        least_rate: Expr,
        step: Expr,
        hyper_step: Expr,
        rate_period: Expr,
        gain: Expr,
        rounds: Expr,
        rate_blocks: Expr,
    }
}

impl Congestion {
    /// The settings, if there is such a service. They also open the port to ECN and CNPs.
    pub fn read(chassis: &mut Chassis) -> Option<Self> {
        let has = Features::of(chassis.context.config);
        let shape = Self {
            ecn: zeros(1),
            obey_pause: zeros(1),
            send_pause: zeros(1),
            pfc: zeros(1),
            priority: zeros(3),
            line_rate: zeros(RATE_BITS),
            cnp_period: zeros(16),
            cut_period: zeros(16),
            cnp_dscp: zeros(6),
            least_rate: zeros(RATE_BITS),
            step: zeros(RATE_BITS),
            hyper_step: zeros(RATE_BITS),
            rate_period: zeros(16),
            gain: zeros(4),
            rounds: zeros(7),
            rate_blocks: zeros(BLOCK_BITS),
        };
        let own = has.pause.then(|| chassis.settings("congestion", &shape))?;
        let port = &mut chassis.context;
        port.is_ecn_capable = &own.ecn & flag(has.dcqcn);
        let accept_cnp = &mut port.tables.settings.general.accept_cnp;
        *accept_cnp = &*accept_cnp | &port.is_ecn_capable;
        Some(own)
    }
}

#[rustfmt::skip]
fn timers(has: Features) -> Vec<Register> {
    those([
        (has.neighbours, rw(0x00, "arp", [
            bits("arp_timeout", 0, 5, "The wait for a neighbour is 4.096 us times 2 to this power, up to 28").at_reset(17),
            bits("arp_retries", 8, 4, "Times that it is asked again").at_reset(5),
        ])),
        (has.cm, rw(0x04, "cm", [
            bits("cm_timeout", 0, 5, "The wait for the answer to a REQ or a DREQ, coded in the same way").at_reset(18),
            bits("cm_retries", 8, 4, "Times that it is sent again").at_reset(7),
        ])),
    ])
}

#[rustfmt::skip]
fn congestion() -> Vec<Register> {
    vec![
        rw(0x00, "control", [
            bits("ecn",        0,  1, "Send with ECN capability, answer marks, and obey CNPs").at_reset(1),
            bits("obey_pause", 1,  1, "Stop for pause frames, and for PFC of the priority").at_reset(1),
            bits("send_pause", 2,  1, "Ask for a pause when the receive buffer fills").at_reset(1),
            bits("pfc",        3,  1, "Ask with PFC, and not for the whole link").at_reset(1),
            bits("priority",   8,  3, "The PFC priority"),
            bits("cnp_dscp",   16, 6, "The DSCP of a CNP").at_reset(48),
        ]),
        rw(0x04, "rates", [
            bits("line_rate",  0,  RATE_BITS, "The link's rate, in 65536ths of the bus's").at_reset(0xffff),
            bits("least_rate", 16, RATE_BITS, "The lowest rate of a QP, at least 1").at_reset(66),
        ]),
        rw(0x08, "steps", [
            bits("step",       0,  RATE_BITS, "The additive increase").at_reset(66),
            bits("hyper_step", 16, RATE_BITS, "The hyper increase").at_reset(328),
        ]),
        rw(0x0c, "periods", [
            bits("cnp_period", 0,  16, "The least microseconds between a QP's CNPs").at_reset(50),
            bits("cut_period", 16, 16, "The least between its cuts").at_reset(40),
        ]),
        rw(0x10, "recovery", [
            bits("rate_period", 0,  16, "Microseconds in a step of recovery").at_reset(55),
            bits("gain",        16, 4,  "g is 2 to the minus this power").at_reset(8),
            bits("rounds",      24, 7,  "F, the steps of fast recovery").at_reset(5),
        ]),
        rw(0x14, "rate_blocks", [
            bits("rate_blocks", 0, BLOCK_BITS, "Blocks of 64 bytes sent that count as a step too").at_reset(156_250),
        ]),
    ]
}

#[rustfmt::skip]
fn agent() -> Vec<Register> {
    let settings = vec![
        rw(0x00, "guid0", [part("guid", 32, 32, "The GUID of the node and of its port: bytes 0 to 3").at_reset(0x0200_0000)]),
        rw(0x04, "guid1", [part("guid", 0,  32, "Bytes 4 to 7").at_reset(1)]),
        rw(0x08, "port", [
            bits("width",           0,  4, "The PHY's lanes: 1 for 1x, 2 for 4x, 4 for 8x, 8 for 12x").at_reset(2),
            bits("speed",           8,  4, "Their speed: 1 SDR, 2 DDR, 4 QDR").at_reset(1),
            bits("mtu_cap",         16, 3, "The largest MTU that a manager may set").at_reset(5),
            bits("has_description", 24, 1, "Without this, NodeDescription is the word ibforge"),
        ]),
    ];
    let totals = TOTALS.iter().enumerate().flat_map(|(i, [high, low])| [
        register(Live, 0x10 + 8 * i, high, [bits(high, 0, 32, "PortCountersExtended: the high half of a count. A write clears both")]),
        register(Live, 0x14 + 8 * i, low,  [bits(low,  0, 32, "Its low half")]),
    ]);
    settings.into_iter().chain(totals).collect()
}

#[rustfmt::skip]
fn counters(has: Features) -> Vec<Register> {
    let rows = [
        (has.neighbours, "neighbours_answered", "ARP replies and neighbour advertisements sent"),
        (has.neighbours, "pings_answered",      "Echo replies sent"),
        (has.neighbours, "neighbours_asked",    "ARP requests and neighbour solicitations sent"),
        (has.neighbours, "frames_dropped",      "Such frames received that were malformed"),
        (has.cm,         "cm_received",         "Management packets for QP1"),
        (has.cm,         "cm_dropped",          "Those that were unknown, or that fit no connection and got no answer"),
        (has.cm,         "cm_resends",          "Messages sent again by a timer"),
        (has.cm,         "connections",         "RC connections made"),
        (has.cm,         "rejects_sent",        "REJs sent"),
        (true,           "service_overflows",   "Cycles in which the services' buffers dropped a frame or a packet"),
        (has.dcqcn,      "cnps_sent",           "CNPs sent"),
        (has.dcqcn,      "rate_cuts",           "CNPs obeyed"),
        (has.pause,      "pauses_sent",         "Pause and PFC frames sent"),
        (has.pause,      "pauses_received",     "Pause and PFC frames obeyed"),
        (has.agents,     "agent_answers",       "Replies of the subnet and performance agents"),
        (has.agents,     "agent_drops",         "Packets for them that got none"),
    ];
    let counter = |(i, (exists, name, description)): (usize, (bool, _, _))| {
        exists.then(|| register(Counter { saturates: false }, 4 * i, name, [bits(name, 0, 32, description)]))
    };
    rows.into_iter().enumerate().filter_map(counter).collect()
}

#[rustfmt::skip]
pub fn extend(config: &Config, has: Features, mut map: RegisterMap) -> RegisterMap {
    let qp = map.blocks.iter_mut().find(|block| block.name == "qp").expect("a port's map");
    qp.registers.extend(those([
        (has.cm, rw(0x5c, "listen", [bits("listeners", 0, LISTENERS, "A bit for each listener that may hand it out")])),
        (has.dcqcn, register(Reported, 0x60, "rate", [bits("rate", 0, RATE_BITS, "Its rate, in 65536ths of the bus's; 0 for no limit")])),
        (has.dcqcn, register(Reported, 0x64, "sent", [bits("sent", 0, BLOCK_BITS, "The blocks of 64 bytes that its packets have counted as")])),
    ]));
    let single = |base, name, registers, description| {
        Block { name, base, entries: None, stride: 0x100, is_elsewhere: false, description, registers }
    };
    // Only the program reads these, so they need no flip-flops.
    let table = |base, name, entries, stride, registers, description| {
        Block { name, base, entries: Some(entries), stride, is_elsewhere: true, description, registers }
    };
    let is_ib = config.link == Link::Ib;
    let listener = those([
        (true, rw(0x00, "control", those([
            (true,  bits("port",           0,  16, "An rdma_cm port")),
            (true,  bits("private_length", 16, 8,  "Bytes of private data, with zeros to the end of their last word")),
            (is_ib, bits("has_service",    30, 1,  "It is no rdma_cm port, but the end of a service ID")),
            (true,  bits("enable",         31, 1,  "The entry is in use")),
        ]))),
        (is_ib, rw(0x04, "service0", [part("service", 16, 32, "Bytes 0 to 3 of that ID")])),
        (is_ib, rw(0x08, "service1", [part("service", 0,  16, "Bytes 4 and 5")])),
    ]);
    let text = vec![rw(0x00, "word", [bits("word", 0, 32, "Four bytes, the first in bits 31:24")])];
    let gateway = [vec![rw(0x00, "control", [
        bits("prefix", 0,  8, "The leading bits of a GID that the subnet shares"),
        bits("enable", 31, 1, "The entry is in use"),
    ])], gid_words("gid", GID_WORDS)].concat();
    map.blocks.extend(those([
        (has.neighbours || has.cm, single(0x0_0200, "services", timers(has), "The services' timers")),
        (has.pause,      single(0x0_0300, "congestion", congestion(), "DCQCN and pause frames")),
        (has.need_sequencer(), single(0x0_0900, "served", counters(has), "The services' counters")),
        (has.agents,     single(0x0_0e00, "agent", agent(), "What the agents tell of the port")),
        (has.agents,     table(0x0_0f00, "description", DESCRIPTION_BYTES / 4, 4, text.clone(), "NodeDescription. Reset leaves it alone")),
        (has.cm,         table(0x0_2000, "listener", LISTENERS, ENTRY_BYTES, listener, "The ports at which QPs wait for a connection")),
        (has.neighbours, table(0x0_4000, "gateway", 2, ENTRY_BYTES, gateway, "The routers for IPv4 and for IPv6")),
        (has.cm,         table(0x2_0000, "private", LISTENERS * PRIVATE_BYTES / 4, 4, text, "Private data, 64 words for each listener. Reset leaves it alone")),
    ]));
    map.blocks.sort_by_key(|block| block.base);
    map
}
