//! From the user to the builder: messages are checked, addressed and cut into packets.
//!
//! An MTU is a whole number of beats, so the data passes unshifted. Stage 1 holds a message's
//! request and QP and counts its beats; stage 2 feeds the builder. Both wait for the builder together.

use super::control::select_or_zero;
use super::link::Source;
use super::mtu::{MOST_BITS, Mtu};
use super::psn::{self, Steps};
use super::signals::{At, Signals};
use super::{Context, MANAGEMENT_Q_KEY, Report, UD};
use crate::Transport;
use crate::blocks::axis::Stream;
use crate::rtl::{Expr, Module, all, any, bits_for, concat, lit, ones, zeros};

const UC: usize = 1;
const SEND_FIRST: usize = 0x00;
const WRITE_FIRST: usize = 0x06;

/// Why a message is refused, by result code less one, in order of priority.
const REFUSALS: [&str; 4] = ["bad_qp", "bad_operation", "too_long", "no_route"];

#[rustfmt::skip]
const REQUEST: [(&str, usize, &str); 9] = [
    ("qp",        24, "With the first beat, as all s_send_: the number of the sending QP"),
    ("length",    32, "Bytes in the message, up to 2^31"),
    ("write",     1,  "RDMA Write, not Send"),
    ("solicited", 1,  "Ask for a solicited event"),
    ("has_imm",   1,  "The message has immediate data"),
    ("imm",       32, "The immediate data"),
    ("va",        64, "Write: the remote virtual address"),
    ("r_key",     32, "Write: the remote key"),
    ("q_key",     32, "UD: the Q_Key; with bit 31 set, the QP's own is sent"),
];

fn request(context: &Context) -> Signals {
    let &Context { m, config, .. } = context;
    let mut request = Signals::default();
    let mut input = |name: &str, width, description: &str| {
        request.add(name, m.input(&format!("s_send_{name}"), width, description));
    };
    for (name, width, description) in REQUEST {
        input(name, width, description);
    }
    input(
        "p_key_index",
        bits_for(config.p_keys - 1),
        "QP1: the entry of the P_Key table",
    );
    for (name, width) in context.peer_values() {
        let name = format!("peer_{name}");
        input(
            &name,
            width,
            &format!("UD: the destination, as {name} in the QP table"),
        );
    }
    if config.sideband > 0 {
        input(
            "sideband",
            config.sideband,
            "Any tag; each packet of the message has it",
        );
    }
    request
}

/// Where the beat in stage 1 lies in its message and its packet.
struct Position {
    starts_packet: Expr,
    ends_packet: Expr,
    /// With a packet's first beat: it is the message's last packet.
    in_last_packet: Expr,
    payload_len: Expr,
    /// `tlast` disagrees with the length.
    misframed: Expr,
    /// The beat lies past the length.
    surplus: Expr,
    /// With the message's first beat.
    over_limit: Expr,
}

/// Stage 0: a beat enters when `takes`, and `continues` says that it is not its message's first.
fn position(
    m: &Module,
    input: &Stream,
    length: &Expr,
    takes: &Expr,
    continues: &Expr,
    mtu: &Mtu,
) -> Position {
    let lanes = input.keep.width();
    let lane_bits = lanes.ilog2() as usize;
    // The bytes from this beat on, less one.
    let left = m.later_reg("tx1_left", 32);
    let step = continues.mux(concat([zeros(lane_bits), ones(32 - lane_bits)]), ones(32));
    m.next_if(&left, takes, continues.mux(&left, length) + step);
    let empty = m.reg_if("tx1_empty", takes & !continues, length.is(0));
    let beat = m.later_reg("tx1_beat", MOST_BITS - lane_bits);
    m.next_if(&beat, takes, beat.plus(1).gate(continues));
    let last = m.reg_if("tx1_tlast", takes, &input.last);

    let is_final = m.wire("tx1_final_beat", &empty | left.above(lane_bits).is(0));
    let surplus = m.later_reg("tx1_surplus", 1);
    m.next_if(&surplus, takes, continues & (&surplus | &is_final));
    let beats = mtu.mask().above(lane_bits);
    let in_last_packet = m.wire(
        "tx1_last_packet",
        &empty | (&left & !mtu.mask().resize(32)).is(0),
    );
    let rest = left.resize(MOST_BITS).resize(MOST_BITS + 1).plus(1);
    Position {
        starts_packet: (&beat & &beats).is(0),
        ends_packet: (&beat | !beats).all() | &is_final | &last,
        payload_len: in_last_packet
            .mux(m.wire("tx1_rest", rest), mtu.bytes())
            .gate(!&empty),
        in_last_packet,
        misframed: is_final.differs(last),
        surplus,
        over_limit: left.msb() & !empty,
    }
}

/// The low five bits of the opcode.
fn operation(request: &Signals, first: &Expr, last: &Expr) -> Expr {
    let from = |base: usize| {
        let closing = |code: usize| {
            request
                .get("has_imm")
                .mux(lit(5, base + code + 1), lit(5, base + code))
        };
        let opening = first.mux(lit(5, base), lit(5, base + 1));
        last.mux(first.mux(closing(4), closing(2)), opening)
    };
    request
        .get("write")
        .mux(from(WRITE_FIRST), from(SEND_FIRST))
}

