//! The responder's last Reads and atomics, in a ring for each QP.
//!
//! An entry is due until its responses have been sent, and a duplicate makes it due again. A cursor
//! walks from the oldest that is due to the tail, so responses leave in PSN order.

use super::cycles::{Cycles, Record};
use crate::blocks::queue::increment;
use crate::protocol::mtu::Mtu;
use crate::protocol::reliable::precedes;
use crate::protocol::transport::PSN_BITS;
use crate::rdma::engine::{Cut, Entries, PAYLOAD_BITS};
use crate::rdma::inbox::Packet;
use crate::rtl::{Bundle, Expr, bundle, concat, first_of, select, zeros};

const PURPOSE: &str =
    "Keeps Reads and atomics, finds their duplicates, and prepares their responses.";

bundle! {
    /// Positions have one more bit than an entry's index.
    struct Ring {
        tail: Expr,
        cursor: Expr,
        /// The first entry that has never been answered in full.
        unanswered: Expr,
        /// The entries that have been used since the restart.
        filled: Expr,
        due: Expr,
    }
}

bundle! {
    /// A request as it first came.
    struct Original {
        first: Expr,
        end: Expr,
        is_read: Expr,
        is_atomic: Expr,
    }
}

bundle! {
    /// Its responses, as they were last asked for.
    struct Plan {
        first: Expr,
        cut: Cut as "",
        mtu: Mtu,
        is_atomic: Expr,
        msn: Expr,
    }
}

bundle! {
    /// The next response, in cycle 3.
    pub struct Reply {
        pub is_ready: Expr,
        /// No entry is due, so an ACK may go.
        pub is_idle: Expr,
        pub entry: Expr,
        pub psn: Expr,
        pub count: Expr,
        pub mtu: Mtu,
        pub length: Expr,
        pub is_first: Expr,
        pub is_last: Expr,
        pub is_atomic: Expr,
        pub msn: Expr,
    }
}

bundle! {
    /// A packet against one entry, in cycle 3. A search starts with the newest.
    pub struct Search {
        /// The entry is the packet's original.
        pub is_match: Expr,
        /// The entry is another one.
        pub is_miss: Expr,
        /// The entry came after the packet.
        pub is_later: Expr,
    }
}

pub struct Replies {
    ring: Record<Ring>,
    count: Record<Expr>,
    /// The entries that the search for the present packet has passed.
    age: Expr,
    /// Wires: an entry is written as new, or planned, and which.
    adds: Expr,
    plans: Expr,
    entry: Expr,
    /// In cycle 2: a new request would replace one that is unanswered.
    pub is_full: Expr,
    pub search: Search,
    pub reply: Reply,
}

/// All of cycle 3.
pub struct Changes<'a> {
    pub is_visit: &'a Expr,
    pub adds: &'a Expr,
    /// The packet is a duplicate of the entry that the search has reached.
    pub repeats: &'a Expr,
    pub searches_on: &'a Expr,
    /// The packet leaves the inbox.
    pub is_done: &'a Expr,
    pub sends: &'a Expr,
    /// Nothing more is sent.
    pub drops: &'a Expr,
    pub restarts: &'a Expr,
}

fn index(position: &Expr) -> Expr {
    position.resize(position.width() - 1)
}

