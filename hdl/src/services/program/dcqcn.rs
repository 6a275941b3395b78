//! DCQCN: a CNP for a marked packet, a cut for a CNP, and the recovery of the QPs in a list.

use super::headers::send;
use super::layout::{
    BTH, COUNT, FIRST_LIMITED, LENGTH, NEXT, RATE, TEMPORARY, TOTAL, entry, record,
};
use crate::services::assembler::{Assembler, IT, Place, RETURN, qp, register};
use crate::services::isa::Test::{AtLeast, Below, Differs, Equals, HasAny};
use crate::services::isa::{Input, Output, Pulse};
use crate::services::registers::BLOCK_BITS;

/// α is a fraction of this.
const ONE: u32 = 0xffff;
/// So many of its top bits count in a cut.
const ALPHA_BITS: u32 = 12;
const BLOCKS: u32 = (1 << BLOCK_BITS) - 1;
/// The register `RECOVERY`, once it has been loaded.
const RECOVERY: Place = TOTAL;
const ROUNDS: Place = RECOVERY.at(0, 1);
const GAIN: Place = RECOVERY.at(1, 1);
/// The opcode and the flags of a CNP, and the BECN before its destination.
const CNP: (u32, u32) = (0x8100, 0x40);

pub fn routines(a: &mut Assembler) {
    notification(a);
    cut(a);
    recovery(a);
}

fn notification(a: &mut Assembler) {
    a.routine("send_cnp")
        .tell(Output::Qp, Input::Marked)
        .pulse([Pulse::Marked])
        .call("load_path");
    a.load(entry::MAC.at(0, 2))
        .or(entry::MAC.low(4))
        .jump_if(Equals, 0, RETURN);
    a.set(COUNT, register("congestion", "control"));
    a.load(entry::FLOW.at(0, 2)).and(0xf).store(TEMPORARY);
    a.load(COUNT.at(1, 1))
        .left(6)
        .or(TEMPORARY)
        .store(entry::FLOW.at(0, 2));
    a.load(entry::VLAN.at(0, 1)).and(0xf).store(TEMPORARY);
    a.load(COUNT.at(1, 1))
        .left(2)
        .and(0xe0)
        .or(TEMPORARY)
        .store(entry::VLAN.at(0, 1));
    a.set(BTH.at(0, 2), CNP.0).set(BTH.at(2, 2), entry::P_KEY);
    a.set(BTH.at(4, 1), CNP.1).set(BTH.low(3), entry::QP.low(3));
    a.set(LENGTH, 12 + 16 + 4).call("begin_packet");
    send(a, 16, 0).pulse([Pulse::CnpsSent]).jump("end_packet");
}

fn cut(a: &mut Assembler) {
    let rates = register("congestion", "rates");
    a.routine("cut_rate")
        .tell(Output::Qp, Input::Notified)
        .pulse([Pulse::Notified]);
    // Of the transports, only RC and UC lack both these bits.
    a.load(qp("control")).jump_if(HasAny, 6 << 24, RETURN);
    a.set(RATE, qp("rate"))
        .load(record::IS_LIMITED)
        .when(Equals, 0, |a| {
            a.set(record::IS_LIMITED, 1)
                .set(record::ALPHA, ONE)
                .load(rates)
                .and(0xffff)
                .store(RATE);
            a.load(FIRST_LIMITED)
                .when(Equals, 0, |a| a.call("start_tick"))
                .call("enlist")
        });
    // The tick that this cut has started is a whole period away, and so may count.
    a.load(record::NEXT_LIMITED)
        .or(qp("rate"))
        .at_most(1)
        .store(record::IS_CUT);
    a.set(record::TARGET, RATE.low(2))
        .set(record::TIME_STEPS, 0)
        .set(record::BYTE_STEPS, 0);
    a.set(record::MARK, qp("sent")).pulse([Pulse::RateCuts]);

    // The product gathers in `TOTAL`, from the low bits of α up. The top bit of `COUNT` ends the loop.
    a.load(record::ALPHA)
        .right(16 - ALPHA_BITS)
        .or(1 << ALPHA_BITS)
        .set(TOTAL.low(2), 0);
    a.label("next_bit_of_alpha").store(COUNT.low(2)).and(1);
    a.when(Differs, 0, |a| a.load(RATE.low(2)))
        .add(TOTAL.low(2))
        .right(1)
        .store(TOTAL.low(2));
    a.load(COUNT.low(2))
        .right(1)
        .jump_if(Differs, 1, "next_bit_of_alpha");
    a.load(TOTAL.low(2))
        .right(1)
        .store(COUNT)
        .set(TEMPORARY, rates)
        .load(RATE)
        .subtract(COUNT);
    a.when(Below, TEMPORARY.at(0, 2), |a| a.load(TEMPORARY.at(0, 2)))
        .tell(Output::Rate, IT);
    a.set(RECOVERY, register("congestion", "recovery"));
    a.load(ONE)
        .subtract(record::ALPHA)
        .right(GAIN)
        .add(record::ALPHA)
        .store(record::ALPHA)
        .finish();

    a.routine("enlist").set(record::NEXT_LIMITED, FIRST_LIMITED);
    a.load(Input::Qp).add(1).store(FIRST_LIMITED).finish();

    a.routine("start_tick")
        .set(RECOVERY, register("congestion", "recovery"));
    a.load(RECOVERY.low(2))
        .add(Input::Time)
        .tell(Output::Tick, IT)
        .finish();
}

