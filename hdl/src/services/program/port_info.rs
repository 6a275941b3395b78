//! PortInfo. A Set changes everything that it names, or nothing.

use super::agents::{BAD_VALUE, DATA, METHOD, MODIFIER, PORT, SET};
use super::headers::MULTICAST_LID;
use super::layout::{
    COUNT, HIDES_M_KEY, LEASE, M_KEY, M_KEY_VIOLATIONS, PREFIX, PROTECTION, SM_LID, SM_SL,
    SUBNET_TIMEOUT, TEMPORARY, TOTAL,
};
use super::tables::guid_cap;
use crate::link::{ENTRIES, vl_cap};
use crate::services::assembler::{Assembler, IT, Place, register};
use crate::services::isa::Pulse;
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};

const fn byte(offset: usize) -> Place {
    DATA.at(offset, 1)
}

const LID: Place = DATA.at(16, 2);
const MASTER_LID: Place = DATA.at(18, 2);
/// Each is the low half of its byte, but for the physical state, the MTU and the VLs.
const STATE: Place = byte(32);
const PHYSICAL_STATE: Place = byte(33);
const LMC: Place = byte(34);
const SPEED: Place = byte(35);
const MTU: Place = byte(36);
const VLS: Place = byte(43);
/// The counters of P_Key and of Q_Key violations.
const VIOLATIONS: [(&str, Place); 2] = [
    ("p_key_violations", DATA.at(46, 2)),
    ("q_key_violations", DATA.at(48, 2)),
];

const DOWN: u32 = 1;
const INITIALIZE: u32 = 2;
const ARMED: u32 = 3;
const ACTIVE: u32 = 4;
const POLLING: u32 = 2;
const DISABLED: u32 = 3;
const LINK_UP: u32 = 5;
const HAS_SL_MAPPING: u32 = 1 << 6;
const HAS_SYSTEM_GUID: u32 = 1 << 11;
const HAS_CM: u32 = 1 << 16;
/// 268 ms, which leaves time for the connection manager's longest job.
const RESPONSE_TIME: u32 = 16;
/// In `LINK.CONTROL`.
const DISABLE: u32 = 1 << 1;
const REFUSE: &str = "refuse_port_info";

/// `TOTAL` holds the register `AGENT.PORT`.
const WIDTH: Place = TOTAL.at(3, 1);
const OWN_SPEED: Place = TOTAL.at(2, 1);
const MTU_CAP: Place = TOTAL.at(1, 1);

pub fn routines(a: &mut Assembler) {
    a.routine("port_info")
        .load(MODIFIER.low(1))
        .jump_if(AtLeast, PORT + 1, BAD_VALUE);
    a.set(TOTAL, register("agent", "port"))
        .load(METHOD)
        .jump_if(Differs, SET, "tell_port_info");
    check(a);
    apply(a);
    a.label("tell_port_info")
        .call("fill_port_info")
        .jump("reply");
    a.label(REFUSE).call("fill_port_info").jump(BAD_VALUE);
    fill(a);

    // As a manager may know it: whatever answers is past Down.
    a.routine("load_state")
        .load(register("link", "link_state"))
        .when(Equals, DOWN, |a| a.load(INITIALIZE))
        .finish();
}

fn check(a: &mut Assembler) {
    // A port that has no LID yet may be given what it has.
    let is_unicast = |a: &mut Assembler| {
        a.subtract(1).jump_if(AtLeast, MULTICAST_LID - 1, REFUSE);
    };
    a.set(TEMPORARY, register("general", "lid"));
    for (wanted, own) in [(LID, TEMPORARY.low(2)), (MASTER_LID, SM_LID)] {
        a.load(wanted).when(Differs, own, |a| {
            is_unicast(a);
            a
        });
    }
    a.load(LMC).and(7).store(TEMPORARY);
    a.load(1)
        .left(TEMPORARY)
        .subtract(1)
        .jump_if(HasAny, LID, REFUSE);
    // The PHY is as it is, so the choice must include that.
    a.load(byte(29))
        .when(Differs, 0, |a| a.jump_if(HasNone, WIDTH, REFUSE));
    a.load(SPEED)
        .when(HasAny, 0xf, |a| a.jump_if(HasNone, OWN_SPEED, REFUSE));
    a.load(MTU)
        .right(4)
        .subtract(1)
        .jump_if(AtLeast, MTU_CAP, REFUSE);
    let lanes = vl_cap(a.config) as u32;
    a.load(VLS).right(4).jump_if(AtLeast, lanes + 1, REFUSE);
    a.load(PHYSICAL_STATE)
        .and(0xf)
        .jump_if(AtLeast, POLLING + 1, REFUSE);

    // `COUNT` becomes the state to ask for.
    a.load(STATE).and(0xf).store(COUNT);
    a.load(PHYSICAL_STATE).right(4).when(Differs, 0, |a| {
        a.jump_if(Below, POLLING, REFUSE)
            .jump_if(AtLeast, DISABLED + 1, REFUSE);
        a.load(COUNT)
            .jump_if(AtLeast, DOWN + 1, REFUSE)
            .set(COUNT, DOWN)
    });
    a.load(COUNT).when(AtLeast, DOWN + 1, |a| {
        a.jump_if(Below, ARMED, REFUSE)
            .jump_if(AtLeast, ACTIVE + 1, REFUSE);
        // The port is in that state, or in the one before.
        a.call("load_state").store(TEMPORARY);
        a.load(COUNT)
            .subtract(TEMPORARY)
            .jump_if(AtLeast, 2, REFUSE)
    });
}