impl Replies {
    /// `msn` is of cycle 3, and counts the packet.
    pub fn recall(v: &Cycles, packet: &Packet, msn: &Expr) -> Self {
        let (m, size, request) = (v.m, v.engine.config.reads, &packet.request);
        let scope = m.nest("replies", PURPOSE);
        scope.latency(2);
        let position = zeros(size.ilog2() as usize + 1);
        let shape = Ring {
            tail: position.clone(),
            cursor: position.clone(),
            unanswered: position.clone(),
            filled: position.clone(),
            due: zeros(size),
        };
        let (ring, count) = (
            v.record("ring", 1, &shape),
            v.record("replied", 2, &zeros(PSN_BITS)),
        );
        let (adds, plans) = (m.later_wire("adds", 1), m.later_wire("plans", 1));
        let entry = m.later_wire("written_entry", position.width() - 1);
        fn entries<B>(v: &Cycles, enable: &Expr, entry: &Expr, data: B) -> Entries<B> {
            Entries {
                enable: enable.clone(),
                index: concat([entry, &v.qp[3]]),
                data,
            }
        }

        m.section("The search.");
        let (one, age) = (&ring.value, m.state("age", position));
        let searched = m.wire("searched", &one.tail + !&age);
        let original = Original {
            first: packet.psn.clone(),
            end: packet.following.clone(),
            is_read: request.is_read.clone(),
            is_atomic: request.is_atomic.clone(),
        };
        let at = concat([index(&searched), v.qp[1].clone()]);
        let original = entries(v, &adds, &entry, original).read(m, "c2_original", v.read(&at));
        let exists = v.two("entry_exists", age.less(&one.filled));
        let is_later = m.wire("is_later", precedes(m, &packet.psn, &original.first));
        let is_inside = m.wire(
            "is_inside",
            !&is_later & !precedes(m, &original.end, &packet.following),
        );
        let is_alike = original.is_read.equals(&request.is_read)
            & original.is_atomic.equals(&request.is_atomic);
        let search = Search {
            is_match: &exists & &is_inside & is_alike,
            is_miss: &exists & !is_inside,
            is_later: exists & is_later,
        };

        m.section("The entry at the cursor.");
        let plan = Plan {
            first: packet.psn.clone(),
            cut: request.cut.clone(),
            mtu: request.mtu.clone(),
            is_atomic: request.is_atomic.clone(),
            msn: msn.clone(),
        };
        let at = concat([index(&one.cursor), v.qp[1].clone()]);
        let plan = entries(v, &plans, &entry, plan).read(m, "c2_plan", v.read(&at));
        let is_idle = v.two("is_idle", one.cursor.equals(&one.tail));
        let is_due = v.two("is_due", select(&index(&one.cursor), &one.due.chunks(1)));
        let is_last = m.wire("is_last_response", count.value.equals(&plan.cut.more));
        let reply = Reply {
            is_ready: !&is_idle & is_due,
            entry: v.two("cursor_entry", index(&one.cursor)),
            psn: plan.first + &count.value,
            count: count.value.clone(),
            length: is_last.mux(plan.cut.tail, plan.mtu.bytes().resize(PAYLOAD_BITS)),
            mtu: plan.mtu,
            is_first: count.value.is(0),
            is_atomic: plan.is_atomic,
            msn: plan.msn,
            is_idle,
            is_last,
        };
        Self {
            is_full: v.two(
                "is_full",
                m.wire("unanswered", &one.tail - &one.unanswered).msb(),
            ),
            search: v.carry(3, "search", &search),
            reply: v.carry(3, "reply", &reply),
            ring,
            count,
            age,
            adds,
            plans,
            entry,
        }
    }

    /// Returns the entry that is written, that it gets a new plan, and that responses are left to send.
    pub fn update(self, v: &Cycles, packet: &Packet, changes: &Changes) -> (Expr, Expr, Expr) {
        let (m, _scope) = (v.m, v.m.nest("replies", PURPOSE));
        let (
            reply,
            &Changes {
                adds,
                repeats,
                restarts,
                ..
            },
        ) = (&self.reply, changes);
        let two = v.carry(2, "ring", &self.ring.value);
        let backlog = v.two("backlog", &self.ring.value.tail - &self.ring.value.cursor);
        let searched = v.both(
            "searched",
            m.wire("searched", &self.ring.value.tail + !&self.age),
        );
        let is_behind = v.three("is_behind_cursor", backlog.at_most(self.age.plus(1)));
        let (is_crowded, is_single) = (
            v.three("is_crowded", backlog.msb()),
            v.three("is_single", backlog.is(1)),
        );
        let is_first_answer = v.three("is_first_answer", two.cursor.equals(&two.unanswered));
        let ring = v.carry(3, "ring", &two);

        m.section("The ring's next state. A new entry may push out one that is only due again.");
        m.next_if(
            &self.age,
            changes.searches_on | changes.is_done,
            self.age.plus(1).gate(changes.searches_on),
        );
        let finishes = m.wire("finishes", changes.sends & &reply.is_last);
        let steps = m.wire(
            "steps",
            &finishes | !&reply.is_idle & !&reply.is_ready | adds & is_crowded,
        );
        let goes_back = m.wire("goes_back", repeats & is_behind);

        let entry = m.wire("entry", adds.mux(index(&ring.tail), index(&searched)));
        let bits =
            |index: &Expr, when: &Expr| concat((0..ring.due.width()).map(|i| index.is(i) & when));
        let step = |position: &Expr, when: &Expr| when.mux(increment(position), position);
        let cursor = [
            (changes.drops.clone(), ring.tail.clone()),
            (goes_back.clone(), searched.clone()),
        ];
        let next = Ring {
            tail: step(&ring.tail, adds),
            cursor: first_of(cursor, step(&ring.cursor, &steps)),
            unanswered: step(&ring.unanswered, &(&finishes & is_first_answer)),
            filled: step(&ring.filled, &(adds & !ring.filled.msb())),
            due: &ring.due & !bits(&reply.entry, &finishes)
                | bits(&index(&ring.tail), adds)
                | bits(&index(&searched), repeats),
        };
        self.ring.write(
            m,
            changes.is_visit,
            &next.each("", |_, value| value.gate(!restarts)),
        );
        let starts_anew = m.wire(
            "starts_anew",
            restarts | changes.drops | changes.is_visit & &steps | goes_back,
        );
        self.count.write(
            m,
            &starts_anew | changes.sends,
            &reply.count.plus(1).gate(!&starts_anew),
        );
        let plans = m.wire("plans_entry", adds | repeats & &packet.request.is_read);
        m.assign(&self.adds, adds);
        m.assign(&self.plans, &plans);
        m.assign(&self.entry, &entry);
        (
            entry,
            plans,
            adds | repeats | !&reply.is_idle & !(finishes & is_single),
        )
    }
}
