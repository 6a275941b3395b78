//! What stands around any transport: the registers, the parser and its filter, the builder, and the wire.

use super::context::Context;
use super::counters::{Bypassed, Leaving};
use super::link::{InfiniBand, Roce};
use super::parts::REGS;
use super::qp_table::QpTable;
use super::settings::Tables;
use super::tx_arbiter::{self, Outgoing};
use super::wire::{self, Passing};
use crate::blocks::axis::{End, FrameBeat, Frames, Meaning};
use crate::blocks::lite::Lite;
use crate::blocks::registers::{ADDRESS_BITS, RegisterFile, RegisterMap, Table, Written};
use crate::blocks::share::{Guest, share};
use crate::codec::plain;
use crate::codec::ports::ParserPins;
use crate::config::Config;
use crate::protocol::keywords::Link;
use crate::rtl::{Bundle, Expr, Module, Stream, bundle, ones, zeros};

bundle! {
    /// The ports that face the MAC and the host. A one-way port lacks those of the other way.
    pub struct Outside {
        pub rx: Option<Frames>,
        pub tx: Option<Frames>,
        pub from_host: Option<Frames>,
        pub to_host: Option<Frames>,
        pub registers: Lite,
    }
}

pub struct Chassis<'a> {
    pub context: Context<'a>,
    pub guest: Option<Guest>,
    outside: Outside,
    file: RegisterFile<'a>,
    /// The options of the parser and the builder, which are named after the top.
    cores: Config,
}

impl Outside {
    fn declare(m: &Module, config: &Config) -> Self {
        let frames = |end, prefix, data| {
            let sideband = if matches!(end, End::Sink) {
                "any tag"
            } else {
                "the frame's tag"
            };
            let meaning = Meaning {
                data,
                error: "the frame is bad",
                sideband,
            };
            Frames::declare(m, end, prefix, (config.width, config.sideband), &meaning)
        };
        let has_bypass = config.link == Link::Roce;
        let (receives, sends) = (!config.send_only, !config.receive_only);
        Self {
            rx: receives.then(|| frames(End::Sink, "s_rx", "Packets from the wire")),
            tx: sends.then(|| frames(End::Source, "m_tx", "Packets for the wire")),
            from_host: (has_bypass && sends)
                .then(|| frames(End::Sink, "s_bypass", "Other frames for the wire")),
            to_host: (has_bypass && receives)
                .then(|| frames(End::Source, "m_bypass", "Frames that are not RoCE")),
            registers: Lite::declare(m, End::Sink, ADDRESS_BITS),
        }
    }
}

impl<'a> Chassis<'a> {
    /// `m` is the module that `map` names. With `has_guest`, the transport may use the registers too.
    pub fn new(m: &'a Module, config: &'a Config, map: &'a RegisterMap, has_guest: bool) -> Self {
        let outside = Outside::declare(m, config);
        let regs = m.enter(REGS);
        regs.timing("4 cycles from the address handshake to the response");
        let shared = has_guest.then(|| share(m, &outside.registers));
        let bus = shared.as_ref().map_or(&outside.registers, |it| &it.bus);
        let file = RegisterFile::new(m, map, bus);
        let guest = shared.map(|shared| {
            m.assign(&shared.is_staging, file.is_staging());
            shared.guest
        });
        let context = Context {
            m,
            config,
            layouts: config.layouts(),
            link: if config.link == Link::Roce {
                &Roce
            } else {
                &InfiniBand
            },
            tables: Tables::read(config, &file),
            qps: QpTable::new(m, config, file.table("qp")),
            clearing: file.clearing.clone(),
            is_ecn_capable: zeros(1),
            enforces_partitions: zeros(1),
        };
        let cores = Config {
            name: map.module.clone(),
            ..config.clone()
        };
        Self {
            context,
            guest,
            outside,
            file,
            cores,
        }
    }

    /// A table that only the transport reads.
    pub fn table(&self, block: &str) -> Table<'a> {
        let _regs = self.context.m.enter(REGS);
        self.file.table(block)
    }

    /// A block of settings that only the transport reads.
    pub fn settings<B: Bundle>(&self, block: &str, shape: &B) -> B {
        self.entries(block, shape).remove(0)
    }

    /// A table of such settings.
    pub fn entries<B: Bundle>(&self, block: &str, shape: &B) -> Vec<B> {
        self.file.entries(block, shape)
    }

    /// The writes to a live register that is in no table.
    pub fn written(&self, block: &str, register: &str) -> Written {
        let _regs = self.context.m.enter(REGS);
        self.file.written(block, register)
    }

    /// The packets from the wire.
    pub fn wire(&self) -> &Frames {
        self.outside.rx.as_ref().expect("a port that receives")
    }

    pub fn parser(&self) -> ParserPins {
        self.parser_behind(&ones(1))
    }

    /// It gets only the beats for which `admits` holds.
    pub fn parser_behind(&self, admits: &Expr) -> ParserPins {
        let m = self.context.m;
        m.section("The parser. Its sinks are always ready, so it never stalls the wire.");
        let design = plain::rx::design(&self.cores, plain::rx::Sinks::AlwaysReady);
        let parser = m.instance("parser", &design);
        let mut rx = self.wire().clone();
        rx.axis.valid = rx.axis.valid & admits;
        m.join(&parser.input, &rx);
        m.assign(&parser.output.ready, ones(1));
        parser
    }

    /// On RoCE, gives the other frames to the host, through `sift`.
    pub fn bypass(
        &self,
        parser: &ParserPins,
        sift: impl FnOnce(Passing) -> Passing,
    ) -> Option<Bypassed> {
        let ends = parser.bypass.as_ref().zip(self.outside.to_host.as_ref());
        ends.map(|ends| wire::bypass(self.context.m, self.context.config, ends, sift))
    }

    /// `merge` stands between the built frames and the wire.
    pub fn transmit(
        &self,
        senders: Vec<Stream<Outgoing>>,
        merge: impl FnOnce(Stream<FrameBeat>) -> Stream<FrameBeat>,
    ) -> Leaving {
        let m = self.context.m;
        m.section("The builder.");
        let builder = m.instance("builder", &plain::tx::design(&self.cores));
        m.join(&builder.bypass, &self.outside.from_host);
        let tx = self.outside.tx.as_ref().expect("a port that sends");
        let (built, wire) = (&builder.output, &tx.axis);
        Leaving {
            tx_spoiled: m.wire(
                "counts_tx_spoiled",
                built.stream().moves() & &built.axis.last & &built.error,
            ),
            port_xmit_wait: m.wire("counts_port_xmit_wait", &wire.valid & !&wire.ready),
            transmitted: tx_arbiter::arbitrate(m, senders, &builder),
            tx_oversize: wire::transmit(m, self.context.config, (built, tx), merge),
        }
    }

    pub fn leave_out_counters(&mut self) {
        self.file.has_counters = false;
    }

    /// `reports` drives each register that the hardware moves.
    pub fn finish(self, reports: &impl Bundle) -> Outside {
        let _regs = self.context.m.enter(REGS);
        self.file.finish(reports);
        self.outside
    }
}
