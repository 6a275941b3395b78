//! LUT-memory queues. They take up backpressure, so that the pipelines before them run free and
//! `tready` reaches no wide clock enable. A queue pauses its source by credits, while it still has
//! room for all that is on the way.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::rtl::{Bundle, Expr, Module, RamStyle, concat, lit, ones, zeros};

/// Bits of memory behind one copy of an address. It fills whole LUT memories on both UltraScale+
/// (14 bits) and ECP5 (4 bits).
const BANK: usize = 140;
const SMALL_BANK: usize = 56;
/// A wide column has separate banks for each byte of a word, as the rotators and the CRCs have
/// separate logic for each. That keeps their wires short.
const SLICES: usize = 4;

/// An address register, copied as often as its load needs.
pub struct Address {
    name: String,
    next: Expr,
    /// Bits of memory behind one copy.
    bank: usize,
    /// For each slice, the newest copy and the bits of memory that it drives.
    copies: RefCell<[Option<(Expr, usize)>; SLICES]>,
}

impl Address {
    pub fn new(m: &Module, name: &str, next: impl Into<Expr>) -> Self {
        Self {
            name: name.into(),
            next: m.wire(&format!("{name}_next"), next),
            bank: BANK,
            copies: RefCell::default(),
        }
    }

    /// With more copies, for a read that has logic after it.
    pub fn hurried(self) -> Self {
        Self {
            bank: SMALL_BANK,
            ..self
        }
    }

    fn for_bits(&self, m: &Module, slice: usize, bits: usize) -> Expr {
        let copy = &mut self.copies.borrow_mut()[slice];
        let kept = copy.take().filter(|(_, load)| load + bits <= self.bank);
        let (register, load) = kept.unwrap_or_else(|| match self.bank {
            SMALL_BANK => (m.address_copy(&self.name, &self.next), 0),
            _ => (m.copy(&self.name, &self.next), 0),
        });
        *copy = Some((register.clone(), load + bits));
        register
    }
}

/// Stores `data` at `write` when `enable`, and gives what is stored at `read`.
pub fn column(
    m: &Module,
    name: &str,
    enable: &Expr,
    write: &Address,
    read: &Address,
    data: &Expr,
) -> Expr {
    let bits = data.chunks(1);
    // Constants need no memory, and a bit that is there twice is stored once.
    let varying = bits.iter().filter(|bit| !bit.is_constant()).count();
    let mut slices = vec![Vec::new(); if varying > BANK { SLICES } else { 1 }];
    let mut places: HashMap<&Expr, (usize, usize)> = HashMap::new();
    for (i, bit) in bits
        .iter()
        .enumerate()
        .filter(|(_, bit)| !bit.is_constant())
    {
        places.entry(bit).or_insert_with(|| {
            let slice = i / 8 % slices.len();
            slices[slice].push(bit);
            (slice, slices[slice].len() - 1)
        });
    }
    let bank = |slice: usize, data: &Expr| {
        let address = write.for_bits(m, slice, data.width());
        let memory = m.memory(
            &format!("{name}_ram"),
            RamStyle::Distributed,
            enable,
            &address,
            data,
        );
        m.read(
            &format!("{name}_q"),
            &memory,
            &read.for_bits(m, slice, data.width()),
        )
    };
    let store = |(slice, bits): (usize, Vec<&Expr>)| {
        concat(
            concat(bits)
                .chunks(read.bank)
                .iter()
                .map(|data| bank(slice, data)),
        )
    };
    let stored: Vec<Expr> = slices.into_iter().enumerate().map(store).collect();
    concat(bits.iter().map(|bit| {
        places
            .get(bit)
            .map_or_else(|| bit.clone(), |&(slice, index)| stored[slice].bit(index))
    }))
}

