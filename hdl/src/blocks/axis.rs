//! AXI4-Stream ports.

use crate::rtl::{Bundle, Expr, Module, Stream, bundle};

bundle! {
    /// What one transfer carries.
    pub struct Beat {
        pub data: Expr as "tdata",
        pub keep: Expr as "tkeep",
        pub last: Expr as "tlast",
    }
}

bundle! {
    /// The ports of one stream. Those that the module drives are still to be assigned.
    pub struct Axis {
        pub data: Expr as "tdata",
        pub keep: Expr as "tkeep",
        pub valid: Expr as "tvalid",
        pub ready: Expr as "tready",
        pub last: Expr as "tlast",
    }
}

/// A transfer that is part of a packet.
pub trait Framed: Bundle {
    /// It ends its packet.
    fn last(&self) -> Expr;
}

impl Framed for Beat {
    fn last(&self) -> Expr {
        self.last.clone()
    }
}

impl Framed for FrameBeat {
    fn last(&self) -> Expr {
        self.beat.last()
    }
}

/// The end of a stream that a module is.
#[derive(Clone, Copy)]
pub enum End {
    Sink,
    Source,
}

impl End {
    /// A port that points the way of the data.
    pub fn forward(self, m: &Module, name: &str, width: usize, description: &str) -> Expr {
        match self {
            Self::Sink => m.input(name, width, description),
            Self::Source => m.later_output(name, width, description),
        }
    }

    /// A port that points against it.
    pub fn back(self, m: &Module, name: &str, width: usize, description: &str) -> Expr {
        match self {
            Self::Sink => m.later_output(name, width, description),
            Self::Source => m.input(name, width, description),
        }
    }
}

impl Axis {
    pub fn declare(m: &Module, end: End, prefix: &str, width: usize, carries: &str) -> Self {
        let name = |signal: &str| format!("{prefix}_axis_{signal}");
        Self {
            data: end.forward(
                m,
                &name("tdata"),
                width,
                &format!("{carries}, first byte in bits 7:0"),
            ),
            keep: end.forward(
                m,
                &name("tkeep"),
                width / 8,
                "Bytes in use: all, but for the last beat",
            ),
            valid: end.forward(m, &name("tvalid"), 1, "A beat is offered"),
            ready: end.back(m, &name("tready"), 1, "The beat is taken"),
            last: end.forward(m, &name("tlast"), 1, "Last beat of the packet"),
        }
    }

    pub fn beat(&self) -> Beat {
        Beat {
            data: self.data.clone(),
            keep: self.keep.clone(),
            last: self.last.clone(),
        }
    }

    /// What comes from these ports, as `payload`.
    pub fn stream<B>(&self, payload: B) -> Stream<B> {
        Stream {
            valid: self.valid.clone(),
            ready: self.ready.clone(),
            payload,
        }
    }

    /// Sends a stream to these ports, and returns its payload for the caller to connect.
    pub fn take<B: Bundle>(&self, m: &Module, stream: Stream<B>) -> B {
        m.assign(&self.valid, &stream.valid);
        stream.take(m, &self.ready)
    }
}

bundle! {
    /// One transfer of a whole frame.
    pub struct FrameBeat {
        pub beat: Beat as "",
        pub error: Expr as "tuser",
        pub sideband: Option<Expr>,
    }
}

bundle! {
    /// The ports of a stream of whole frames.
    pub struct Frames {
        pub axis: Axis,
        pub error: Expr as "axis_tuser",
        pub sideband: Option<Expr>,
    }
}

/// What a stream of frames carries, what its `tuser` means with the last beat, and what its
/// sideband is with the first.
pub struct Meaning<'a> {
    pub data: &'a str,
    pub error: &'a str,
    pub sideband: &'a str,
}

impl Frames {
    pub fn declare(
        m: &Module,
        end: End,
        prefix: &str,
        (width, sideband): (usize, usize),
        meaning: &Meaning,
    ) -> Self {
        let port = |name: &str, width, when: &str, what: &str| {
            end.forward(
                m,
                &format!("{prefix}_{name}"),
                width,
                &format!("With the {when} beat: {what}"),
            )
        };
        Self {
            axis: Axis::declare(m, end, prefix, width, meaning.data),
            error: port("axis_tuser", 1, "last", meaning.error),
            sideband: (sideband > 0).then(|| port("sideband", sideband, "first", meaning.sideband)),
        }
    }

    pub fn beat(&self) -> FrameBeat {
        FrameBeat {
            beat: self.axis.beat(),
            error: self.error.clone(),
            sideband: self.sideband.clone(),
        }
    }

    pub fn stream(&self) -> Stream<FrameBeat> {
        self.axis.stream(self.beat())
    }

    pub fn send(&self, m: &Module, stream: Stream<FrameBeat>) {
        self.beat().connect(m, &self.axis.take(m, stream));
    }
}
