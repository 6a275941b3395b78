//! An AXI4-Lite slave that a second master inside the design may use too.

use super::lite::{Lite, WORD_BITS};
use crate::rtl::{Bundle, Expr, Module, bundle, ones, states, zeros};

bundle! {
    /// It stands until it is done.
    pub struct Access {
        pub asks: Expr,
        pub is_write: Expr,
        pub address: Expr,
        pub data: Expr,
        /// Keep the host out, once it has no entry half written.
        pub locks: Expr,
    }
}

/// The second master's end.
pub struct Guest {
    /// Wires to drive.
    pub access: Access,
    pub is_done: Expr,
    pub data: Expr,
    pub has_lock: Expr,
}

pub struct Shared {
    /// For the slave.
    pub bus: Lite,
    pub guest: Guest,
    /// A wire to drive: a table entry is half written.
    pub is_staging: Expr,
}

states! {
    enum Owner {
        Nobody,
        Host,
        Guest,
    }
}

/// The guest goes first. It needs cycles between its transfers, in which the host gets its turn.
pub fn share(m: &Module, host: &Lite) -> Shared {
    let scope = m.nest(
        "share",
        "The host and the sequencer take turns on the registers.",
    );
    scope.timing("1 cycle before each transfer");
    let access = Access {
        asks: zeros(1),
        is_write: zeros(1),
        address: host.awaddr.clone(),
        data: zeros(WORD_BITS),
        locks: zeros(1),
    }
    .later(m, "guest");
    let (bus, is_staging) = (host.later(m, "shared"), m.later_wire("is_staging", 1));
    let (owner, has_lock) = (m.machine("owner"), m.state("has_lock", zeros(1)));
    let may_lock = m.wire("may_lock", &access.locks & (&has_lock | !&is_staging));
    m.next_if(&has_lock, owner.is(Owner::Nobody), &may_lock);
    let host_asks = (&host.awvalid & &host.wvalid | &host.arvalid) & !may_lock;
    let is_over = &bus.bvalid & &bus.bready | &bus.rvalid & &bus.rready;
    let is_over = m.wire("is_over", is_over);
    owner.moves(
        m,
        [
            (Owner::Nobody, access.asks.clone(), Owner::Guest),
            (Owner::Nobody, host_asks, Owner::Host),
            (Owner::Host, is_over.clone(), Owner::Nobody),
            (Owner::Guest, is_over.clone(), Owner::Nobody),
        ],
    );

    let is_hosts = m.wire("is_hosts", owner.is(Owner::Host));
    let is_guests = m.wire("is_guests", owner.is(Owner::Guest));
    for (wire, hosts, guests) in [
        (&bus.awvalid, &host.awvalid, access.is_write.clone()),
        (&bus.wvalid, &host.wvalid, access.is_write.clone()),
        (&bus.arvalid, &host.arvalid, !&access.is_write),
        (&bus.bready, &host.bready, ones(1)),
        (&bus.rready, &host.rready, ones(1)),
    ] {
        m.assign(wire, &is_hosts & hosts | &is_guests & guests);
    }
    for (wire, hosts, guests) in [
        (&bus.awaddr, &host.awaddr, &access.address),
        (&bus.araddr, &host.araddr, &access.address),
        (&bus.wdata, &host.wdata, &access.data),
        (&bus.wstrb, &host.wstrb, &ones(WORD_BITS / 8)),
    ] {
        m.assign(wire, is_guests.mux(guests, hosts));
    }
    for (port, answer) in [
        (&host.awready, &bus.awready),
        (&host.wready, &bus.wready),
        (&host.arready, &bus.arready),
        (&host.bvalid, &bus.bvalid),
        (&host.rvalid, &bus.rvalid),
    ] {
        m.assign(port, &is_hosts & answer);
    }
    m.assign(&host.bresp, &bus.bresp);
    m.assign(&host.rresp, &bus.rresp);
    m.assign(&host.rdata, &bus.rdata);
    Shared {
        guest: Guest {
            is_done: m.wire("guest_is_done", is_guests & is_over),
            data: bus.rdata.clone(),
            has_lock,
            access,
        },
        bus,
        is_staging,
    }
}
