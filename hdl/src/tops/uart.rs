//! A UART with eight data bits, no parity and one stop bit. Its widths are fixed, so it is plain
//! rust-hdl.

use rust_hdl::prelude::*;

use crate::rtl::{Design, Expr, bundle};

/// Start bit, data and stop bit.
const FRAME_BITS: usize = 10;

/// Counts bit times. `W` bits hold the cycles in one.
#[derive(LogicBlock)]
struct Timer<const W: usize> {
    clk: Signal<In, Clock>,
    /// While this is high, the next tick stays half a bit away.
    hold: Signal<In, Bit>,
    tick: Signal<Out, Bit>,
    left: DFF<Bits<W>>,
    expired: DFF<Bit>,
    half: Constant<Bits<W>>,
    whole: Constant<Bits<W>>,
    one: Constant<Bits<W>>,
}

impl<const W: usize> Timer<W> {
    fn new(cycles_per_bit: usize) -> Self {
        Self {
            clk: Signal::default(),
            hold: Signal::default(),
            tick: Signal::default(),
            left: DFF::default(),
            expired: DFF::default(),
            half: Constant::new((cycles_per_bit / 2).to_bits()),
            whole: Constant::new((cycles_per_bit - 1).to_bits()),
            one: Constant::new(1.into()),
        }
    }
}

impl<const W: usize> Logic for Timer<W> {
    #[hdl_gen]
    fn update(&mut self) {
        self.left.clock.next = self.clk.val();
        self.expired.clock.next = self.clk.val();
        if self.hold.val() {
            self.left.d.next = self.half.val();
        } else if self.expired.q.val() {
            self.left.d.next = self.whole.val();
        } else {
            self.left.d.next = self.left.q.val() - self.one.val();
        }
        self.expired.d.next = !self.hold.val() & (self.left.q.val() == self.one.val());
        self.tick.next = self.expired.q.val();
    }
}

/// Samples `line` in the middle of each bit.
#[derive(LogicBlock)]
struct Receiver<const W: usize> {
    clk: Signal<In, Clock>,
    rst: Signal<In, Bit>,
    line: Signal<In, Bit>,
    data: Signal<Out, Bits<8>>,
    valid: Signal<Out, Bit>,
    timer: Timer<W>,
    left: DFF<Bits<4>>,
    shifter: DFF<Bits<8>>,
    frame: Constant<Bits<4>>,
    none: Constant<Bits<4>>,
    one: Constant<Bits<4>>,
    top: Constant<Bits<8>>,
}

impl<const W: usize> Logic for Receiver<W> {
    #[hdl_gen]
    fn update(&mut self) {
        self.timer.clk.next = self.clk.val();
        self.left.clock.next = self.clk.val();
        self.shifter.clock.next = self.clk.val();
        self.timer.hold.next = !self.left.q.val().any();
        if self.rst.val() {
            self.left.d.next = self.none.val();
        } else if !self.left.q.val().any() & !self.line.val() {
            self.left.d.next = self.frame.val();
        } else if self.timer.tick.val() & self.left.q.val().any() {
            self.left.d.next = self.left.q.val() - self.one.val();
        } else {
            self.left.d.next = self.left.q.val();
        }
        if !self.timer.tick.val() {
            self.shifter.d.next = self.shifter.q.val();
        } else if self.line.val() {
            self.shifter.d.next = (self.shifter.q.val() >> self.one.val()) | self.top.val();
        } else {
            self.shifter.d.next = self.shifter.q.val() >> self.one.val();
        }
        self.data.next = self.shifter.q.val();
        self.valid.next =
            self.timer.tick.val() & self.line.val() & (self.left.q.val() == self.one.val());
    }
}

/// Takes `data` once in each frame time. A zero leaves the line idle for that long.
#[derive(LogicBlock)]
struct Transmitter<const W: usize> {
    clk: Signal<In, Clock>,
    rst: Signal<In, Bit>,
    data: Signal<In, Bits<8>>,
    taken: Signal<Out, Bit>,
    line: Signal<Out, Bit>,
    timer: Timer<W>,
    left: DFF<Bits<4>>,
    /// Inverted, so that the zeros which shift in are the stop bit. So is `is_low`.
    shifter: DFF<Bits<8>>,
    is_low: DFF<Bit>,
    takes: DFF<Bit>,
    rest: Constant<Bits<4>>,
    one: Constant<Bits<4>>,
    silence: Constant<Bits<8>>,
    lowest: Constant<Bits<8>>,
}

