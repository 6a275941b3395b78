//! The requests of a QP, as a list that is linked through their slots.

use super::cycles::{Cycles, Record};
use crate::rdma::engine::Entries;
use crate::rtl::{Expr, bundle, either, zeros};

bundle! {
    /// A place in a list, or its end.
    pub struct Pointer {
        pub is_valid: Expr,
        pub slot: Expr,
    }
}

pub struct List<'a> {
    v: &'a Cycles<'a>,
    tail: Record<Expr>,
    links: Entries<Expr>,
    /// In cycle 3: a slot joins the list, and which.
    appends: Expr,
    new: Expr,
}

/// A pointer that walks a list.
pub struct Walker {
    record: Record<Pointer>,
    /// In cycles 1, 2 and 3.
    pub at: [Pointer; 3],
    /// In cycle 3: its successor, counting a slot that joins now.
    after: Pointer,
    /// In cycle 3: itself, or else that slot.
    stays: Pointer,
}

impl<'a> List<'a> {
    /// `new` is the slot that may be appended in cycle 3.
    pub fn new(v: &'a Cycles<'a>, name: &str, new: &Expr) -> Self {
        let (m, slot) = (v.m, v.engine.any_slot());
        Self {
            tail: v.record(&format!("{name}_tail"), 2, &slot),
            links: Entries {
                enable: m.later_wire(&format!("{name}_links"), 1),
                index: m.later_wire(&format!("{name}_linked"), slot.width()),
                data: new.clone(),
            },
            appends: m.later_wire(&format!("{name}_appends"), 1),
            new: new.clone(),
            v,
        }
    }

    pub fn walker(&self, name: &str) -> Walker {
        let v = self.v;
        let shape = Pointer {
            is_valid: zeros(1),
            slot: v.engine.any_slot(),
        };
        let record = v.wiped_record(name, 1, &shape);
        let two = v.carry(2, name, &record.value);
        let three = v.carry(3, name, &two);
        let is_last = v.three(
            &format!("{name}_is_last"),
            two.slot.equals(&self.tail.value),
        );
        let link = self
            .links
            .read(v.m, &format!("c3_{name}_link"), v.read(&two.slot));
        Walker {
            after: Pointer {
                is_valid: !&is_last | &self.appends,
                slot: is_last.mux(&self.new, link),
            },
            stays: Pointer {
                is_valid: &three.is_valid | &self.appends,
                slot: three.is_valid.mux(&three.slot, &self.new),
            },
            at: [record.value.clone(), two, three],
            record,
        }
    }

    /// In cycle 3. `head` is the list's first pointer.
    pub fn append(self, when: &Expr, head: &Pointer) {
        let m = self.v.m;
        m.assign(&self.appends, when);
        m.assign(&self.links.enable, when & &head.is_valid);
        m.assign(&self.links.index, self.v.three("tail", &self.tail.value));
        self.tail.write(m, when, &self.new);
    }
}

impl Walker {
    /// In cycle 3: where it is after a visit in which it `steps` or not.
    pub fn moved(&self, steps: &Expr) -> Pointer {
        either(steps, &self.after, &self.stays)
    }

    pub fn write(self, v: &Cycles, is_live: &Expr, next: &Pointer) {
        self.record.write(v.m, is_live, next);
    }
}
