//! The RDMA engine: the port's chassis around a transport, memory and completions.

mod complete;
mod decision;
mod depart;
mod engine;
mod fetch;
mod headers;
mod inbox;
mod lanes;
mod parts;
mod ports;
mod post;
mod regions;
mod registers;
mod retire;
mod services;
mod settings;
mod store;
mod verbs;
mod visit;

use self::decision::{Notice, Probed};
use self::depart::Departures;
use self::engine::{Engine, PAYLOAD_BITS};
use self::regions::Regions;
use self::retire::SERIAL_BITS;
use crate::blocks::axi::{Reads, Writes};
use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::error::Error;
use crate::link;
use crate::port::counters::{Counts, Messages, Received};
use crate::port::filter::filter;
use crate::port::{Chassis, register_map};
use crate::protocol::keywords::{Service, Transport};
use crate::protocol::reliable::TIME_BITS;
use crate::protocol::transport::ATOMIC_BYTES;
use crate::rtl::{Bundle, Core, Expr, Module, Stream, bundle, ones, zeros};
use crate::services::registers::{Congestion, Features, extend};
use crate::services::{Named, report_busy, totals};

bundle! {
    /// All that the hardware tells the registers.
    struct Reports {
        port: Counts as "",
        transport: visit::Counts as "",
        departed: depart::Counts as "",
        memory_errors: Expr,
        completions: Expr,
        state: Expr,
        validity: Expr,
        services: Option<services::Reports> as "",
        link: Option<link::Reports> as "",
        totals: Named as "",
    }
}

/// The registers of the engine, or why the configuration has no engine.
pub fn rdma_register_map(config: &Config) -> Result<RegisterMap, Error> {
    let map = register_map(config)?;
    if !config.has(Transport::Rc) {
        return Err(Error::Config(
            "the RDMA engine needs rc among the transports".into(),
        ));
    }
    let map = extend(config, Features::of(config), registers::extend(config, map));
    match config.serves(Service::Link) {
        true => link::extend(config, map),
        false => Ok(map),
    }
}

/// The RDMA engine, `ib_rdma`. It exists for InfiniBand and RoCE on a plain bus.
pub fn rdma(config: &Config) -> Result<Core, Error> {
    engine(config, true)
}

/// Where no host reads the registers, counters would only take room.
pub fn engine(config: &Config, has_counters: bool) -> Result<Core, Error> {
    let config = &Config {
        rdma: true,
        ..config.clone()
    };
    let map = rdma_register_map(config)?;
    let role = match has_counters {
        true => "RDMA engine",
        false => "RDMA engine without counters",
    };
    let m = &Module::new(&map.module, &config.purpose(role));
    let mut chassis = Chassis::new(m, config, &map, Features::of(config).need_sequencer());
    if !has_counters {
        chassis.leave_out_counters();
    }
    let congestion = Congestion::read(&mut chassis);
    let has_link = config.serves(Service::Link);
    let link = has_link.then(|| link::Settings::read(&mut chassis));
    let reports = assemble(&chassis, &map, congestion, link);
    chassis.finish(&reports);
    Ok(m.finish(()).core(&config.notice()))
}