impl<const W: usize> Logic for Transmitter<W> {
    #[hdl_gen]
    fn update(&mut self) {
        self.timer.clk.next = self.clk.val();
        self.left.clock.next = self.clk.val();
        self.shifter.clock.next = self.clk.val();
        self.is_low.clock.next = self.clk.val();
        self.takes.clock.next = self.clk.val();
        self.timer.hold.next = self.rst.val();
        self.takes.d.next = !self.rst.val() & self.timer.tick.val() & !self.left.q.val().any();
        if self.rst.val() {
            // A silent frame comes first, in which a receiver ends the one that the reset cut.
            self.left.d.next = self.rest.val();
            self.shifter.d.next = self.silence.val();
            self.is_low.d.next = false;
        } else if !self.timer.tick.val() {
            self.left.d.next = self.left.q.val();
            self.shifter.d.next = self.shifter.q.val();
            self.is_low.d.next = self.is_low.q.val();
        } else if self.left.q.val().any() {
            self.left.d.next = self.left.q.val() - self.one.val();
            self.shifter.d.next = self.shifter.q.val() >> self.one.val();
            self.is_low.d.next = (self.shifter.q.val() & self.lowest.val()).any();
        } else {
            self.left.d.next = self.rest.val();
            self.is_low.d.next = self.data.val().any();
            if self.data.val().any() {
                self.shifter.d.next = !self.data.val();
            } else {
                self.shifter.d.next = self.silence.val();
            }
        }
        self.taken.next = self.takes.q.val();
        self.line.next = !self.is_low.q.val();
    }
}

bundle! {
    pub struct UartPins {
        pub rx: Expr,
        /// With `is_received`.
        pub received: Expr,
        pub is_received: Expr,
        pub to_send: Expr,
        /// High for a cycle after `to_send` was taken.
        pub is_sent: Expr,
        pub tx: Expr,
    }
}

#[derive(LogicBlock)]
struct Uart<const W: usize> {
    clk: Signal<In, Clock>,
    rst: Signal<In, Bit>,
    rx: Signal<In, Bit>,
    received: Signal<Out, Bits<8>>,
    is_received: Signal<Out, Bit>,
    to_send: Signal<In, Bits<8>>,
    is_sent: Signal<Out, Bit>,
    tx: Signal<Out, Bit>,
    receiver: Receiver<W>,
    transmitter: Transmitter<W>,
}

impl<const W: usize> Logic for Uart<W> {
    #[hdl_gen]
    fn update(&mut self) {
        self.receiver.clk.next = self.clk.val();
        self.receiver.rst.next = self.rst.val();
        self.receiver.line.next = self.rx.val();
        self.received.next = self.receiver.data.val();
        self.is_received.next = self.receiver.valid.val();
        self.transmitter.clk.next = self.clk.val();
        self.transmitter.rst.next = self.rst.val();
        self.transmitter.data.next = self.to_send.val();
        self.is_sent.next = self.transmitter.taken.val();
        self.tx.next = self.transmitter.line.val();
    }
}

fn sized<const W: usize>(name: &str, cycles_per_bit: usize) -> Design<UartPins> {
    let count = |value: usize| Constant::new(value.to_bits());
    let uart = Uart::<W> {
        clk: Signal::default(),
        rst: Signal::default(),
        rx: Signal::default(),
        received: Signal::default(),
        is_received: Signal::default(),
        to_send: Signal::default(),
        is_sent: Signal::default(),
        tx: Signal::default(),
        receiver: Receiver {
            clk: Signal::default(),
            rst: Signal::default(),
            line: Signal::default(),
            data: Signal::default(),
            valid: Signal::default(),
            timer: Timer::new(cycles_per_bit),
            left: DFF::default(),
            shifter: DFF::default(),
            frame: count(FRAME_BITS),
            none: count(0),
            one: count(1),
            top: Constant::new(0x80.into()),
        },
        transmitter: Transmitter {
            clk: Signal::default(),
            rst: Signal::default(),
            data: Signal::default(),
            taken: Signal::default(),
            line: Signal::default(),
            timer: Timer::new(cycles_per_bit),
            left: DFF::default(),
            shifter: DFF::default(),
            is_low: DFF::default(),
            takes: DFF::default(),
            rest: count(FRAME_BITS - 1),
            one: count(1),
            silence: Constant::new(0.into()),
            lowest: Constant::new(1.into()),
        },
    };
    let purpose =
        format!("A UART that takes {cycles_per_bit} cycles for each bit.\nLatency: one frame.");
    Design::of_block(name, &purpose, uart, |uart, pin| UartPins {
        rx: pin(&uart.rx),
        received: pin(&uart.received),
        is_received: pin(&uart.is_received),
        to_send: pin(&uart.to_send),
        is_sent: pin(&uart.is_sent),
        tx: pin(&uart.tx),
    })
}

pub fn design(name: &str, cycles_per_bit: usize) -> Design<UartPins> {
    match cycles_per_bit {
        ..0x1000 => sized::<12>(name, cycles_per_bit),
        _ => sized::<32>(name, cycles_per_bit),
    }
}
