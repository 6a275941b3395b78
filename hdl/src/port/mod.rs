//! The port: a parser and a builder with addressing, queue pairs, buffers and registers.

mod chassis;
mod context;
pub mod counters;
mod delivery;
pub mod dispatch;
pub mod filter;
mod link;
pub mod parts;
mod peer;
mod psn;
mod qp_table;
mod registers;
pub mod sender;
mod settings;
mod tx_arbiter;
pub mod wire;

use std::convert::identity;

pub use self::chassis::{Chassis, Outside};
pub use self::context::Context;
use self::counters::{Inbound, Outbound, Reports};
use self::delivery::Delivery;
pub use self::delivery::{BYTES_PER_PACKET, blocks_in};
use self::dispatch::Status;
pub use self::peer::Peer;
pub use self::qp_table::Qp;
pub use self::registers::{GID_WORDS, gid_words};
pub use self::sender::Request;
use self::sender::Sending;
pub use self::tx_arbiter::Outgoing;
use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::error::Error;
use crate::protocol::keywords::Link;
use crate::rtl::{Core, Design, Expr, Module, bundle, zeros};

bundle! {
    /// The ports that tell the user's logic of what arrives.
    pub struct Receiving {
        pub recv: Delivery,
        pub status: Status,
        pub not_rdma: Option<Expr>,
    }
}

bundle! {
    /// The ports that face the user's logic.
    pub struct Inside {
        pub receiving: Option<Receiving> as "",
        pub send: Option<Sending>,
    }
}

bundle! {
    pub struct PortPins {
        pub outside: Outside,
        pub inside: Inside,
    }
}

/// Those of a port without a link layer, or why the configuration has no port.
pub fn register_map(config: &Config) -> Result<RegisterMap, Error> {
    config.check()?;
    let refuse = |what: &str| {
        Err(Error::Config(format!(
            "there is no port for {what}; only the parser and the builder support it"
        )))
    };
    match config.link {
        Link::Opa => refuse("Omni-Path"),
        _ if config.segmented => refuse("a segmented bus"),
        _ => Ok(registers::map(config)),
    }
}

pub fn port(config: &Config) -> Result<Core, Error> {
    Ok(design(config)?.core(&config.notice()))
}

pub fn design(config: &Config) -> Result<Design<PortPins>, Error> {
    let map = register_map(config)?;
    let role = match config {
        _ if config.send_only => "port that only sends",
        _ if config.receive_only => "port that only receives",
        _ => "port",
    };
    let m = &Module::new(&map.module, &config.purpose(role));
    let chassis = Chassis::new(m, config, &map, false);
    let (receiving, inbound) = (!config.send_only).then(|| receive(&chassis)).unzip();
    let (send, outbound) = (!config.receive_only).then(|| send(&chassis)).unzip();
    let outside = chassis.finish(&Reports { inbound, outbound });
    let inside = Inside { receiving, send };
    Ok(m.finish(PortPins { outside, inside }))
}

fn receive(chassis: &Chassis) -> (Receiving, Inbound) {
    let (context, parser) = (&chassis.context, chassis.parser());
    let received = dispatch::dispatch(context, &filter::filter(context, &parser), &zeros(1));
    let bypassed = chassis.bypass(&parser, identity);
    let not_rdma = bypassed.as_ref().map(|bypassed| {
        context.m.output(
            "m_status_not_rdma",
            &bypassed.not_rdma,
            "High for one cycle for each frame that is not RoCE",
        )
    });
    let ports = Receiving {
        recv: received.delivery,
        status: received.status,
        not_rdma,
    };
    let reports = Inbound {
        received: received.counts,
        bypassed,
        recv_psn: received.recv_psn,
    };
    (ports, reports)
}

fn send(chassis: &Chassis) -> (Sending, Outbound) {
    let sender = sender::sender(&chassis.context);
    let reports = Outbound {
        messages: sender.counts,
        leaving: chassis.transmit(vec![sender.packets], identity),
        send_psn: sender.send_psn,
    };
    (sender.ports, reports)
}