/// As [`column`], for several values that are written together.
pub fn columns(
    m: &Module,
    name: &str,
    enable: &Expr,
    write: &Address,
    read: &Address,
    values: &[Expr],
) -> Vec<Expr> {
    split(
        &column(m, name, enable, write, read, &concat(values)),
        values,
    )
}

/// As [`column`], for a bundle.
pub fn store<B: Bundle>(
    m: &Module,
    name: &str,
    enable: &Expr,
    write: &Address,
    read: &Address,
    values: &B,
) -> B {
    values.unpacked(&column(m, name, enable, write, read, &values.packed()))
}

/// `stored`, cut into pieces as wide as `values`.
pub fn split(stored: &Expr, values: &[Expr]) -> Vec<Expr> {
    let mut end = 0;
    let cut = |value: &Expr| {
        end += value.width();
        stored.slice(end - value.width(), value.width())
    };
    values.iter().map(cut).collect()
}

/// `value + 1` as gates: for a pointer of a few bits they are quicker than a carry chain.
pub fn increment(value: &Expr) -> Expr {
    value ^ concat((0..value.width()).map(|bit| value.slice(0, bit).all()))
}

/// `value - 1`, likewise.
pub fn decrement(value: &Expr) -> Expr {
    value ^ concat((0..value.width()).map(|bit| !value.slice(0, bit).any()))
}

/// A pointer that steps when `advance`, and its next value.
pub fn pointer(m: &Module, name: &str, bits: usize, advance: &Expr) -> (Expr, Expr) {
    let pointer = m.state(name, zeros(bits));
    let next = m.wire(
        &format!("{name}_step"),
        advance.mux(increment(&pointer), &pointer),
    );
    m.next(&pointer, &next);
    (pointer, next)
}

/// The address bits of a queue that never pauses its source while its sink is ready. It holds
/// `resident` entries then, and `late` more arrive after it says that it has no room.
pub fn address_bits(resident: usize, late: usize) -> usize {
    (resident + late + 1).next_power_of_two().max(16).ilog2() as usize
}

/// The output side of a queue.
pub struct Reader {
    pub valid: Expr,
    pub address: Address,
    head: Expr,
}

impl Reader {
    /// Offers the entries before `committed`, which may step as the last of them is written.
    pub fn new(m: &Module, name: &str, committed: &Expr, ready: &Expr) -> Self {
        let bits = committed.width();
        let valid = m.state(&format!("{name}_valid"), zeros(1));
        let head = m.state(&format!("{name}_head"), zeros(bits));
        let second = m.state(&format!("{name}_second"), lit(bits, 1));
        let pop = m.wire(&format!("{name}_pop"), &valid & ready);
        m.next_if(&head, &pop, &second);
        m.next_if(&second, &pop, increment(&second));
        m.next(
            &valid,
            pop.mux(committed.differs(&second), committed.differs(&head)),
        );
        let address = Address::new(
            m,
            &format!("{name}_read"),
            pop.mux(&second, &head).gate(!m.rst()),
        );
        Self {
            valid,
            address,
            head,
        }
    }

    /// Whether `late` more entries fit after those before `claimed`, as of the cycle before.
    pub fn has_room(&self, m: &Module, name: &str, claimed: &Expr, late: usize) -> Expr {
        let used = m.control(&format!("{name}_used"), claimed - &self.head);
        used.below((1 << used.width()) - late)
    }
}

/// `data`, `cycles` later, through a ring of LUT memory: about half the LUTs of shift registers.
pub fn delay_line(m: &Module, name: &str, data: &Expr, cycles: usize) -> Expr {
    if cycles < 3 {
        return m.delay(name, data, cycles);
    }
    let (slot, _) = pointer(m, &format!("{name}_slot"), 4, &ones(1));
    let write = Address::new(m, &format!("{name}_write"), &slot);
    let read = Address::new(m, &format!("{name}_read"), slot.minus(cycles - 1));
    m.reg(name, column(m, name, &ones(1), &write, &read, data))
}
