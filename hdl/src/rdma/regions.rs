//! The memory regions. Their keys are in flip-flops, to be compared at once; the rest is in RAM.

use super::engine::Engine;
use super::parts::REGIONS;
use super::registers::PD_BITS;
use crate::blocks::axi::ADDRESS_BITS;
use crate::blocks::ram::At;
use crate::blocks::registers::Table;
use crate::protocol::headers::RETH;
use crate::rtl::{Expr, Module, RamStyle, bits_for, bundle, concat, select_or_zero, zeros};

/// A Write that stays open while its entry is rewritten 2 to this power times would not notice.
const GENERATION_BITS: usize = 16;

bundle! {
    pub struct Region {
        pub read: Expr,
        pub write: Expr,
        pub atomic: Expr,
        pub persist: Expr,
        pub pinned: Expr,
        pub pd: Expr,
        pub enable: Expr,
        pub r_key: Expr,
        pub va: Expr,
        pub length: Expr,
        pub address: Expr,
    }
}

bundle! {
    /// An entry as it was at one time.
    pub struct Lease {
        pub index: Expr,
        /// How often software had written it.
        pub generation: Expr,
    }
}

pub struct Regions<'a> {
    m: &'a Module,
    table: Table<'a>,
    keys: Vec<Expr>,
    valid: Vec<Expr>,
    generations: Expr,
    /// Wires to drive: a peer invalidates a region, and which.
    pub revokes: Expr,
    pub revoked: Expr,
}

impl<'a> Regions<'a> {
    pub fn new(engine: &Engine<'a>, table: Table<'a>) -> Self {
        let (m, count) = (engine.m, engine.config.regions);
        let scope = m.enter(REGIONS);
        scope.timing("1 cycle from a look-up to the entry");
        let (control, key) = (table.store("control"), table.store("r_key"));
        let index = control.index.resize(bits_for(count - 1));
        let (revokes, revoked) = (
            m.later_wire("revokes", 1),
            m.later_wire("revoked", index.width()),
        );
        let key = |i| m.reg_if(&format!("key{i}"), &key.enable & index.is(i), &key.data);
        let valid = |i| {
            let valid = m.state(&format!("valid{i}"), zeros(1));
            let stays = &valid & !(&revokes & revoked.is(i));
            m.next(
                &valid,
                (&control.enable & index.is(i)).mux(control.data.msb(), stays),
            );
            valid
        };
        let following = m.later_wire("following_generation", GENERATION_BITS);
        let generations = m.memory(
            "generations",
            RamStyle::Distributed,
            &control.enable,
            &index,
            &following,
        );
        let present = m.read("written_generation", &generations, &index);
        m.assign(&following, present.plus(1).gate(!&engine.port.clearing));
        Self {
            m,
            keys: (0..count).map(key).collect(),
            valid: (0..count).map(valid).collect(),
            table,
            generations,
            revokes,
            revoked,
        }
    }

    pub fn any_lease(&self) -> Lease {
        Lease {
            index: zeros(self.revoked.width()),
            generation: zeros(GENERATION_BITS),
        }
    }

    /// For each entry, whether it is valid and has this key. `hold` is a register, which cuts the comparison in two.
    pub fn hits(&self, key: &Expr, hold: impl Fn(Expr) -> Expr) -> Vec<Expr> {
        let _scope = self.m.enter(REGIONS);
        let half = key.width() / 2;
        let hit = |(own, valid): (&Expr, &Expr)| {
            let low = own.resize(half).equals(key.resize(half)) & valid;
            hold(concat([low, own.above(half).equals(key.above(half))])).all()
        };
        self.keys.iter().zip(&self.valid).map(hit).collect()
    }

    pub fn look_up(&self, read: At) -> (Region, Lease) {
        let (m, _scope) = (self.m, self.m.enter(REGIONS));
        let shape = Region {
            read: zeros(1),
            write: zeros(1),
            atomic: zeros(1),
            persist: zeros(1),
            pinned: zeros(1),
            pd: zeros(PD_BITS),
            enable: zeros(1),
            r_key: RETH.r_key.constant(0),
            va: RETH.va.constant(0),
            length: RETH.va.constant(0),
            address: zeros(ADDRESS_BITS),
        };
        let generation = m.read("generation", &self.generations, read.address);
        let lease = Lease {
            index: m.reg_if("lease_index", read.enable, read.address),
            generation: m.reg_if("lease_generation", read.enable, generation),
        };
        (self.table.look_up(m, "region", &shape, read), lease)
    }

    /// A cycle later: whether the entry is valid, and still as it was.
    pub fn stands(&self, lease: &Lease) -> Expr {
        let (m, _scope) = (self.m, self.m.enter(REGIONS));
        let generation = m.read("present_generation", &self.generations, &lease.index);
        let is_valid = select_or_zero(&lease.index, self.valid.clone());
        let (present, leased) = (
            m.reg("found_generation", generation),
            m.reg("leased_generation", &lease.generation),
        );
        m.wire(
            "stands",
            m.reg("found_valid", is_valid) & present.equals(leased),
        )
    }

    /// The `VALIDITY` register of the addressed entry, a cycle late.
    pub fn validity(&self) -> Expr {
        let _scope = self.m.enter(REGIONS);
        let index = self
            .table
            .store("control")
            .index
            .resize(self.revoked.width());
        self.m
            .reg("validity", select_or_zero(&index, self.valid.clone()))
    }
}
