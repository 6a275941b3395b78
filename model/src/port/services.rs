//! What a port file says to the engine's services.

use super::section::{FileError, Item, Section};
use super::{Limits, Qp, Settings};
use crate::address::{Gid, QpNumber, ServiceId};
use crate::{Link, Transport};

const LISTEN_KEYS: &[&str] = &["port", "service_id", "qps", "private_data"];
const CONGESTION_KEYS: &[&str] = &[
    "ecn",
    "pause",
    "obey_pause",
    "priority",
    "line_mbps",
    "bus_mbps",
    "cnp_period",
    "cut_period",
    "rate_period",
    "rate_bytes",
    "gain",
    "rounds",
    "step_mbps",
    "hyper_step_mbps",
    "least_mbps",
    "cnp_dscp",
];

const MAX_LISTENERS: usize = 8;
/// The room for it in a REP.
const MAX_PRIVATE_DATA: usize = 196;
/// A longer wait would pass half of the clock's range.
const MAX_TIMEOUT: u64 = 28;
const MAX_MBPS: u64 = 2_000_000;

/// The services that an engine has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Services {
    /// ARP, neighbour discovery and ping. RoCE only.
    pub neighbours: bool,
    /// The connection manager.
    pub cm: bool,
    /// ECN, DCQCN and pause frames. RoCE only.
    pub congestion: bool,
    /// The link layer. InfiniBand only.
    pub link: bool,
    /// The subnet management agent and the performance agent, which need that.
    pub agents: bool,
}

/// How often a question is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Patience {
    /// The wait for an answer is 4.096 µs × 2^timeout.
    pub timeout: u8,
    /// It is asked so many more times.
    pub retries: u8,
}

impl Patience {
    pub(super) const ARP: Self = Self {
        timeout: 17,
        retries: 5,
    };
    pub(super) const CM: Self = Self {
        timeout: 18,
        retries: 7,
    };

    fn read(&mut self, port: &Section, name: &str) -> Result<(), FileError> {
        port.read(&format!("{name}_timeout"), &mut self.timeout, |item| {
            item.number(MAX_TIMEOUT)
        })?;
        port.read(&format!("{name}_retries"), &mut self.retries, |item| {
            item.number(15)
        })
    }
}

/// The router for peers on other subnets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gateway {
    /// Its IP address.
    pub address: Gid,
    /// The leading bits of a GID that the subnet shares: 120 for an IPv4 /24.
    pub prefix: u8,
}

/// An rdma_cm port at which QPs wait for a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listener {
    /// The port's number.
    pub port: u16,
    /// On InfiniBand, a whole service ID that ends in that number, for callers other than rdma_cm.
    pub service_id: Option<ServiceId>,
    /// The QPs that it hands out.
    pub qps: Vec<QpNumber>,
    /// For the REP.
    pub private_data: Vec<u8>,
}

impl Listener {
    /// One with no private data.
    pub fn new(port: u16, qps: Vec<QpNumber>) -> Self {
        Self {
            port,
            service_id: None,
            qps,
            private_data: Vec::new(),
        }
    }
}

/// What an engine sends when its buffer fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pause {
    /// Nothing.
    Off,
    /// Pause frames for the whole link.
    Link,
    /// Priority flow control.
    Pfc,
}

/// The keys of `[congestion]`. Periods are in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Congestion {
    /// Send with ECN capability, answer marks, and obey CNPs.
    pub ecn: bool,
    /// What is sent when the receive buffer fills.
    pub pause: Pause,
    /// Stop for pause frames.
    pub obey_pause: bool,
    /// The PFC priority of all traffic.
    pub priority: u8,
    /// The link's rate.
    pub line_mbps: u32,
    /// The bus's width times its clock.
    pub bus_mbps: u32,
    /// The least time between a QP's CNPs.
    pub cnp_period: u16,
    /// The least time between its cuts.
    pub cut_period: u16,
    /// The step of recovery.
    pub rate_period: u16,
    /// Bytes sent that count as a step too.
    pub rate_bytes: u32,
    /// DCQCN's g is 2 to the minus this power.
    pub gain: u8,
    /// Its F: the steps of fast recovery.
    pub rounds: u8,
    /// The additive increase.
    pub step_mbps: u32,
    /// The hyper increase.
    pub hyper_step_mbps: u32,
    /// The lowest rate.
    pub least_mbps: u32,
    /// The DSCP of a CNP.
    pub cnp_dscp: u8,
}

