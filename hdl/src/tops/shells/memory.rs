//! The engine's memory in a shell that has DRAM: the application's below 2^40, and the shell's above.

use crate::blocks::axi::ADDRESS_BITS;
use crate::blocks::crossing::cross;
use crate::blocks::stage::{Refill, Stage, stage};
use crate::rtl::{
    Bundle, Domain, Expr, Module, Pins, Stream, bundle, first_of, lit, select, select_each, zeros,
};

/// The shell's memory starts at 2 to this power, and has at most as many bytes.
pub const WINDOW_BITS: usize = 40;
const DECERR: usize = 3;
/// Fewer than 2 to this power bursts are open.
const OPEN_BITS: usize = 7;

bundle! {
    struct Burst {
        /// The address of a burst.
        addr: Expr,
        /// Its beats, less one.
        len: Expr,
    }
}

bundle! {
    struct Written {
        /// Bytes to write.
        data: Expr,
        /// The lanes to write.
        strb: Expr,
        /// Last beat of the burst.
        last: Expr,
    }
}

bundle! {
    struct Answer {
        /// Bytes read.
        data: Option<Expr>,
        /// SLVERR and DECERR fail the request.
        resp: Expr,
        /// Last beat of the burst.
        last: Option<Expr>,
    }
}

/// The five channels between a master and a slave.
struct Bus {
    aw: Stream<Burst>,
    w: Stream<Written>,
    b: Stream<Answer>,
    ar: Stream<Burst>,
    r: Stream<Answer>,
}

impl Bus {
    /// `pin` gives each signal from its name, its width and whether it comes from the master.
    fn new(width: usize, address_bits: usize, pin: impl Fn(&str, &Expr, bool) -> Expr) -> Self {
        fn channel<B: Bundle>(
            name: &str,
            shape: &B,
            pin: impl Fn(&str, &Expr, bool) -> Expr,
        ) -> Stream<B> {
            let is_masters = !["b", "r"].contains(&name);
            Stream {
                payload: shape.each("", |it, value| {
                    pin(&format!("{name}{}", it.name), value, is_masters)
                }),
                valid: pin(&format!("{name}valid"), &zeros(1), is_masters),
                ready: pin(&format!("{name}ready"), &zeros(1), !is_masters),
            }
        }
        let burst = Burst {
            addr: zeros(address_bits),
            len: zeros(8),
        };
        let written = Written {
            data: zeros(width),
            strb: zeros(width / 8),
            last: zeros(1),
        };
        let answer = |reads: bool| Answer {
            data: reads.then(|| zeros(width)),
            resp: zeros(2),
            last: reads.then(|| zeros(1)),
        };
        Self {
            aw: channel("aw", &burst, &pin),
            w: channel("w", &written, &pin),
            b: channel("b", &answer(false), &pin),
            ar: channel("ar", &burst, &pin),
            r: channel("r", &answer(true), &pin),
        }
    }

    fn wires(m: &Module, name: &str, width: usize) -> Self {
        Self::new(width, ADDRESS_BITS, |pin, shape, _| {
            m.later_wire(&format!("{name}_{pin}"), shape.width())
        })
    }
}

/// The slaves, in the order of their numbers.
const ON_CHIP: usize = 0;
const OUTSIDE: usize = 1;
const NOWHERE: usize = 2;

/// Puts the application's memory and new `m_axi_` ports on the engine's master.
pub fn split(m: &Module, width: usize, engine: &Pins, app: &Pins) {
    let is_ready = m.foreign(m.input(
        "memory_ready",
        1,
        "The shell's memory is there, and calibrated",
    ));
    let mask = m.input(
        "memory_mask",
        WINDOW_BITS,
        "The address bits that it has; constant",
    );
    let outside = outside(m, width);
    let scope = m.nest(
        "split",
        "Gives each burst to the memory that has its address.",
    );
    scope.latency(1);
    let is_ready = m.synchronise("is_ready", is_ready);
    let owner = |address: &Expr| {
        let is_there =
            address.above(WINDOW_BITS).is(1) & !(address.resize(WINDOW_BITS) & !&mask).any();
        let cases = [
            (address.above(WINDOW_BITS).is(0), ON_CHIP),
            (is_there & &is_ready, OUTSIDE),
        ];
        first_of(
            cases.map(|(when, slave)| (when, lit(2, slave))),
            lit(2, NOWHERE),
        )
    };
    let master = Bus::new(width, ADDRESS_BITS, |pin, _, _| {
        engine.get(&format!("m_axi_{pin}"))
    });
    // The application has only the signals that it needs, and never fails.
    let on_chip = Bus::new(width, ADDRESS_BITS, |pin, shape, is_masters| {
        let own = app.find(&format!("s_axi_{pin}")).cloned();
        own.unwrap_or_else(|| match is_masters {
            true => m.later_wire(&format!("spare_{pin}"), shape.width()),
            false => shape.clone(),
        })
    });
    let slaves = [on_chip, outside, nowhere(m, width)];

    let (target, opens) = route(
        m,
        "write",
        master.aw,
        &master.b,
        &owner,
        slaves.each_ref().map(|it| (&it.aw, &it.b)),
    );
    let is_owed = m.wire(
        "is_owed",
        count(
            m,
            "owed",
            &opens,
            &(master.w.moves() & &master.w.payload.last),
        )
        .any(),
    );
    let valid = &master.w.valid & &is_owed;
    let is_taken = select(&target, &slaves.each_ref().map(|it| it.w.ready.clone()));
    let beat = master.w.take(m, is_taken & is_owed);
    for (number, slave) in slaves.iter().enumerate() {
        m.assign(&slave.w.valid, &valid & target.is(number));
        slave.w.payload.connect(m, &beat);
    }
    route(
        m,
        "read",
        master.ar,
        &master.r,
        &owner,
        slaves.each_ref().map(|it| (&it.ar, &it.r)),
    );
}