/// The sending QP in stage 1, whether from the table or one of the two for management.
struct Sender {
    qp: Signals,
    is_qp0: Expr,
    is_qp1: Expr,
    managed: Expr,
    is_ud: Expr,
}

/// What every packet of the message in stage 1 shares.
struct Envelope {
    fields: Signals,
    /// One bit for each of [`REFUSALS`].
    refusals: Signals,
    /// The words that the data counter includes, without payload, RETH and immediate data.
    words: Expr,
}

fn envelope(
    context: &Context,
    request: &Signals,
    sender: &Sender,
    position: &Position,
) -> Envelope {
    let &Context {
        m,
        config,
        control,
        link,
    } = context;
    let Sender {
        qp,
        is_qp0,
        is_qp1,
        managed,
        is_ud,
    } = sender;
    let peer = request.under("peer_").map(|name, given| {
        let name = format!("peer_{name}");
        m.wire(&format!("tx1_to_{name}"), is_ud.mux(given, qp.get(&name)))
    });
    let gids = control.table("gid");
    let gid = gids.first().map_or_else(Signals::default, |entry| {
        entry.map(|name, _| {
            let options = gids.iter().map(|entry| entry.get(name));
            m.wire(
                &format!("tx1_source_{name}"),
                select_or_zero(&peer.get("gid_index"), options),
            )
        })
    });
    let source = Source {
        config,
        settings: &control.settings(),
        gid: &gid,
        is_qp0,
    };
    let departure = link.departure(m, &source, &peer);

    let listed = request.get("listed_p_key");
    let p_key = m.wire(
        "tx1_p_key",
        is_qp1.mux(listed, qp.get("p_key")) | is_qp0.repeat(16),
    );
    let own_q_key = managed.mux(lit(32, MANAGEMENT_Q_KEY).gate(is_qp1), qp.get("q_key"));
    let given_q_key = request.get("q_key");

    let supports = |transport| lit(1, config.has(transport).into());
    let is = |code| qp.get("transport").is(code);
    let in_table = all([
        qp.get("send"),
        qp.get("number").equals(request.get("qp")),
        is(UD) & supports(Transport::Ud) | is(UC) & supports(Transport::Uc),
    ]);
    let refusals = [
        !managed.mux(supports(Transport::Ud), in_table),
        is_ud & request.get("write"),
        &position.over_limit | is_ud & !&position.in_last_packet,
        !departure.routable | !p_key.resize(15).any(),
    ];
    let mut fields = departure.fields;
    fields.extend([
        ("bth_p_key", p_key),
        ("bth_dest_qp", peer.get("qp")),
        ("deth_q_key", given_q_key.msb().mux(own_q_key, &given_q_key)),
        ("deth_src_qp", request.get("qp")),
        ("reth_va", request.get("va")),
        ("reth_r_key", request.get("r_key")),
        ("reth_dma_len", request.get("length")),
        ("immdt_data", request.get("imm")),
    ]);
    fields.extend(
        request
            .find("sideband")
            .map(|sideband| ("sideband", sideband)),
    );
    // The BTH and the ICRC, and a DETH.
    let words = departure.words.resize(5) + is_ud.mux(lit(5, 6), lit(5, 4));
    Envelope {
        fields,
        refusals: REFUSALS.into_iter().zip(refusals).collect(),
        words,
    }
}