impl Congestion {
    /// The defaults for a link of this rate, on a bus that is no faster.
    pub fn for_line(line_mbps: u32) -> Self {
        Self {
            ecn: true,
            pause: Pause::Pfc,
            obey_pause: true,
            priority: 0,
            line_mbps,
            bus_mbps: line_mbps,
            cnp_period: 50,
            cut_period: 40,
            rate_period: 55,
            rate_bytes: 10_000_000,
            gain: 8,
            rounds: 5,
            step_mbps: line_mbps.div_ceil(1000),
            hyper_step_mbps: line_mbps.div_ceil(200),
            least_mbps: line_mbps.div_ceil(1000),
            cnp_dscp: 48,
        }
    }

    pub(super) fn read(item: &Item) -> Result<Self, FileError> {
        let section = item.section(CONGESTION_KEYS)?;
        let between = |item: &Item, least: u64, most: u64| {
            let value = item.number::<u64>(most).ok().filter(|&it| it >= least);
            value.ok_or_else(|| item.error(format!("expected a number from {least} to {most}")))
        };
        let mut own = Self::default();
        section.read("line_mbps", &mut own, |item| {
            Ok(Self::for_line(between(item, 1, MAX_MBPS)? as u32))
        })?;
        let line = own.line_mbps.into();
        for (key, rate, least, most) in [
            ("bus_mbps", &mut own.bus_mbps, line, MAX_MBPS),
            ("step_mbps", &mut own.step_mbps, 1, line),
            ("hyper_step_mbps", &mut own.hyper_step_mbps, 1, line),
            ("least_mbps", &mut own.least_mbps, 1, line),
            ("rate_bytes", &mut own.rate_bytes, 64, 1 << 29),
        ] {
            section.read(key, rate, |item| Ok(between(item, least, most)? as u32))?;
        }
        for (key, period) in [
            ("cnp_period", &mut own.cnp_period),
            ("cut_period", &mut own.cut_period),
            ("rate_period", &mut own.rate_period),
        ] {
            section.read(key, period, |item| Ok(between(item, 1, 0xFFFF)? as u16))?;
        }
        for (key, value, most) in [
            ("priority", &mut own.priority, 7),
            ("gain", &mut own.gain, 15),
            ("rounds", &mut own.rounds, 127),
            ("cnp_dscp", &mut own.cnp_dscp, 63),
        ] {
            section.read(key, value, |item| item.number(most))?;
        }
        section.read("ecn", &mut own.ecn, Item::flag)?;
        section.read("obey_pause", &mut own.obey_pause, Item::flag)?;
        section.read("pause", &mut own.pause, |item| {
            match item.string().map(str::to_ascii_lowercase).as_deref() {
                Some("pfc") => Ok(Pause::Pfc),
                Some("link") => Ok(Pause::Link),
                Some("off") => Ok(Pause::Off),
                _ => Err(item.error(r#"expected "pfc", "link" or "off""#)),
            }
        })?;
        Ok(own)
    }
}

impl Default for Congestion {
    fn default() -> Self {
        Self::for_line(40_000)
    }
}

impl Gateway {
    /// A router at `address`, for GIDs that differ from the port's in their first `prefix` bits.
    pub fn new(address: Gid, prefix: u8) -> Self {
        Self { address, prefix }
    }

    fn read(item: &Item) -> Result<Self, FileError> {
        let text = item.text()?;
        let parts = text.split_once('/').and_then(|(address, length)| {
            let (address, length): (Gid, u8) =
                (address.trim().parse().ok()?, length.trim().parse().ok()?);
            let prefix = length.checked_add(if address.is_ipv4() { 96 } else { 0 })?;
            (prefix <= 128 && address.0 != 0).then_some(Self::new(address, prefix))
        });
        parts.ok_or_else(|| {
            item.error(format!(
                "{text:?} is not a router and its subnet's prefix length, such as \"192.0.2.254/24\""
            ))
        })
    }
}

impl Qp {
    /// Whether an engine with these limits leaves it to the connection manager, and so at first lets
    /// it neither send nor receive.
    pub fn awaits_connection(&self, limits: &Limits) -> bool {
        limits.services.cm && self.transport == Transport::Rc && self.peer.qp.0 == 0
    }
}

impl Settings {
    pub(super) fn read_services(&mut self, port: &Section) -> Result<(), FileError> {
        self.cm.read(port, "cm")?;
        self.arp.read(port, "arp")?;
        for item in port.list("gateways") {
            let gateway = Gateway::read(&item)?;
            let is_kin = |other: Gid| other.is_ipv4() == gateway.address.is_ipv4();
            item.require(
                self.gids.iter().copied().any(is_kin),
                "port.gids has no address of the same family",
            )?;
            item.require(
                !self.gateways.iter().any(|other| is_kin(other.address)),
                "there is one gateway for each IP version",
            )?;
            self.gateways.push(gateway);
        }
        Ok(())
    }

    /// A number that has no `[[qp]]` gets an RC QP with the defaults.
    fn listening_qp(&mut self, item: &Item, limits: &Limits) -> Result<QpNumber, FileError> {
        let number: QpNumber = item.value()?;
        item.require(number.role().is_none(), format!("{number} is reserved"))?;
        let mut qps = self.qps.iter();
        let Some(qp) = qps.find(|qp| limits.qp_index(qp.number) == limits.qp_index(number)) else {
            let mut qp = Qp::new(number, Transport::Rc);
            qp.p_key = self.p_keys.first().copied().unwrap_or_default();
            self.qps.push(qp);
            return Ok(number);
        };
        let (other, entries) = (qp.number, limits.qps);
        item.require(
            other == number,
            format!("{number} and {other} choose the same one of {entries} entries; renumber one, or raise --qps"),
        )?;
        item.require(
            matches!(qp.transport, Transport::Rc | Transport::Ud),
            format!("{number} is no RC or UD QP"),
        )?;
        item.require(
            qp.peer.qp.0 == 0,
            format!("{number} has a peer_qp, so it is joined by hand and is never free"),
        )?;
        Ok(number)
    }

    pub(super) fn read_listeners(
        &mut self,
        items: &[Item],
        limits: &Limits,
    ) -> Result<(), FileError> {
        for item in items {
            item.require(
                self.listeners.len() < MAX_LISTENERS,
                format!("an engine has room for {MAX_LISTENERS}"),
            )?;
            let section = item.section(LISTEN_KEYS)?;
            let mut listener = Listener::new(0, Vec::new());
            let item = match section.find("service_id") {
                Some(item) => {
                    item.require(self.link == Link::Ib, "only an InfiniBand port has this")?;
                    section.forbid(&["port"], "service_id gives this already")?;
                    let id = ServiceId(item.number(u64::MAX)?);
                    (listener.port, listener.service_id) = (id.0 as u16, Some(id));
                    item
                }
                None => {
                    listener.port = section.get("port")?.number(0xFFFF)?;
                    section.get("port")?
                }
            };
            let name = |it: &Listener| (it.port, it.service_id);
            let is_new = self.listeners.iter().all(|it| name(it) != name(&listener));
            let id = listener.service_id.map(|id| format!("{:#x}", id.0));
            let id = id.unwrap_or(listener.port.to_string());
            item.require(is_new, format!("{id} is given twice"))?;
            for item in section.get("qps")?.list() {
                listener.qps.push(self.listening_qp(&item, limits)?);
            }
            section.read("private_data", &mut listener.private_data, |item| {
                let data = item.string().and_then(|text| hex::decode(text).ok());
                let data =
                    data.ok_or_else(|| item.error("expected pairs of hex digits, in quotes"))?;
                let reason = format!("a REP has room for {MAX_PRIVATE_DATA} bytes");
                item.require(data.len() <= MAX_PRIVATE_DATA, reason)?;
                Ok(data)
            })?;
            self.listeners.push(listener);
        }
        Ok(())
    }
}
