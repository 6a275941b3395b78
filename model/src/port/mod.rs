//! The twin of the hardware port: receive checks, message sending and counters.
//!
//! ```
//! use ibforge_model::address::{Lid, QKey, QpNumber};
//! use ibforge_model::port::{Limits, Message, Port, Settings};
//! use ibforge_model::{Link, Options, Verdict, build, parse};
//!
//! let file = "[port]\nlid = 4\n[[qp]]\nnumber = 0x48\ntransport = 'ud'\nq_key = 7";
//! let options = Options::default();
//! let settings = Settings::from_toml(file, Link::Ib, &Limits::default())?;
//! let mut port = Port::new(settings, Limits::default(), options.clone());
//!
//! let mut message = Message::new(QpNumber(0x48), b"hello".to_vec());
//! (message.peer.lid, message.peer.qp, message.q_key) = (Lid(4), QpNumber(0x48), QKey(8));
//! let frame = build(&port.send(&message)?[0], &options)?;
//! assert_eq!(port.receive(&parse(&frame, &options)).verdict, Verdict::BadQkey);
//! assert_eq!(port.counters().get("q_key_violations"), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod counters;
mod fabric;
mod file;
mod rdma;
mod receive;
mod section;
mod send;
mod services;
mod settings;

use std::collections::HashMap;

pub use counters::Counters;
pub(crate) use fabric::TURNS;
pub use fabric::{Arbitration, Fabric, Turn};
pub use rdma::{Access, Attributes, Region};
pub use receive::Reception;
pub use section::FileError;
pub use send::{Message, Refusal};
pub use services::{Congestion, Gateway, Listener, Patience, Pause, Services};
pub use settings::{Group, Limits, Network, Peer, Qp, Settings};

use crate::address::{Mtu, Psn, QpNumber};
use crate::fabric::Managed;
use crate::{Link, Options, Transport};

/// A port with its settings, its QPs' sequence numbers and its counters.
#[derive(Clone, Debug)]
pub struct Port {
    settings: Settings,
    limits: Limits,
    options: Options,
    groups: Vec<Group>,
    /// Positions in `settings.qps`.
    qps: HashMap<QpNumber, usize>,
    next_psns: HashMap<QpNumber, Psn>,
    expected_psns: HashMap<QpNumber, Psn>,
    counters: Counters,
    pub(crate) managed: Managed,
}

impl Port {
    /// A port that has been reset and then given `settings`.
    pub fn new(mut settings: Settings, mut limits: Limits, options: Options) -> Self {
        limits.services.link &= settings.link == Link::Ib;
        limits.services.agents &= limits.services.link;
        if limits.services.link {
            settings.vls = settings.vls.min(limits.vls as u8);
        }
        let qps = || settings.qps.iter();
        let expected = |qp: &Qp| Some((qp.number, qp.recv_psn?));
        Self {
            groups: settings.groups(),
            qps: qps().enumerate().map(|(i, qp)| (qp.number, i)).collect(),
            next_psns: qps().map(|qp| (qp.number, qp.send_psn)).collect(),
            expected_psns: qps().filter_map(expected).collect(),
            counters: Counters::default(),
            managed: Managed::new(&settings, &limits),
            settings,
            limits,
            options,
        }
    }

    /// The settings that it started with, and what a subnet manager has changed in them.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What it has counted.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The PSN of the next packet that a QP sends.
    pub fn send_psn(&self, qp: QpNumber) -> Psn {
        self.next_psns.get(&qp).copied().unwrap_or_default()
    }

    /// The PSN that a connected QP expects, once it expects one.
    pub fn recv_psn(&self, qp: QpNumber) -> Option<Psn> {
        self.expected_psns.get(&qp).copied()
    }

    pub(crate) fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    pub(crate) fn counters_mut(&mut self) -> &mut Counters {
        &mut self.counters
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn count_one(&mut self, name: &'static str) {
        self.counters.add(name, 1);
    }

    /// Adds a QP, or replaces the one of its number.
    pub(crate) fn set_qp(&mut self, qp: Qp) {
        let qps = &mut self.settings.qps;
        match *self.qps.entry(qp.number).or_insert(qps.len()) {
            index if index < qps.len() => qps[index] = qp,
            _ => qps.push(qp),
        }
        self.groups = self.settings.groups();
    }

    /// Whether an engine on this port has ECN and DCQCN.
    pub(crate) fn uses_ecn(&self) -> bool {
        let has_cnp = self.options.transports.contains(&Transport::Cnp);
        self.limits.services.congestion && self.settings.congestion.ecn && has_cnp
    }

    /// Lets CNPs pass the checks, if an engine on this port obeys them.
    pub(crate) fn expect_cnps(&mut self) {
        self.settings.accept_cnp |= self.uses_ecn();
    }

    pub(crate) fn qp(&self, number: QpNumber) -> Option<&Qp> {
        self.qps.get(&number).map(|&i| &self.settings.qps[i])
    }

    fn is_qp0(&self, number: QpNumber) -> bool {
        number == QpNumber::SUBNET_MANAGEMENT && self.settings.link != Link::Roce
    }

    pub(crate) fn path_mtu(&self, qp: Option<&Qp>) -> Mtu {
        let port = self.settings.mtu;
        qp.and_then(|qp| qp.mtu).map_or(port, |own| own.min(port))
    }
}