fn assemble(
    chassis: &Chassis,
    map: &RegisterMap,
    congestion: Option<Congestion>,
    link: Option<link::Settings>,
) -> Reports {
    let port = &chassis.context;
    let (m, config) = (port.m, port.config);
    let engine = &Engine {
        m,
        config,
        port,
        sweep: port.qps.store("control").index.resize(config.qp_bits()),
    };
    let (writes, reads) = (
        Writes::declare(m, config.width),
        Reads::declare(m, config.width),
    );
    let time = m.input(
        "time_us",
        TIME_BITS,
        "Microseconds. It wraps, and may jump forward",
    );
    let regions = Regions::new(engine, chassis.table("region"));
    let admits = match link {
        Some(_) => m.later_wire("link_admits", 1),
        None => ones(1),
    };
    let parser = chassis.parser_behind(&admits);
    let filtered = filter(port, &parser);
    let inbox = inbox::inbox(engine, &regions, &filtered);
    let mut services = services::Services::new(engine, map, congestion);
    let bypassed = chassis.bypass(&parser, |frames| services.sift(frames));
    let (work, receives) = (post::work(engine), post::receives(engine));

    // What comes back from the later parts.
    let (faults, to_faults) = Stream::later(m, "fault", &Notice::zeros(engine));
    let (notices, to_notices) = Stream::later(m, "notice", &Notice::zeros(engine));
    let departures = Departures {
        serial: zeros(SERIAL_BITS),
        starts: zeros(1),
        length: zeros(PAYLOAD_BITS),
        has_room: zeros(1),
    }
    .later(m, "departures");
    let probed = Probed {
        valid: zeros(1),
        failed: zeros(1),
        value: zeros(8 * ATOMIC_BYTES),
    }
    .later(m, "probed");

    let (posts, posted) = (work.queue.moves(), work.queue.payload.clone());
    let sources = visit::Sources {
        faults,
        notices,
        packets: inbox.packets,
        work: work.queue,
        receives: receives.queue,
    };
    let surroundings = visit::Surroundings {
        regions: &regions,
        work: &work.slots,
        receives: &receives.slots,
        departures: &departures,
        time: &time,
        holds: &services.holds,
    };
    let visited = visit::transport(engine, sources, &surroundings);
    let sources = store::Sources {
        commands: visited.commands,
        payloads: inbox.payloads,
        operands: inbox.operands,
        probed: probed.clone(),
    };
    let stored = store::store(engine, &writes, sources);
    let retired = retire::retire(engine, visited.decisions, stored.answers);
    let (jobs, payloads) = fetch::fetch(engine, &reads, &work.slots, retired.jobs, stored.probes);
    let departed = depart::depart(engine, &work.slots, jobs, payloads);
    let sources = complete::Sources {
        endings: retired.endings,
        senders: inbox.senders,
        work: &work.slots,
        receives: &receives.slots,
        stamps: &retired.stamps,
        open_jobs: [&departures.serial, &retired.serial],
    };
    let completed = complete::complete(engine, sources);
    let (holds, glimpse) = (services.holds.clone(), &visited.glimpse);
    let (mut served, mut layer) = (None, None);
    let (mut vl15_dropped, mut is_busy) = (zeros(1), zeros(1));
    let mut leaving = chassis.transmit(vec![departed.packets], |mut frames| {
        let mut own = None;
        match &chassis.guest {
            None => ports::send(m, ("m_event", "An event", ""), visited.events),
            Some(registers) => {
                let all = services.serve(services::Sources {
                    filtered: &filtered,
                    fill: &inbox.fill,
                    glimpse,
                    departed: &departures.serial,
                    errors: visited.events,
                    time: &time,
                    registers,
                    built: frames,
                });
                (frames, own, served) = (all.frames, all.own, Some(all.reports));
                (vl15_dropped, is_busy) = (all.vl15_dropped, all.is_busy);
            }
        }
        let Some(settings) = &link else {
            return frames;
        };
        let sources = link::Sources {
            wire: chassis.wire(),
            admits: &admits,
            filtered: &filtered,
            levels: &inbox.fill.levels,
            time: &time,
            built: frames,
            own,
            queue_bytes: lanes::QUEUE_BYTES,
        };
        let (frames, own) = link::layer(port, settings, sources);
        layer = Some(own);
        frames
    });
    if let Some(layer) = &layer {
        lanes::hold(engine, glimpse, &departures, &layer.lanes, &holds);
        leaving = layer.recount(leaving);
    }
    if served.is_some() || layer.is_some() {
        let is_held = m.reg("c3_is_early", &holds.is_early & !&holds.is_blocked);
        let mut is_due = is_held & &glimpse.would_send;
        if let Some(layer) = &layer {
            is_due = (is_due | &layer.is_busy) & !&layer.is_stalled;
        }
        report_busy(m, m.control("is_busy", is_busy | is_due));
    }

    m.section("The ways back.");
    to_faults.feed(m, retired.faults);
    to_notices.feed(m, departed.notices);
    departures.connect(m, &departed.departures);
    probed.connect(m, &departed.probed);
    m.assign(&work.frees, completed.frees_work);
    m.assign(&work.freed, &completed.slot);
    m.assign(&receives.frees, completed.frees_receive);
    m.assign(&receives.freed, completed.slot);

    let is_refused = posted.ticket.is_stray | posted.asking.is_refused;
    let received = Received {
        psn_gaps: visited.meets_gap,
        ..inbox.counts.with_vl15_dropped(&vl15_dropped)
    };
    Reports {
        totals: match config.serves(Service::Agents) {
            true => totals(chassis, &leaving.transmitted, &received),
            false => Named::default(),
        },
        link: layer.map(|layer| layer.reports),
        port: Counts {
            received,
            bypassed,
            messages: Messages {
                send_accepted: &posts & !&is_refused,
                send_refused: posts & is_refused,
                port_xmit_discards: departed.has_no_route,
            },
            leaving,
        },
        transport: visited.counts,
        departed: departed.counts,
        memory_errors: m.wire("memory_errors", stored.has_failed | departed.has_failed),
        completions: completed.has_completed,
        state: visited.state,
        validity: regions.validity(),
        services: served,
    }
}
