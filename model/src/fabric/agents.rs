//! How the agents take a request and answer it, and the M_Key.

use super::state::LinkState;
use crate::address::{Guid, Lid, Mtu, PKey, QKey, QpNumber};
use crate::header::{Bth, Deth};
use crate::mad::{Draft, Mad};
use crate::port::{Limits, Peer, Port, Qp, Settings};
use crate::{Opcode, Packet, Transport};

const GET: u8 = 0x01;
const SET: u8 = 0x02;
const TRAP: u8 = 0x05;
const TRAP_REPRESS: u8 = 0x07;
const GET_RESP: u8 = 0x81;
pub(super) const PORT_NUMBER: u8 = 1;
pub(super) const RESPONSE_TIME: u8 = 16;
/// Where an attribute lies.
pub(super) const DATA: std::ops::Range<usize> = 64..128;
const RETURN_PATH: usize = 192;
const PING_CLASS: u8 = 0x32;
const PING_OUI: u64 = 0x1405;
const PING_DATA: usize = 40;
const LINK_LOCAL: u64 = 0xFE80 << 48;
const SECOND: u64 = 1_000_000;

/// Why a request gets no plain answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    Silence,
    Version = 0x04,
    Method = 0x08,
    Attribute = 0x0C,
    Value = 0x1C,
}

pub(super) fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// A request, which becomes its reply.
pub(super) struct Request {
    pub mad: Draft,
    pub is_set: bool,
    /// It has the wrong M_Key, and must not learn the right one.
    pub hides_key: bool,
}

impl Request {
    pub fn get(&self, field: &str) -> u64 {
        self.mad.view().number(field).unwrap_or(0)
    }

    pub fn data(&mut self) -> &mut [u8] {
        &mut self.mad.0[DATA]
    }

    pub fn put<const N: usize>(&mut self, fields: [(&str, u64); N]) {
        let mad = std::mem::replace(&mut self.mad, Draft(Vec::new()));
        self.mad = fields
            .into_iter()
            .fold(mad, |mad, (name, value)| mad.with(name, value));
    }
}

/// What a port knows beyond its settings.
#[derive(Clone, Debug)]
pub struct Managed {
    pub(super) state: LinkState,
    /// It was given a LID, and so waits for no manager.
    is_unmanaged: bool,
    pub(super) is_disabled: bool,
    /// Nobody else would answer a Get or a Set of another class, as in an engine.
    pub(crate) answers_all: bool,
    pub(crate) enforces_partitions: bool,
    pub(crate) guid: Guid,
    pub(super) mtu_cap: Mtu,
    pub(super) prefix: u64,
    pub(crate) sm_lid: Lid,
    pub(crate) sm_sl: u8,
    pub(super) subnet_timeout: u8,
    pub(super) m_key: u64,
    pub(super) protection: u8,
    pub(super) lease: u16,
    pub(super) violations: u16,
    lease_end: Option<u64>,
    now: u64,
}

impl Managed {
    pub fn new(settings: &Settings, limits: &Limits) -> Self {
        let mut own = Self {
            state: LinkState::Down,
            is_unmanaged: settings.lid.0 != 0 || !limits.services.link,
            is_disabled: false,
            answers_all: false,
            enforces_partitions: false,
            guid: settings.guid(),
            mtu_cap: settings.mtu,
            prefix: settings.gids.first().map_or(LINK_LOCAL, |gid| gid.prefix()),
            sm_lid: Lid(0),
            sm_sl: 0,
            subnet_timeout: 0,
            m_key: 0,
            protection: 0,
            lease: 0,
            violations: 0,
            lease_end: None,
            now: 0,
        };
        own.retrain();
        own
    }

    pub(super) fn retrain(&mut self) {
        self.state = [LinkState::Initialize, LinkState::Active][usize::from(self.is_unmanaged)];
    }

    /// `now` is in microseconds, and does not wrap.
    pub fn set_time(&mut self, now: u64) {
        self.now = now;
        if self.lease_end.take_if(|end| *end <= now).is_some() {
            self.protection = 0;
        }
    }

    fn check_key(&mut self, request: &mut Request) -> Result<(), Refusal> {
        if self.m_key == 0 || self.m_key == request.get("m_key") {
            self.lease_end = None;
        } else if !request.is_set && self.protection < 2 {
            request.hides_key = self.protection == 1;
        } else {
            self.violations = self.violations.saturating_add(1);
            let end = (self.lease > 0).then(|| self.now + u64::from(self.lease) * SECOND);
            self.lease_end = self.lease_end.or(end);
            return Err(Refusal::Silence);
        }
        Ok(())
    }
}

/// An adapter forwards nothing, so a directed route must end at it.
fn ends_here(mad: &[u8]) -> bool {
    let (is_returning, pointer, count) = (mad[4] >> 7 == 1, mad[6], mad[7]);
    let dr_dlid = Lid(u16::from_be_bytes([mad[34], mad[35]]));
    !is_returning && pointer == count && count < 64 && dr_dlid == Lid::PERMISSIVE
}

impl Port {
    /// Whether a packet that has passed the checks is for the agents.
    pub(crate) fn is_for_agents(&self, packet: &Packet) -> bool {
        let is_theirs = |bth: Bth| match QpNumber(bth.dest_qp) {
            QpNumber::SUBNET_MANAGEMENT => true,
            QpNumber::GENERAL_SERVICES => match packet.payload[..] {
                [_, Mad::PERFORMANCE, ..] => true,
                [_, _, _, GET | SET, ..] => self.managed.answers_all,
                _ => false,
            },
            _ => false,
        };
        self.limits().services.agents && packet.bth.is_some_and(is_theirs)
    }