/// Changes the chosen QP. The list is built anew of those that are still limited.
fn recovery(a: &mut Assembler) {
    let [rates, steps, blocks] =
        ["rates", "steps", "rate_blocks"].map(|name| register("congestion", name));
    a.routine("recover")
        .call("start_tick")
        .set(NEXT, FIRST_LIMITED)
        .set(FIRST_LIMITED, 0);
    a.label("next_limited").load(NEXT).when(Differs, 0, |a| {
        a.subtract(1)
            .tell(Output::Qp, IT)
            .set(NEXT, record::NEXT_LIMITED);
        a.call("step").jump("next_limited")
    });
    a.load(FIRST_LIMITED)
        .jump_if(Differs, 0, RETURN)
        .pulse([Pulse::StopTicking])
        .finish();

    a.routine("step")
        .load(record::IS_CUT)
        .set(record::IS_CUT, 0)
        .jump_if(Differs, 0, "enlist");
    a.load(record::ALPHA).right(GAIN).store(COUNT);
    a.load(record::ALPHA)
        .subtract(COUNT)
        .store(record::ALPHA)
        .set(RATE, qp("rate"));
    a.load(record::TIME_STEPS)
        .add(1)
        .at_most(0xff)
        .store(record::TIME_STEPS)
        .call("rise");
    a.load(qp("sent"))
        .subtract(record::MARK)
        .and(BLOCKS)
        .when(AtLeast, blocks, |a| {
            a.set(record::MARK, qp("sent"));
            a.load(record::BYTE_STEPS)
                .add(1)
                .at_most(0xff)
                .store(record::BYTE_STEPS)
                .call("rise")
        });
    a.load(rates).and(0xffff).subtract(1);
    a.when(Below, RATE, |a| {
        a.tell(Output::Rate, 0).set(record::IS_LIMITED, 0).finish()
    });
    a.tell(Output::Rate, RATE).jump("enlist");

    a.routine("rise").set(TEMPORARY, steps);
    a.load(record::TIME_STEPS)
        .at_most(record::BYTE_STEPS)
        .subtract(1)
        .subtract(ROUNDS);
    a.when(Below, 0x100, |a| {
        a.label("next_hyper_step")
            .store(COUNT)
            .load(TEMPORARY.at(0, 2))
            .call("raise_target");
        a.load(COUNT)
            .subtract(1)
            .jump_if(Below, 0x100, "next_hyper_step")
            .jump("approach")
    });
    a.load(ROUNDS).when(AtLeast, record::TIME_STEPS, |a| {
        a.jump_if(AtLeast, record::BYTE_STEPS, "approach")
    });
    a.load(TEMPORARY.low(2)).call("raise_target");
    a.label("approach")
        .load(RATE)
        .add(record::TARGET)
        .add(1)
        .right(1)
        .store(RATE)
        .finish();

    // By the accumulator.
    a.routine("raise_target")
        .add(record::TARGET)
        .set(record::TARGET, rates);
    a.at_most(record::TARGET).store(record::TARGET).finish();
}
