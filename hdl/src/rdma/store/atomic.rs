//! An atomic has memory to itself: it waits for all earlier writes, reads its target, and writes it.

use crate::rdma::decision::Probed;
use crate::rdma::inbox::Operands;
use crate::rtl::{Expr, Module, Stream, concat, ones, states};

/// The bits that are compared ahead of one register.
const PIECE_BITS: usize = 16;

states! {
    enum Atomic {
        Idle,
        /// The read is offered.
        Probe,
        Wait,
        Compare,
        Decide,
        Write,
        /// The read has failed, or the target is not what a swap expects.
        Void,
    }
}

pub struct Situation<'a> {
    /// The command is an atomic.
    pub wanted: &'a Expr,
    /// Memory has answered every write.
    pub is_idle: &'a Expr,
    /// The command moves on.
    pub leaves: &'a Expr,
    pub swaps: &'a Expr,
    pub target: &'a Expr,
}

pub struct Progress {
    pub probes: Stream<Expr>,
    pub writes: Expr,
    pub is_void: Expr,
    /// What to add to the operand for the new value. It is zero but in a fetch-add.
    pub addend: Expr,
    /// These two stand until the next atomic has found memory idle.
    pub original: Expr,
    pub failed: Expr,
}

pub fn perform(m: &Module, now: &Situation, operands: &Operands, probed: &Probed) -> Progress {
    use Atomic::{Compare, Decide, Idle, Probe, Void, Wait, Write};
    let scope = m.nest(
        "atomic",
        "Reads an atomic's target, once memory has answered every write.",
    );
    scope.timing("5 cycles beyond the read");
    let (state, probe_ready) = (m.machine("atomic"), m.later_wire("probe_ready", 1));
    let original = m.reg_if("original", &probed.valid, &probed.value);
    let failed = m.reg_if("probe_failed", &probed.valid, &probed.failed);
    let pieces = original
        .chunks(PIECE_BITS)
        .into_iter()
        .zip(operands.compare.chunks(PIECE_BITS));
    let differences = m.reg(
        "differences",
        concat(pieces.map(|(found, expected)| found.differs(expected))),
    );
    let is_void = &failed | now.swaps & differences.any();
    state.moves(
        m,
        [
            (Idle, now.wanted & now.is_idle, Probe),
            (Probe, probe_ready.clone(), Wait),
            (Wait, probed.valid.clone(), Compare),
            (Compare, ones(1), Decide),
            (Decide, is_void, Void),
            (Decide, ones(1), Write),
            (Write, now.leaves.clone(), Idle),
            (Void, ones(1), Idle),
        ],
    );
    let writes = m.wire("writes_result", state.is(Write));
    Progress {
        probes: Stream::new(
            m,
            "probe",
            state.is(Probe),
            &probe_ready,
            now.target.clone(),
        ),
        is_void: m.wire("is_void", state.is(Void)),
        addend: original.gate(&writes & !now.swaps),
        writes,
        original,
        failed,
    }
}
