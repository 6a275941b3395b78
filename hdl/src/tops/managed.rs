//! The port, which on request has InfiniBand's link layer and its agents.

use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::error::Error;
use crate::link;
use crate::port::counters::{Inbound, Outbound, Reports as PortReports};
use crate::port::filter::filter;
use crate::port::{self, Chassis, dispatch, sender};
use crate::protocol::limits::IB_MAX_WORDS;
use crate::protocol::reliable::TIME_BITS;
use crate::rtl::{Core, Module, bundle, concat, zeros};
use crate::services::registers::Features;
use crate::services::{self, Desk, Named, SERVICES};

const QUEUE_BYTES: usize = 32768;
/// What the sender and the builder hold.
const PIPELINE_BEATS: usize = 64;

bundle! {
    struct Reports {
        port: PortReports as "",
        link: link::Reports as "",
        served: Named as "",
        totals: Named as "",
    }
}

/// The registers of the port, or why the configuration has no port.
pub fn register_map(config: &Config) -> Result<RegisterMap, Error> {
    let map = port::register_map(config)?;
    if !config.managed {
        return Ok(map);
    }
    let map = services::registers::extend(config, Features::OF_PORT, map);
    link::extend(config, map)
}

/// The port, `ib_port`. It exists for InfiniBand and RoCE on a plain bus.
pub fn port(config: &Config) -> Result<Core, Error> {
    if !config.managed {
        return port::port(config);
    }
    let map = register_map(config)?;
    let m = &Module::new(&map.module, &config.purpose("managed port"));
    let mut chassis = Chassis::new(m, config, &map, true);
    let settings = link::Settings::read(&mut chassis);
    let reports = assemble(&chassis, &map, &settings);
    chassis.finish(&reports);
    Ok(m.finish(()).core(&config.notice()))
}

fn assemble(chassis: &Chassis, map: &RegisterMap, settings: &link::Settings) -> Reports {
    let port = &chassis.context;
    let (m, config) = (port.m, port.config);
    let meaning = "Microseconds. It wraps, and may jump forward";
    let time = m.input("time_us", TIME_BITS, meaning);
    let admits = m.later_wire("link_admits", 1);
    let filtered = filter(port, &chassis.parser_behind(&admits));

    let scope = m.enter(SERVICES);
    scope.timing("that of the program");
    let mut desk = Desk::new(port, map, Features::OF_PORT, &time);
    let is_for_agents = desk.take_mads(&filtered);
    let is_busy = m.control("is_busy", !&desk.orders.is_idle);
    let served = desk.run(chassis.guest.as_ref().expect("asked for"), [&zeros(1); 2]);
    drop(scope);

    let received = dispatch::dispatch(port, &filtered, &is_for_agents);
    let sender = sender::sender(port);
    let mut layer = None;
    let leaving = chassis.transmit(vec![sender.packets], |built| {
        let sources = link::Sources {
            wire: chassis.wire(),
            admits: &admits,
            filtered: &filtered,
            levels: &received.levels,
            time: &time,
            built,
            own: Some(served.own),
            queue_bytes: QUEUE_BYTES,
        };
        let (frames, own) = link::layer(port, settings, sources);
        layer = Some(own);
        frames
    });
    let layer = layer.expect("just made");

    m.section("The user's view of the link.");
    let beat_bytes = config.width / 8;
    let most = (QUEUE_BYTES - 2 * 4 * IB_MAX_WORDS) / beat_bytes - PIPELINE_BEATS;
    let rooms = concat(layer.lanes.levels.iter().map(|level| level.below(most)));
    m.output(
        "m_vl_ready",
        m.control("vl_ready", rooms.gate(&layer.lanes.is_active)),
        "A bit for each data VL: a packet that starts now will not hold up the others",
    );
    services::report_busy(
        m,
        m.control("has_work", is_busy | &layer.is_busy & !&layer.is_stalled),
    );
    let leaving = layer.recount(leaving);
    let counts = received.counts.with_vl15_dropped(&served.vl15_dropped);
    Reports {
        totals: services::totals(chassis, &leaving.transmitted, &counts),
        port: PortReports {
            inbound: Some(Inbound {
                received: counts,
                bypassed: None,
                recv_psn: received.recv_psn,
            }),
            outbound: Some(Outbound {
                messages: sender.counts,
                leaving,
                send_psn: sender.send_psn,
            }),
        },
        link: layer.reports,
        served: served.counts,
    }
}
