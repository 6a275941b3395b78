//! Each QP has one timer. The alarm stands at the earliest, and a sweep over the records finds whose it was.

use super::layout::{
    ALARM, HAS_HEARD, IS_ARMED, IS_PARKED, IS_SEEKING, TEMPORARY, TOP_BIT, record, state,
};
use super::messages::reason;
use super::path;
use crate::services::assembler::{Assembler, IT, RETURN, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny, HasNone};
use crate::services::isa::{Code, Flag, Input, Output, Pulse};

/// The longest timeout, and its microseconds.
const LONGEST: (u32, u32) = (28, 1_099_511_628);

pub fn routines(a: &mut Assembler) {
    let has = a.has;
    // From the timeout in the accumulator to its microseconds.
    a.routine("period").at_most(LONGEST.0).store(TEMPORARY);
    a.load(LONGEST.0).subtract(TEMPORARY).store(TEMPORARY);
    a.load(LONGEST.1).right(TEMPORARY).add(1).finish();

    a.routine("start_timer")
        .load(record::TIMEOUT)
        .call("period");
    // For the microseconds in the accumulator.
    a.routine("start_timer_for")
        .add(Input::Time)
        .store(record::DEADLINE);
    a.routine("arm").load(IS_ARMED).when(Differs, 0, |a| {
        a.load(record::DEADLINE)
            .subtract(ALARM)
            .jump_if(HasNone, TOP_BIT, RETURN)
    });
    a.set(IS_ARMED, 1)
        .set(ALARM, record::DEADLINE)
        .tell(Output::Alarm, ALARM)
        .finish();

    // Changes the chosen QP.
    a.routine("sweep")
        .pulse([Pulse::Hush])
        .set(IS_ARMED, 0)
        .set(IS_SEEKING, 0);
    a.for_each_qp("swept", |a| {
        a.load(record::STATE)
            .jump_if(Below, state::DRAINING, "swept");
        a.jump_if(Equals, state::ESTABLISHED, "swept");
        // The rest must wait for the reader of events.
        a.load(Input::Flags)
            .when(HasNone, Flag::MayAnnounce.mask(), |a| {
                a.set(IS_SEEKING, 1).pulse([Pulse::Ring]).finish()
            });
        a.call("attend")
    });
    a.set(HAS_HEARD, 0);
    a.only(has.cm, |a| {
        a.load(IS_PARKED).jump_if(Differs, 0, "take_req")
    });
    a.finish();

    a.routine("attend").load(record::STATE);
    a.only(has.cm, |a| a.jump_if(Equals, state::DRAINING, "release"));
    a.only(has.neighbours, |a| {
        a.jump_if(Below, state::ASKING, "attend_seeker")
    });
    a.routine("check_timer")
        .load(Input::Time)
        .subtract(record::DEADLINE);
    a.jump_if(HasAny, TOP_BIT, "arm");
    a.load(record::TRIES)
        .jump_if(Equals, 0, "give_up")
        .subtract(1)
        .store(record::TRIES);
    a.load(record::STATE)
        .when(AtLeast, state::ASKING, |a| a.pulse([Pulse::CmResends]));

    // Sends what the QP's state calls for, and starts its timer.
    a.routine("transmit")
        .call("start_timer")
        .load(record::STATE);
    a.only(has.neighbours, |a| {
        a.jump_if(Below, state::ASKING, "ask_neighbour")
    });
    a.only(path::is_asked_for(a), |a| {
        a.jump_if(Equals, state::FINDING, "ask_path")
    });
    a.only(has.cm, |a| {
        a.jump_if(Equals, state::ASKING, "send_sidr_req");
        a.jump_if(Equals, state::CALLING, "send_req");
        a.jump_if(Equals, state::LEAVING, "send_dreq")
            .jump("send_rep")
    });

    a.routine("give_up").load(record::STATE);
    a.only(has.neighbours, |a| {
        a.jump_if(Equals, state::SEEKING, "stop_seeking")
    });
    a.only(has.cm, |a| {
        a.jump_if(Equals, state::FINDING, "reject_unreachable");
        a.jump_if(AtLeast, state::ACCEPTING, "end_connection");
        a.load(reason::TIMEOUT).jump("reject_call")
    });

    // The accumulator is the new state, and the timer is to run as the register in the routine's name says.
    for (exists, routine, name) in [
        (has.neighbours, "transmit_as_arp", "arp"),
        (has.cm, "transmit_as_cm", "cm"),
    ] {
        a.only(exists, |a| {
            a.routine(routine).set(record::STATE, IT);
            a.set(record::PATIENCE, register("services", name))
                .jump("transmit")
        });
    }
}
