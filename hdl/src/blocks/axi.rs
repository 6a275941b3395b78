//! The ports of an AXI4 master, and the bursts that cover a range of bytes.

use super::stage::{Refill, stage};
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, concat, lit, named, zeros};

pub const ADDRESS_BITS: usize = 64;
const PAGE_BITS: usize = 12;
const LEN_BITS: usize = 8;

bundle! {
    /// The ports of an address channel that vary.
    pub struct Addresses {
        addr: Expr,
        len: Expr,
        valid: Expr,
        ready: Expr,
    }
}

bundle! {
    pub struct Writes {
        pub addresses: Addresses,
        pub data: Expr,
        pub strb: Expr,
        pub last: Expr,
        pub valid: Expr,
        pub ready: Expr,
        pub bresp: Expr,
        pub bvalid: Expr,
        pub bready: Expr,
    }
}

bundle! {
    pub struct Reads {
        pub addresses: Addresses,
        pub data: Expr,
        pub resp: Expr,
        pub valid: Expr,
        pub ready: Expr,
    }
}

bundle! {
    /// The beats from the one that holds `address` on.
    pub struct Span {
        pub address: Expr,
        /// How many follow the first.
        pub more: Expr,
    }
}

bundle! {
    struct Burst {
        addr: Expr,
        len: Expr,
        is_last: Expr,
    }
}

/// Whether a response is SLVERR or DECERR.
pub fn is_error(resp: &Expr) -> Expr {
    resp.msb()
}

/// No burst crosses a multiple of this power of two: a page, or the most beats that a burst has.
pub fn burst_bits(lane_bits: usize) -> usize {
    PAGE_BITS.min(lane_bits + LEN_BITS)
}

impl Addresses {
    fn declare(m: &Module, channel: &str, what: &str, width: usize) -> Self {
        let name = |signal: &str| format!("m_axi_{channel}{signal}");
        m.output(
            &name("id"),
            zeros(1),
            "Memory: every burst has ID 0, so answers come in order",
        );
        let address = format!("The first byte of a {what} burst");
        let addr = m.later_output(&name("addr"), ADDRESS_BITS, &address);
        let len = m.later_output(&name("len"), LEN_BITS, "Its beats, less one");
        let size = lit(3, (width / 8).ilog2() as usize);
        m.output(&name("size"), size, "Always whole beats");
        m.output(&name("burst"), named("incr", 2, 1), "Always incrementing");
        // A bufferable write could be answered before it has reached memory.
        let cache = named("modifiable", 4, 2);
        m.output(&name("cache"), cache, "Normal, and not bufferable");
        let prot = named("non_secure", 3, 2);
        m.output(&name("prot"), prot, "Unprivileged, non-secure data");
        Self {
            addr,
            len,
            valid: m.later_output(&name("valid"), 1, "The address is offered"),
            ready: m.input(&name("ready"), 1, "The address is taken"),
        }
    }

    /// Cuts each span into bursts. Returns that one is taken, and that it is its span's last.
    pub fn issue(&self, m: &Module, lane_bits: usize, spans: Stream<Span>) -> (Expr, Expr) {
        let scope = m.nest("bursts", "Cuts a range of bytes into bursts.");
        scope.latency(2);
        let (bits, count_bits) = (burst_bits(lane_bits), spans.payload.more.width());
        let valid = m.state("cutting", zeros(1));
        let address = m.later_reg("address", ADDRESS_BITS);
        let more = m.later_reg("more", count_bits);
        let room = m.wire(
            "room",
            (!address.slice(lane_bits, bits - lane_bits)).resize(count_bits),
        );
        let is_last = m.wire("is_last", more.at_most(&room));
        let ready = m.later_wire("burst_ready", 1);
        m.next(&valid, valid.mux(!(&ready & &is_last), &spans.valid));
        let span = spans.take(m, !&valid);
        let following = concat([zeros(bits), address.above(bits).plus(1)]);
        let loads = m.wire("loads", !&valid | &ready);
        m.next_if(&address, &loads, valid.mux(following, span.address));
        m.next_if(&more, &loads, valid.mux(&more + !&room, span.more));
        let burst = Burst {
            addr: address,
            len: is_last.mux(more, room).resize(LEN_BITS),
            is_last,
        };
        let bursts = Stream::new(m, "cut", valid, &ready, burst);
        let bursts = stage(m, "burst", Refill::WhenEmpty, bursts);
        bursts.assert_steady(m, "burst");
        m.assign(&self.valid, &bursts.valid);
        let moves = m.wire("burst_moves", bursts.moves());
        let burst = bursts.take(m, &self.ready);
        self.addr.connect(m, &burst.addr);
        self.len.connect(m, &burst.len);
        (moves, burst.is_last)
    }
}

impl Writes {
    pub fn declare(m: &Module, width: usize) -> Self {
        let ports = Self {
            addresses: Addresses::declare(m, "aw", "write", width),
            data: m.later_output("m_axi_wdata", width, "Bytes to write; zeros in other lanes"),
            strb: m.later_output("m_axi_wstrb", width / 8, "The lanes to write"),
            last: m.later_output("m_axi_wlast", 1, "Last beat of the burst"),
            valid: m.later_output("m_axi_wvalid", 1, "A beat is offered"),
            ready: m.input("m_axi_wready", 1, "The beat is taken"),
            bresp: m.input("m_axi_bresp", 2, "SLVERR and DECERR fail the request"),
            bvalid: m.input("m_axi_bvalid", 1, "The oldest write burst is done"),
            bready: m.later_output("m_axi_bready", 1, "That answer is taken"),
        };
        m.input("m_axi_bid", 1, "Not used");
        ports
    }
}

impl Reads {
    pub fn declare(m: &Module, width: usize) -> Self {
        let addresses = Addresses::declare(m, "ar", "read", width);
        let data = m.input("m_axi_rdata", width, "Bytes read, in the order asked for");
        let resp = m.input("m_axi_rresp", 2, "SLVERR and DECERR fail the request");
        m.input("m_axi_rid", 1, "Not used");
        m.input("m_axi_rlast", 1, "Not used: the beats are counted");
        Self {
            addresses,
            data,
            resp,
            valid: m.input("m_axi_rvalid", 1, "A beat is offered"),
            ready: m.later_output("m_axi_rready", 1, "The beat is taken"),
        }
    }
}
