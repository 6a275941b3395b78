//! The sequencer's program. A routine may change the accumulator, and leaves the chosen QP alone
//! unless it says otherwise.

mod active;
mod agents;
mod datagrams;
mod dcqcn;
mod ending;
mod events;
mod headers;
pub mod layout;
mod messages;
mod neighbours;
mod passive;
mod path;
mod performance;
mod port_info;
mod qp;
mod tables;
mod timers;

use self::layout::{MEMORY, record, state};
use super::assembler::{Assembler, IT, RETURN, mask};
use super::isa::Test::{Equals, HasAny, HasNone};
use super::isa::{Code, Flag, Input, Output, Pulse, Watch};
use super::registers::Features;
use crate::blocks::registers::RegisterMap;
use crate::config::Config;
use crate::rtl::Expr;

/// The address and the word of each instruction.
pub fn assemble(config: &Config, map: &RegisterMap, has: Features) -> Vec<(Expr, Expr)> {
    let a = &mut Assembler::new(config, map, has);
    dispatch(a);
    let parts = [
        (has.engine, events::routines as fn(&mut Assembler)),
        (true, headers::routines),
        (has.engine, qp::routines),
        (has.cm || has.agents, datagrams::routines),
        (has.neighbours || has.cm, timers::routines),
        (has.neighbours || has.cm, hints),
        (has.neighbours, neighbours::routines),
        (has.cm, messages::routines),
        (has.cm, passive::routines),
        (has.cm, active::routines),
        (has.cm, ending::routines),
        (path::is_asked_for(a), path::routines),
        (has.dcqcn, dcqcn::routines),
        (has.agents, agents::routines),
        (has.agents, port_info::routines),
        (has.agents, tables::routines),
        (has.agents, performance::routines),
    ];
    parts
        .iter()
        .filter(|part| part.0)
        .for_each(|part| part.1(a));
    a.rows()
}

/// Each kind of work gets one turn in a round, so that no flood starves another.
fn dispatch(a: &mut Assembler) {
    let has = a.has;
    a.routine("reset").set(MEMORY, 0);
    a.only(has.agents, |a| a.call("reset_agents"));
    a.only(has.engine, |a| {
        a.for_each_qp("cleared", |a| a.set(record::START, 0))
    });

    let has_states = has.neighbours || has.cm;
    let prompt = [
        (has.dcqcn, Flag::Notified, "cut_rate"),
        (has.dcqcn, Flag::Marked, "send_cnp"),
        (has.dcqcn, Flag::Tick, "recover"),
        (has.neighbours, Flag::Frame, "take_frame"),
        (has.agents, Flag::Tick, "shorten_lease"),
        (has.agents, Flag::Agent, "reach_agents"),
    ];
    // Each of these may end in an event.
    let eventful = [
        (has.engine, Flag::Error, "announce_error"),
        (has_states, Flag::Alarm, "sweep"),
        (has_states, Flag::Hint, "take_hint"),
        (has.cm, Flag::Mad, "take_mad"),
        (has.cm, Flag::Command, "take_command"),
    ];
    let flags =
        |rows: &[(bool, Flag, &str)]| mask(rows.iter().filter(|row| row.0).map(|row| row.1));
    let (prompt_flags, eventful_flags) = (flags(&prompt), flags(&eventful));
    a.routine("event_waits")
        .wait(prompt_flags | Flag::MayAnnounce.mask());
    a.jump("round");
    a.routine("idle").wait(prompt_flags | eventful_flags);
    a.label("round");
    for (_, flag, routine) in prompt.into_iter().filter(|row| row.0) {
        a.load(Input::Flags)
            .when(HasAny, flag.mask(), |a| a.call(routine));
    }
    a.load(Input::Flags)
        .jump_if(HasNone, eventful_flags, "idle");
    for (_, flag, routine) in eventful.into_iter().filter(|row| row.0) {
        a.load(Input::Flags)
            .jump_if(HasNone, Flag::MayAnnounce.mask(), "event_waits");
        a.when(HasAny, flag.mask(), |a| a.call(routine));
    }
    a.jump("idle");
    if has_states || has.agents {
        a.routine("lock")
            .pulse([Pulse::Lock])
            .wait(Flag::Locked.mask());
    }
    a.routine(RETURN).finish();
}

/// A hint may be stale, so each cause is held against the QP's state.
fn hints(a: &mut Assembler) {
    let (has, cause) = (a.has, |watch: Watch| watch.mask() << 16);
    a.routine("take_hint")
        .call("follow_hint")
        .pulse([Pulse::Hint])
        .finish();
    a.routine("follow_hint")
        .load(Input::Hint)
        .tell(Output::Qp, IT);
    if has.cm {
        a.when(HasAny, cause(Watch::Packet), |a| {
            a.load(record::STATE)
                .jump_if(Equals, state::ACCEPTING, "establish")
                .jump_if(Equals, state::PROBING, "settle")
        });
        a.load(Input::Hint)
            .jump_if(HasAny, cause(Watch::Failure), "note_failure");
    }
    a.only(has.neighbours, |a| {
        a.jump_if(HasAny, cause(Watch::Starved), "seek")
    });
    a.finish();
}
