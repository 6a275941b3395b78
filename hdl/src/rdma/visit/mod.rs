//! The transport. All that happens to a QP happens in a visit, so one pipeline serves any number of them.

mod agenda;
mod asking;
mod choose;
mod cycles;
mod decide;
mod hearing;
mod jobs;
mod life;
mod list;
mod news;
mod owed;
mod progress;
mod replies;
mod requester;
mod responder;
mod turns;

use self::choose::{Offer, Offers};
use self::cycles::{CYCLES, Cycles};
use self::life::Life;
use self::list::List;
use self::owed::Owed;
use self::replies::Replies;
use self::requester::Requester;
use super::decision::{Command, Decision, Notice};
use super::depart::Departures;
use super::engine::{Engine, Entries};
use super::inbox::Packet;
use super::parts::TRANSPORT;
use super::ports::{Event, ReceiveRequest, WorkRequest};
use super::post::{Ticket, Work};
use super::regions::Regions;
use super::settings::Settings;
use super::verbs::Status;
use crate::protocol::keywords::Transport::{Uc, Ud};
use crate::protocol::transport::PSN_BITS;
use crate::rtl::{Bundle, Expr, Stream, any, bundle};

pub struct Sources {
    /// Writes that have failed.
    pub faults: Stream<Notice>,
    /// What has become of packets on their way out.
    pub notices: Stream<Notice>,
    pub packets: Stream<Packet>,
    pub work: Stream<Work>,
    pub receives: Stream<Ticket>,
}

pub struct Surroundings<'a> {
    pub regions: &'a Regions<'a>,
    pub work: &'a Entries<WorkRequest>,
    pub receives: &'a Entries<ReceiveRequest>,
    pub departures: &'a Departures,
    pub time: &'a Expr,
    pub holds: &'a Holds,
}

bundle! {
    /// What the services say of the QP in cycle 2.
    pub struct Holds {
        /// Nothing may leave: its peer's MAC address is not known, or its VL is stuck.
        pub is_blocked: Expr,
        /// It is ahead of its rate or of its VL, so only an ACK may.
        pub is_early: Expr,
    }
}

bundle! {
    /// What the services see of the visits. All but the first three are of cycle 3.
    pub struct Glimpse {
        /// The QP in each cycle.
        pub qp: Vec<Expr>,
        /// The transport of the QP in cycle 1.
        pub service: Expr,
        /// On InfiniBand, the service level of its next packet in cycle 2.
        pub sl: Option<Expr>,
        pub is_live: Expr,
        pub has_failed: Expr,
        /// A packet has come for it.
        pub hears: Expr,
        /// It has a packet to send, but for the holds.
        pub would_send: Expr,
        /// It sends a request or a response. The length of its payload follows a cycle later.
        pub sends: Expr,
        pub length: Expr,
        /// With that length: it has sent a packet of any kind.
        pub decides: Expr,
        /// The serial number of the next job.
        pub serial: Expr,
    }
}

bundle! {
    pub struct Counts {
        resends: Expr,
        timeouts: Expr,
        naks_received: Expr,
        rnr_naks_received: Expr,
        duplicates: Expr,
        qp_errors: Expr,
    }
}

pub struct Visited {
    pub commands: Stream<Command>,
    pub decisions: Stream<Decision>,
    pub events: Stream<Event>,
    pub counts: Counts,
    pub meets_gap: Expr,
    pub glimpse: Glimpse,
    /// The `STATE` register of the addressed QP.
    pub state: Expr,
}