/// Goes up and down by one.
fn count(m: &Module, name: &str, up: &Expr, down: &Expr) -> Expr {
    let count = m.state(name, zeros(OPEN_BITS + 1));
    m.next_if(&count, up ^ down, up.mux(count.plus(1), count.minus(1)));
    count
}

/// One slave at a time has open bursts, so the answers keep their order. Returns its number, and
/// that it takes a burst.
fn route(
    m: &Module,
    name: &str,
    bursts: Stream<Burst>,
    answers: &Stream<Answer>,
    owner: &dyn Fn(&Expr) -> Expr,
    slaves: [(&Stream<Burst>, &Stream<Answer>); 3],
) -> (Expr, Expr) {
    m.section(&format!("The {name}s."));
    let named = |part: &str| format!("{name}_{part}");
    let (stage, burst) = Stage::after(m, name, Refill::WhenEmpty, bursts);
    let wanted = stage.reg("owner", owner(&burst.addr));
    let burst = stage.hold(&burst);
    let bursts = stage.offer(burst);
    let opens = m.wire(&named("opens"), bursts.moves());
    let last = answers.payload.last.clone().unwrap_or(lit(1, 1));
    let open = count(m, &named("open"), &opens, &(answers.moves() & last));
    let target = m.control_if(&named("target"), &bursts.valid & !open.any(), &wanted);
    let passes = m.wire(
        &named("passes"),
        &bursts.valid & wanted.equals(&target) & !open.msb(),
    );
    let is_taken = select(&target, &slaves.map(|(bursts, _)| bursts.ready.clone()));
    let burst = bursts.take(m, is_taken & &passes);
    for (number, (bursts, own)) in slaves.iter().enumerate() {
        m.assign(&bursts.valid, &passes & target.is(number));
        bursts.payload.connect(m, &burst);
        m.assign(&own.ready, &answers.ready);
    }
    m.assign(
        &answers.valid,
        select(&target, &slaves.map(|(_, own)| own.valid.clone())),
    );
    answers.payload.connect(
        m,
        &select_each(&target, &slaves.map(|(_, own)| own.payload.clone())),
    );
    (target, opens)
}

/// The slave that refuses all, one burst at a time in each direction.
fn nowhere(m: &Module, width: usize) -> Bus {
    m.section("Addresses that no memory has.");
    let bus = Bus::wires(m, "nowhere", width);
    let [is_written, is_read] = ["has_refused", "is_refusing"].map(|name| m.state(name, zeros(1)));
    m.assign(&bus.aw.ready, lit(1, 1));
    m.assign(&bus.w.ready, !&is_written);
    m.next(
        &is_written,
        is_written.mux(!&bus.b.ready, &bus.w.valid & &bus.w.payload.last),
    );
    m.assign(&bus.b.valid, is_written);
    let left = m.later_reg("refusals_left", 8);
    m.next_if(
        &left,
        !&is_read | &bus.r.ready,
        is_read.mux(left.minus(1), &bus.ar.payload.len),
    );
    m.next(
        &is_read,
        is_read.mux(!(&bus.r.ready & left.is(0)), &bus.ar.valid),
    );
    m.assign(&bus.ar.ready, !&is_read);
    m.assign(&bus.r.valid, is_read);
    let refusal = |reads: bool| Answer {
        data: reads.then(|| zeros(width)),
        resp: lit(2, DECERR),
        last: reads.then(|| left.is(0)),
    };
    bus.b.payload.connect(m, &refusal(false));
    bus.r.payload.connect(m, &refusal(true));
    bus
}

/// The slave that stands for new ports on the clock of the shell's memory.
fn outside(m: &Module, width: usize) -> Bus {
    let meanings = [
        "The clock of m_axi_",
        "Its reset, which must come with each of rst",
    ];
    let (core, memory) = (m.domain(), m.clock_inputs("memory", meanings));
    let on_memory = m.on(&memory);
    let ports = Bus::new(width, WINDOW_BITS, |pin, shape, is_masters| {
        let (name, what) = (
            format!("m_axi_{pin}"),
            "The shell's memory: AXI4, in incrementing bursts of whole beats",
        );
        match is_masters {
            true => m.later_output(&name, shape.width(), what),
            false => m.input(&name, shape.width(), what),
        }
    });
    drop(on_memory);

    let scope = m.nest(
        "crossing",
        "A queue to the memory's clock, or back, for each channel.",
    );
    scope.timing("3 to 4 cycles of the clock that reads");
    let (bus, own) = (Bus::wires(m, "outside", width), |stream: &Stream<Burst>| {
        Stream {
            payload: Burst {
                addr: stream.payload.addr.resize(WINDOW_BITS),
                len: stream.payload.len.clone(),
            },
            ..stream.twin()
        }
    });
    carry(m, "aw", (own(&bus.aw), &core), (ports.aw, &memory));
    carry(m, "w", (bus.w.twin(), &core), (ports.w, &memory));
    carry(m, "b", (ports.b, &memory), (bus.b.twin(), &core));
    carry(m, "ar", (own(&bus.ar), &core), (ports.ar, &memory));
    carry(m, "r", (ports.r, &memory), (bus.r.twin(), &core));
    bus
}

fn carry<B: Bundle>(m: &Module, name: &str, from: (Stream<B>, &Domain), to: (Stream<B>, &Domain)) {
    let _writer = m.on(from.1);
    let crossed = cross(m, &format!("{name}_queue"), from.0, to.1);
    let _reader = m.on(to.1);
    to.0.feed(m, stage(m, name, Refill::AtOnce, crossed));
}