    /// The agents' reply to a packet from `sender` that has passed the checks, if it is theirs and gets one.
    pub fn answer(&mut self, packet: &Packet, sender: Peer) -> Option<Packet> {
        let bth = packet.bth.filter(|_| self.is_for_agents(packet))?;
        let (qp, mad) = (QpNumber(bth.dest_qp), packet.payload.first_chunk::<256>()?);
        let is_smp = qp == QpNumber::SUBNET_MANAGEMENT;
        let mut request = Request {
            mad: Draft(mad.into()),
            is_set: mad[3] == SET,
            hides_key: false,
        };
        let status = match self.carry_out(&mut request, is_smp) {
            Ok(()) => 0,
            Err(Refusal::Silence) => {
                self.count_one("agent_drops");
                return None;
            }
            Err(refusal) => refusal as u8,
        };
        self.count_one("agent_answers");
        let (mut reply, is_directed) = (request.mad.0, is_smp && mad[1] == Mad::DIRECTED);
        reply[3..6].copy_from_slice(&[GET_RESP, u8::from(is_directed) << 7, status]);
        if !is_smp {
            reply[DATA.end..].fill(0);
        } else if is_directed && mad[6] > 0 {
            reply[RETURN_PATH + usize::from(mad[6])] = PORT_NUMBER;
        }
        let mut own = self.settings().p_keys.iter().copied();
        let (p_key, peer) = match is_smp {
            true => (PKey::DEFAULT, Peer { qp, ..sender }),
            false => (own.find(|own| own.matches(PKey(bth.p_key)))?, sender),
        };
        let packet = self.datagram(qp, p_key, &peer, reply)?;
        self.finish_unmarked(packet).filter(|it| self.lets_out(it))
    }

    /// A management datagram from QP0 or QP1.
    pub(crate) fn datagram(
        &self,
        qp: QpNumber,
        p_key: PKey,
        to: &Peer,
        mad: Vec<u8>,
    ) -> Option<Packet> {
        let mut source = Qp::new(qp, Transport::Ud);
        source.p_key = p_key;
        let mut packet = self.envelope(&source, to)?;
        packet.bth = Some(Bth {
            opcode: Opcode::UD_SEND_ONLY,
            mig_req: true,
            p_key: p_key.0,
            dest_qp: to.qp.0,
            ..Bth::default()
        });
        packet.deth = Some(Deth {
            q_key: QKey::GENERAL_SERVICES.0 * qp.0,
            src_qp: qp.0,
        });
        packet.payload = mad;
        Some(packet)
    }

    fn carry_out(&mut self, request: &mut Request, is_smp: bool) -> Result<(), Refusal> {
        let mad = &request.mad.0;
        let (versions, class, method) = ([mad[0], mad[2]], mad[1], mad[3]);
        let is_request = method < 0x80 && ![TRAP, TRAP_REPRESS].contains(&method);
        let has_arrived =
            !is_smp || class == Mad::SUBNET || class == Mad::DIRECTED && ends_here(mad);
        require(is_request && has_arrived, Refusal::Silence)?;
        require(versions[0] == 1, Refusal::Version)?;
        if !is_smp && class != Mad::PERFORMANCE {
            let is_ping = (class, versions[1], method) == (PING_CLASS, 1, GET);
            require(
                is_ping && request.get("oui") == PING_OUI,
                Refusal::Attribute,
            )?;
            self.describe(&mut request.mad.0[PING_DATA..DATA.end]);
            return Ok(());
        }
        require(versions[1] == 1, Refusal::Version)?;
        require([GET, SET].contains(&method), Refusal::Method)?;
        if !is_smp {
            return self.performance(request);
        }
        self.managed.check_key(request)?;
        match request.mad.view().name().unwrap_or_default() {
            name @ ("NodeDescription" | "NodeInfo") => self.node(request, name),
            "PortInfo" => self.port_info(request),
            "GUIDInfo" => self.guid_info(request),
            "P_KeyTable" => self.p_key_table(request),
            "SLtoVLMappingTable" => {
                self.sl_to_vl_table(request);
                Ok(())
            }
            "VLArbitrationTable" => self.arbitration_table(request),
            _ => Err(Refusal::Attribute),
        }
    }

    fn describe(&self, room: &mut [u8]) {
        let text = self.settings().fabric.description.as_deref();
        let mut bytes = text.unwrap_or("ibforge").bytes().take(DATA.len());
        room.fill_with(|| bytes.next().unwrap_or(0));
    }

    fn node(&self, request: &mut Request, name: &str) -> Result<(), Refusal> {
        require(!request.is_set, Refusal::Attribute)?;
        require(request.get("modifier") == 0, Refusal::Value)?;
        request.data().fill(0);
        if name == "NodeDescription" {
            self.describe(request.data());
            return Ok(());
        }
        let guid = self.managed.guid.0;
        request.put([
            ("node_base_version", 1),
            ("node_class_version", 1),
            ("node_type", 1),
            ("num_ports", 1),
            ("system_image_guid", guid),
            ("node_guid", guid),
            ("port_guid", guid),
            ("partition_cap", self.limits().p_keys as u64),
            ("local_port_num", PORT_NUMBER.into()),
        ]);
        Ok(())
    }
}