fn apply(a: &mut Assembler) {
    let general = |name| register("general", name);
    a.set(M_KEY, DATA.at(0, 8))
        .set(SM_LID, MASTER_LID)
        .set(LEASE, DATA.at(26, 2));
    a.load(LMC).and(0xc0).store(PROTECTION);
    a.load(LMC)
        .and(7)
        .left(16)
        .or(LID)
        .write_to(general("lid"), IT);
    a.load(MTU).and(0xf).store(SM_SL);
    a.load(MTU).right(4).write_to(general("mtu"), IT);
    a.load(VLS)
        .right(4)
        .when(Differs, 0, |a| a.write_to(general("vls"), IT));
    a.write_to(register("link", "high_limit"), byte(38));
    a.load(byte(51)).and(0x1f).store(SUBNET_TIMEOUT);
    a.load(DATA.at(44, 2))
        .when(Equals, 0, |a| a.store(M_KEY_VIOLATIONS));
    for (counter, place) in VIOLATIONS {
        a.load(place)
            .when(Equals, 0, |a| a.write_to(register("count", counter), 0));
    }
    a.set(PREFIX, DATA.at(8, 8)).call("store_prefix");
    a.write_to(register("link", "link_state"), COUNT);
    // No reply can leave a port that is disabled.
    a.load(PHYSICAL_STATE).right(4).when(Equals, DISABLED, |a| {
        let control = register("link", "control");
        a.load(control).or(DISABLE).write_to(control, IT);
        a.pulse([Pulse::AgentDrops]).finish()
    });
}

fn fill(a: &mut Assembler) {
    let (config, general) = (a.config, |name| register("general", name));
    a.routine("fill_port_info")
        .set(DATA, 0)
        .load(HIDES_M_KEY)
        .when(Equals, 0, |a| a.set(DATA.at(0, 8), M_KEY));
    a.call("load_prefix").set(DATA.at(8, 8), PREFIX);
    a.set(TEMPORARY, general("lid"))
        .set(LID, TEMPORARY.low(2))
        .set(MASTER_LID, SM_LID);
    a.load(PROTECTION).or(TEMPORARY.at(1, 1)).store(LMC);
    let capabilities = HAS_SL_MAPPING | HAS_SYSTEM_GUID | if a.has.cm { HAS_CM } else { 0 };
    a.set(DATA.at(20, 4), capabilities)
        .set(DATA.at(26, 2), LEASE)
        .set(byte(28), PORT);
    // Enabled, supported and active.
    a.set(byte(29), WIDTH)
        .set(byte(30), WIDTH)
        .set(byte(31), WIDTH);
    a.call("load_state").store(TEMPORARY);
    a.load(OWN_SPEED).left(4).or(TEMPORARY).store(STATE);
    a.load(OWN_SPEED).left(4).or(OWN_SPEED).store(SPEED);
    a.set(PHYSICAL_STATE, LINK_UP << 4 | POLLING);
    a.load(general("mtu")).left(4).or(SM_SL).store(MTU);
    let lanes = vl_cap(config) as u32;
    a.set(byte(37), lanes << 4)
        .set(byte(38), register("link", "high_limit"));
    a.only(config.vls > 1, |a| {
        a.set(DATA.at(39, 2), ENTRIES as u32 * 0x101)
    });
    a.set(byte(41), MTU_CAP);
    a.load(general("vls")).at_most(lanes).left(4).store(VLS);
    a.set(DATA.at(44, 2), M_KEY_VIOLATIONS);
    for (counter, place) in VIOLATIONS {
        a.set(place, register("count", counter));
    }
    a.set(byte(50), guid_cap(config) as u32)
        .set(byte(51), SUBNET_TIMEOUT)
        .set(byte(52), RESPONSE_TIME)
        .finish();
}