/// Returns the builder's inputs by port name, without `s_`. `ready` is its `s_axis_tready`.
pub fn send(context: &Context, ready: &Expr) -> (Signals, Report) {
    let &Context {
        m,
        config,
        control,
        link,
    } = context;
    let input = Stream::input(m, "s_send_axis", config.width, "Messages to send");
    let given = request(context);

    m.section("Send, stage 1: the request and its QP stand here for the whole message.");
    let advance = &m.later_wire("tx_advance", 1);
    m.assign(&input.ready, advance & !&control.clearing);
    let offered = m.wire("tx_offered", &input.valid & !&control.clearing);
    let takes = m.wire("tx_takes", advance & &offered);
    let continues = m.state("tx_continues", zeros(1));
    m.next_if(&continues, &takes, !&input.last);
    let opens = m.wire("tx_opens", &takes & !&continues);
    let mut request = given.registered(m, "tx1", &opens);
    let p_keys = control.table("p_key");
    let listed = select_or_zero(
        &given.get("p_key_index"),
        p_keys.iter().map(|entry| entry.get("p_key")),
    );
    request.add("listed_p_key", m.reg_if("tx1_listed_p_key", &opens, listed));
    let number = given.get("qp");
    let (is_qp0, is_qp1) = (number.is(0) & lit(1, link.has_qp0().into()), number.is(1));
    let index = number.resize(config.qps.ilog2() as usize);
    let psn_index = m.wire("tx_index", concat([index.clone(), &is_qp0 | &is_qp1]));
    let qp = control.look_up_qp(
        "tx1_qp",
        At {
            enable: &opens,
            address: &index,
        },
    );
    let managed = m.reg_if("tx1_managed", &opens, psn_index.msb());
    let sender = Sender {
        // Of the two transports that may send, this bit is set in UD.
        is_ud: m.wire("tx1_is_ud", &managed | qp.get("transport").bit(1)),
        is_qp0: m.reg_if("tx1_is_qp0", &opens, is_qp0),
        is_qp1: m.reg_if("tx1_is_qp1", &opens, is_qp1),
        managed,
        qp,
    };
    let port_mtu = m.reg_if(
        "tx1_port_mtu",
        &opens,
        Mtu::of_port(&control.settings().get("mtu")).0,
    );
    let own_mtu = Mtu(port_mtu.clone()).limited(&sender.qp.get("mtu"));
    let mtu = Mtu(m.wire("tx1_mtu", sender.managed.mux(port_mtu, own_mtu.0)));
    let valid1 = m.control_if("tx1_valid", advance, offered);
    let first1 = m.control_if("tx1_first", advance, &opens);
    let data1 = m.reg_if("tx1_tdata", &takes, &input.data);
    let keep1 = m.reg_if("tx1_tkeep", &takes, &input.keep);
    let position = position(m, &input, &given.get("length"), &takes, &continues, &mtu);
    let envelope = envelope(context, &request, &sender, &position);

    m.section("Send, stage 2: the builder's inputs.");
    let shift = m.wire("tx_shift", advance & &first1);
    let mut fields = envelope.fields.registered(m, "tx2", &shift);
    let refusals = envelope.refusals.registered(m, "tx2", &shift);
    let last_packet = &position.in_last_packet;
    let service = sender.is_ud.mux(lit(3, UD), lit(3, UC));
    let has_imm = request.get("has_imm") & last_packet;
    let has_reth = request.get("write") & &first1;
    // A hole in tkeep makes the builder spoil the packet.
    let keep = concat([
        position.misframed.mux(lit(2, 0b10), keep1.resize(2)),
        keep1.above(2),
    ]);
    let beat = Signals::from_iter([
        ("axis_tdata", data1),
        ("axis_tkeep", keep),
        ("axis_tlast", position.ends_packet.clone()),
        ("payload_len", position.payload_len.resize(16)),
        (
            "bth_opcode",
            concat([operation(&request, &first1, last_packet), service]),
        ),
        (
            "bth_se",
            request.get("solicited") & last_packet & (!request.get("write") | &has_imm),
        ),
    ]);
    let beat = beat.registered(m, "tx2", advance);
    let refused = m.wire("tx2_refused", refusals.packed().any());
    let valid2 = m.control_if("tx2_valid", advance, valid1 & !&position.surplus) & !&refused;
    let starts = m.reg_if("tx2_starts", advance, &position.starts_packet);
    m.assign(advance, ready | !&valid2);
    let emits = m.wire("tx_emits", ready & &valid2 & starts);

    m.section("Send: each QP's PSN.");
    let steps = Steps {
        lookup: At {
            enable: &opens,
            address: &psn_index,
        },
        shift: &shift,
        update: &emits,
    };
    let psn = psn::track(m, "tx_psn", &control.store("send_psn"), &steps, |psn| {
        psn.plus(1)
    });
    fields.extend(beat.iter().map(|(name, value)| (name, value.clone())));
    fields.extend([("axis_tvalid", valid2), ("bth_psn", psn.current)]);

    m.section("Send: the result of each message, and the counters' events.");
    let decided = m.control("tx2_decided", &shift);
    let codes: Vec<_> = refusals.iter().zip(1..).collect();
    let result = codes.iter().rfold(zeros(3), |later, ((_, holds), code)| {
        holds.mux(lit(3, *code), later)
    });
    let result = m.wire("tx2_result", result);
    m.output(
        "m_send_result_valid",
        &decided,
        "High for one cycle for each message, soon after its first beat",
    );
    m.output(
        "m_send_result",
        &result,
        "0 accepted, or refused: 1 bad_qp, 2 bad_operation, 3 too_long, 4 no_route",
    );
    let own_words = m.reg_if(
        "tx2_own_words",
        advance,
        concat([has_imm, zeros(1), has_reth]),
    );
    let overhead = m.reg_if("tx2_words", &shift, envelope.words) + own_words.resize(5);
    let payload = m
        .wire(
            "tx2_padded_len",
            beat.get("payload_len").resize(MOST_BITS + 1).plus(3),
        )
        .above(2);
    let words = m.reg("tx3_overhead", overhead).resize(payload.width())
        + m.reg("tx3_payload_words", payload);
    let emits = m.control("tx3_emits", emits);
    let steps = Signals::from_iter([
        ("send_accepted", &decided & !&refused),
        ("send_refused", &decided & refused),
        (
            "port_xmit_discards",
            decided & any([result.is(3), result.is(4)]),
        ),
        ("port_xmit_data", words.gate(&emits)),
        ("port_xmit_pkts", emits),
    ]);
    (
        fields,
        Report {
            steps,
            psn: psn.addressed,
        },
    )
}
