//! PortInfo.

use super::agents::{PORT_NUMBER, RESPONSE_TIME, Refusal, Request, require};
use super::state::LinkState;
use crate::address::{Gid, Lid, LidKind, Mtu};
use crate::port::{Port, TURNS};

const POLLING: u64 = 2;
const DISABLED: u64 = 3;
const LINK_UP: u64 = 5;
const HAS_SL_MAPPING: u64 = 0x40;
const HAS_SYSTEM_IMAGE_GUID: u64 = 0x800;
const HAS_CM: u64 = 0x1_0000;

/// The code of so many data VLs.
fn code_of(lanes: usize) -> u64 {
    u64::from(lanes.next_power_of_two().ilog2()) + 1
}

impl Port {
    pub(super) fn port_info(&mut self, request: &mut Request) -> Result<(), Refusal> {
        require(request.get("modifier") as u8 <= PORT_NUMBER, Refusal::Value)?;
        let mut outcome = Ok(());
        if request.is_set {
            outcome = match self.vet(request) {
                Some((mtu, state)) => self.set_port_info(request, mtu, state),
                None => Err(Refusal::Value),
            };
        }
        self.tell_port_info(request);
        outcome
    }

    /// The MTU and the state that a Set asks for, if all of it can be done.
    fn vet(&self, request: &Request) -> Option<(Mtu, Option<LinkState>)> {
        let (settings, own) = (self.settings(), &self.managed);
        let is_lid = |field, present: Lid| {
            let lid = Lid(request.get(field) as u16);
            lid == present || lid.kind() == LidKind::Unicast
        };
        let allows = |field, has: u8| {
            let choice = request.get(field);
            choice == 0 || choice & u64::from(has) != 0
        };
        let is_sound = is_lid("lid", settings.lid)
            && is_lid("master_sm_lid", own.sm_lid)
            && Lid(request.get("lid") as u16).path_bits(request.get("lmc") as u8) == 0
            && allows("link_width_enabled", settings.fabric.width)
            && allows("link_speed_enabled", settings.fabric.speed)
            && request.get("operational_vls") <= code_of(self.limits().vls)
            && request.get("link_down_default_state") <= POLLING;
        let mtu = Mtu::from_code(request.get("neighbor_mtu") as u8);
        let mtu = mtu.filter(|&mtu| is_sound && mtu <= own.mtu_cap)?;
        let state = match (
            request.get("port_physical_state"),
            request.get("port_state"),
        ) {
            (0, 0) => None,
            (0, 1) | (POLLING | DISABLED, 0 | 1) => Some(LinkState::Down),
            (0, 3) if own.state <= LinkState::Armed => Some(LinkState::Armed),
            (0, 4) if own.state >= LinkState::Armed => Some(LinkState::Active),
            _ => return None,
        };
        Some((mtu, state))
    }

    fn set_port_info(
        &mut self,
        request: &Request,
        mtu: Mtu,
        state: Option<LinkState>,
    ) -> Result<(), Refusal> {
        let (small, word) = (|it| request.get(it) as u8, |it| request.get(it) as u16);
        let own = &mut self.managed;
        (own.m_key, own.prefix) = (request.get("port_m_key"), request.get("gid_prefix"));
        (own.lease, own.protection) = (word("m_key_lease_period"), small("m_key_protect_bits"));
        (own.sm_lid, own.sm_sl) = (Lid(word("master_sm_lid")), small("master_sm_sl"));
        own.subnet_timeout = small("subnet_timeout");
        own.violations *= u16::from(word("m_key_violations") != 0);
        match state {
            Some(LinkState::Down) => own.retrain(),
            other => own.state = other.unwrap_or(own.state),
        }
        for counter in ["p_key_violations", "q_key_violations"] {
            if word(counter) == 0 {
                self.counters_mut().clear(counter);
            }
        }

        let (prefix, guid) = (self.managed.prefix, self.managed.guid);
        self.set_gid(0, Gid::new(prefix, guid));
        let settings = self.settings_mut();
        for gid in settings.gids.iter_mut().filter(|gid| gid.0 != 0) {
            *gid = Gid::new(prefix, gid.guid());
        }
        (settings.lid, settings.lmc, settings.mtu) = (Lid(word("lid")), small("lmc"), mtu);
        if let Some(doublings) = small("operational_vls").checked_sub(1) {
            settings.vls = 1 << doublings;
        }
        settings.fabric.arbitration.high_limit = small("vl_high_limit");
        if request.get("port_physical_state") == DISABLED {
            self.managed.is_disabled = true;
            self.set_phy(false);
            return Err(Refusal::Silence);
        }
        Ok(())
    }

    fn tell_port_info(&self, request: &mut Request) {
        let (settings, limits, own) = (self.settings(), self.limits(), &self.managed);
        let (width, speed) = (settings.fabric.width.into(), settings.fabric.speed.into());
        let turns = if limits.vls > 1 { TURNS as u64 } else { 0 };
        let has_cm = if limits.services.cm { HAS_CM } else { 0 };
        let count = |name| (name, self.counters().get(name).into());
        let m_key = if request.hides_key { 0 } else { own.m_key };
        request.data().fill(0);
        request.put([
            ("port_m_key", m_key),
            ("gid_prefix", own.prefix),
            ("lid", settings.lid.0.into()),
            ("master_sm_lid", own.sm_lid.0.into()),
            (
                "capability_mask",
                HAS_SL_MAPPING | HAS_SYSTEM_IMAGE_GUID | has_cm,
            ),
            ("m_key_lease_period", own.lease.into()),
            ("local_port_num", PORT_NUMBER.into()),
            ("link_width_enabled", width),
            ("link_width_supported", width),
            ("link_width_active", width),
            ("link_speed_supported", speed),
            ("port_state", own.state as u64),
            ("port_physical_state", LINK_UP),
            ("link_down_default_state", POLLING),
            ("m_key_protect_bits", own.protection.into()),
            ("lmc", settings.lmc.into()),
            ("link_speed_active", speed),
            ("link_speed_enabled", speed),
            ("neighbor_mtu", settings.mtu.code().into()),
            ("master_sm_sl", own.sm_sl.into()),
            ("vl_cap", code_of(limits.vls)),
            (
                "vl_high_limit",
                settings.fabric.arbitration.high_limit.into(),
            ),
            ("vl_arbitration_high_cap", turns),
            ("vl_arbitration_low_cap", turns),
            ("mtu_cap", own.mtu_cap.code().into()),
            ("operational_vls", code_of(settings.vls.into())),
            ("m_key_violations", own.violations.into()),
            count("p_key_violations"),
            count("q_key_violations"),
            ("guid_cap", limits.gids.max(1) as u64),
            ("subnet_timeout", own.subnet_timeout.into()),
            ("resp_time_value", RESPONSE_TIME.into()),
        ]);
    }
}