pub fn transport(engine: &Engine, from: Sources, around: &Surroundings) -> Visited {
    let (m, port) = (engine.m, engine.port);
    let scope = m.enter(TRANSPORT);
    scope.timing(&format!(
        "{CYCLES} cycles for a visit, and 3 more to its decision"
    ));
    let (faults, notices) = news::sort(m, from.faults, from.notices);
    let (turns, to_turns) = Stream::later(m, "turn", &engine.any_qp());
    let (sent, sent_length) = (
        m.later_wire("sent", 1),
        from.packets.payload.length.later(m, "sent_length"),
    );
    let credit = turns::credit(engine, &sent, &sent_length, around.departures);
    let (packet, work, receive) = (
        &from.packets.payload.clone(),
        &from.work.payload.clone(),
        &from.receives.payload.clone(),
    );
    let (fault, notice) = (&faults.payload.clone(), &notices.payload.clone());
    let offer = |valid: &Expr, qp| Offer {
        valid: valid.clone(),
        qp,
    };
    let offers = Offers {
        fault: offer(&faults.valid, &fault.qp),
        notice: offer(&notices.valid, &notice.qp),
        work: offer(&from.work.valid, &work.ticket.qp),
        receive: offer(&from.receives.valid, &receive.qp),
        turn: offer(&(&turns.valid & &credit.for_payload), &turns.payload),
        packet: offer(&from.packets.valid, &packet.qp),
    };
    let has_room = m.later_wire("has_room", 1);
    let (v, [one, two, three]) = &choose::choose(engine, &offers, &has_room);
    let is_visit = &m.wire("is_visit", &three.is_live | &three.fault);

    m.section("The QP's settings and lists.");
    let [settings1, settings2, settings3] =
        [1, 2, 3].map(|cycle| Settings::look_up(port, &format!("c{cycle}_qp"), v.at(cycle)));
    let service = port.qps.look_up("c1_qp", v.at(1)).transport;
    let is_reliable2 = &v.two(
        "is_reliable",
        !engine.serves(&service, Uc) & !engine.serves(&service, Ud),
    );
    let is_reliable = &v.three("is_reliable", is_reliable2);
    let (appends, restarts) = (
        m.later_wire("appends_work", 1),
        m.later_wire("restarts_requester", 1),
    );
    let requester = Requester::recall(v, work, &appends, (&restarts, &settings3.send_psn));
    let sl = service_level(v, &service, &requester, around.work);
    let receives = List::new(v, "receive", &receive.slot);
    let first_receive = receives.walker("receive");
    let has_any = [
        &requester.head.at[1].is_valid,
        &first_receive.at[1].is_valid,
    ];
    let life = Life::new(v, two, &settings2, &fault.is_responder, has_any);
    let chores = &life.three.clone();
    let agenda = agenda::agenda(
        v,
        two,
        &life.two,
        [&work.ticket, receive],
        &progress::is_head_bad(v, &requester),
    );
    m.assign(&appends, &agenda.appends_work);
    m.assign(&restarts, &chores.restarts_requester);

    // What has arrived.
    let response = news::response(one, packet, notice);
    let heard = hearing::hear(v, &requester, &response, packet, &agenda.listens);
    let msn = m.later_wire("new_msn", PSN_BITS);
    let (replies, owed) = (Replies::recall(v, packet, &msn), Owed::recall(v));
    let buffers = [2, 3].map(|cycle| {
        around.receives.columns(
            m,
            &format!("c{cycle}_receive"),
            v.read(&first_receive.at[cycle - 2].slot),
        )
    });
    let step = responder::Step {
        packet,
        regions: around.regions,
        head: &first_receive.at[1],
        buffer: buffers.each_ref(),
        is_reliable: is_reliable2,
        has_packet: &two.packet,
        is_live: &three.is_live,
        listens: &agenda.listens,
        chores,
        settings: &settings3,
        msn: &msn,
    };
    let judged = responder::respond(v, &replies, &step);

    m.section("A payload goes in its QP's turn, or when no QP waits. A response may move a cursor that is at the head.");
    let may_send = v.two(
        "may_send",
        &one.is_live & &credit.for_payload & (&one.turn | !&turns.valid),
    );
    let Holds {
        is_blocked,
        is_early,
    } = around.holds;
    let may_send = may_send & !is_blocked & !is_early;
    let is_steady = !(v.two("has_response", &response.present) & &requester.is_at_head);
    let may_respond = m.wire(
        "may_respond",
        &two.is_live & !&life.two.is_restarting & !&life.two.halts,
    );
    let ask = asking::ask(v, &requester, &settings2, is_reliable2);
    let candidates = jobs::Candidates {
        ask: &ask,
        may_ask: &(v.three("may_ask", &may_send & is_steady) & &agenda.acts),
        reply: &replies.reply,
        may_reply: &v.three("may_reply", may_send & &may_respond),
        acknowledgement: &owed.acknowledgement,
        may_acknowledge: &v.permit(
            "may_acknowledge",
            &may_respond & v.two("has_credit", &credit.for_packet) & &owed.is_owed & !is_blocked,
        ),
        msn: &judged.msn,
    };
    let chosen = jobs::choose(v, &candidates);
    // A QP that has failed still owes its NAK.
    let would_acknowledge = v.three("would_acknowledge", &may_respond & &owed.is_owed);
    let would_send = &agenda.acts & (&ask.is_ready | &replies.reply.is_ready) | would_acknowledge;

    m.section("The sources that have been dealt with.");
    let is_done = m.wire(
        "packet_is_done",
        &three.packet & &agenda.may_pass & !&heard.reaches_further & !&judged.searches_on,
    );
    from.packets.take(m, &is_done);
    notices.take(
        m,
        &three.notice & &agenda.may_pass & !&heard.reaches_further,
    );
    faults.take(m, &three.fault);
    from.work
        .take(m, &agenda.appends_work | &agenda.rejects_work);
    from.receives
        .take(m, &agenda.appends_receive | &agenda.rejects_receive);
    turns.take(m, &three.turn);

    // The QP's next state.
    let step = progress::Step {
        is_live: &three.is_live,
        chores,
        settings: &settings3,
        is_reliable,
        is_reliable2,
        drops_head: &agenda.drops_head,
        acts: &agenda.acts,
        heard: &heard,
        rnr_timer: &packet.rnr_timer,
        ask: &ask,
        asks: &chosen.asks,
        appends: &agenda.appends_work,
        timeout1: &settings1.timeout,
        time: around.time,
    };
    let landing = around
        .work
        .columns(m, "c3_head", v.read(&requester.head.at[1].slot))
        .local_addr;
    let progress = progress::advance(v, requester, &step);
    let (has_later_reply, replied_entry) =
        (replies.search.is_later.clone(), replies.reply.entry.clone());
    let changes = replies::Changes {
        is_visit,
        adds: &m.wire("adds_reply", &judged.accepts & &packet.request.is_answered),
        repeats: &judged.repeats,
        searches_on: &judged.searches_on,
        is_done: &is_done,
        sends: &chosen.replies,
        drops: &(&chores.halts | &chores.breaks),
        restarts: &chores.restarts_responder,
    };
    let (entry, plans, has_replies) = replies.update(v, packet, &changes);
    let changes = owed::Changes {
        is_visit,
        is_reliable,
        judged: &judged,
        has_later_reply: &has_later_reply,
        min_rnr_timer: &settings3.min_rnr_timer,
        breaks: &chores.breaks,
        broken_psn: &fault.psn,
        sends: &chosen.acknowledges,
        forgets: &(&chores.halts | &chores.restarts_responder),
    };
    let owes = owed.update(v, packet, &changes);
    let ends_receive = m.wire("ends_receive", &judged.completes | &chores.flushes_receive);
    let oldest_receive = first_receive.at[2].clone();
    let next_receive = first_receive.moved(&ends_receive);
    first_receive.write(v, &three.is_live, &next_receive);
    receives.append(&agenda.appends_receive, &oldest_receive);
    let refusal = Status::of([
        (judged.is_invalid.clone(), Status::RemoteInvalid),
        (judged.is_denied.clone(), Status::RemoteAccess),
    ]);
    let faults = [
        (progress.late.fails.clone(), progress.late.cause.clone()),
        (
            v.event("refuses", &judged.is_invalid | &judged.is_denied),
            v.four("refusal", refusal),
        ),
    ];
    let reported = life.finish(v, three, faults, &fault.status);
    let has_chores =
        !&chores.is_free | &chores.failed & (&agenda.appends_work | &agenda.appends_receive);
    // A QP that is blocked would take turns in vain. The scan wakes it.
    let is_open = !v.four("is_blocked", v.three("is_blocked", is_blocked));
    let wants = any([
        &(&progress.late.is_eager & &is_open),
        &(v.four("has_replies", has_replies) & &is_open),
        &(owes & is_open),
        &reported.has_failed,
        &v.four("has_chores", has_chores),
    ]);
    to_turns.feed(m, turns::queue(v, is_visit, &wants, &three.turn));

    let results = decide::Results {
        is_live: &three.is_live,
        has_packet: &three.packet,
        chores,
        agenda: &agenda,
        tickets: [&work.ticket, receive],
        packet,
        is_done: &is_done,
        heard: &heard,
        landing: &landing,
        progress: &progress,
        judged: &judged,
        ends_receive: &ends_receive,
        receive_slot: &oldest_receive.slot,
        plans: &plans,
        entry: &entry,
        chosen: &chosen,
        replied_entry: &replied_entry,
    };
    let decided = decide::decide(v, &results);
    m.assign(&has_room, decided.has_room);
    m.assign(&sent, decided.sends);
    m.assign(&sent_length, &decided.length);
    let glimpse = Glimpse {
        qp: v.qp.to_vec(),
        service,
        sl,
        decides: sent,
        is_live: three.is_live.clone(),
        has_failed: chores.failed.clone(),
        hears: three.packet.clone(),
        would_send,
        sends: &chosen.asks | &chosen.replies,
        length: decided.length,
        serial: credit.serial,
    };

    let counts = Counts {
        resends: progress.late.resends,
        timeouts: progress.late.times_out,
        naks_received: &is_done & (&packet.response.is_gap | &packet.response.is_fatal),
        rnr_naks_received: &is_done & &packet.response.is_rnr,
        duplicates: is_done & judged.is_duplicate,
        qp_errors: reported.has_failed,
    };
    Visited {
        commands: decided.commands,
        decisions: decided.decisions,
        events: reported.events,
        counts: counts.wired(m, "counts"),
        meets_gap: judged.meets_gap,
        state: reported.state,
        glimpse,
    }
}

/// In cycle 2. A datagram names its own.
fn service_level(
    v: &Cycles,
    service: &Expr,
    requester: &Requester,
    work: &Entries<WorkRequest>,
) -> Option<Expr> {
    let peer = v.engine.port.qps.look_up("c1_path", v.at(1)).peer;
    let own = v.two("path_sl", peer.subnet?.sl);
    let request = work.columns(v.m, "c2_cursor", v.read(&requester.cursor.at[0].slot));
    let Some(peer) = request.peer else {
        return Some(own);
    };
    let is_datagram = v.two("is_datagram", v.engine.serves(service, Ud));
    Some(v.m.wire("c2_sl", is_datagram.mux(&peer.subnet().sl, own)))
}
