//! The server side of rping. The client describes a buffer, which is read, and then another, which is
//! written with the same text. After each, a Send tells it to go on.

use super::engine::{Receive, Verb, Work, connection};
use super::memory::{self, Write};
use crate::config::Config;
use crate::rtl::{Module, concat, lit, states, zeros};

/// An address, a key and a length.
const DESCRIPTION_BYTES: usize = 16;

states! {
    enum Step {
        Idle,
        /// A receive is posted for the first description.
        Expect,
        Listen,
        /// The same for the next one.
        Rearm,
        /// The Read or the Write is posted, and then the Send.
        Transfer,
        Answer,
    }
}

/// The text, of up to 2 to the power `text_bits` bytes, is at address 0. A description lands right above it.
pub fn rping(m: &Module, config: &Config, port: u16, text_bits: usize) {
    use Step::{Answer, Expect, Idle, Listen, Rearm, Transfer};
    let connection = connection(m, port);
    let word_bits = text_bits - (config.width / 8).ilog2() as usize;
    let Write { enable, word, data } = memory::writes(m, config.width, word_bits + 1);
    let text = Write {
        enable: m.wire("writes_text", &enable & !word.msb()),
        word: word.resize(word_bits),
        data: data.clone(),
    };
    memory::reads(m, &text);

    m.section("The description, which is big-endian.");
    let part = |beat: usize| {
        let is_it = &enable & word.is(1 << word_bits | beat);
        m.reg_if(
            "description",
            is_it,
            data.resize(config.width.min(8 * DESCRIPTION_BYTES)),
        )
    };
    let description = concat((0..(8 * DESCRIPTION_BYTES).div_ceil(config.width)).map(part));
    let field = |offset: usize, bytes: usize| description.slice(8 * offset, 8 * bytes).swap_bytes();

    m.section("The requests.");
    let (step, writes) = (m.machine("step"), m.state("writes_back", zeros(1)));
    let hears = m.wire("hears", step.is(Listen) & &connection.has_received);
    // Only the source's length counts, so a client never gets another's text.
    let length = m.reg_if("length", &hears & !&writes, field(14, 2));
    let expects = Receive {
        valid: step.is(Expect) | step.is(Rearm),
        qp: connection.qp.clone(),
        local_addr: lit(64, 1 << text_bits),
        length: lit(32, DESCRIPTION_BYTES),
    }
    .post(m);
    let answers = m.wire("answers", step.is(Answer));
    let posts = Work {
        valid: step.is(Transfer) | &answers,
        qp: connection.qp,
        opcode: answers.mux(
            Verb::Send.code(),
            writes.mux(Verb::Write.code(), Verb::Read.code()),
        ),
        local_addr: zeros(64),
        length: answers.mux(lit(32, DESCRIPTION_BYTES), length.resize(32)),
        remote_addr: m.reg_if("remote_addr", &hears, field(0, 8)),
        r_key: m.reg_if("r_key", &hears, field(8, 4)),
        imm: None,
        signaled: None,
        // The Send must not overtake the Read's data.
        fence: Some(answers.clone()),
    }
    .post(m);
    m.next_if(
        &writes,
        step.is(Idle) | &answers & &posts,
        answers & !&writes,
    );
    step.moves(
        m,
        [
            (Idle, connection.is_up.clone(), Expect),
            (Expect, expects.clone(), Listen),
            (Listen, !connection.is_up, Idle),
            (Listen, hears, Rearm),
            (Rearm, expects, Transfer),
            (Transfer, posts.clone(), Answer),
            (Answer, posts, Listen),
        ],
    );
}
