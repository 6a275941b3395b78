//! Calls to a GID, whose path the subnet administrator gives.

use ibforge_model::Packet;
use ibforge_model::address::{Gid, QpNumber};
use ibforge_model::mad::Draft;
use ibforge_model::port::Peer;
use ibforge_model::rdma::{ConnectRequest, EventKind, Reason};

use crate::manager::{SM_LID, Twins, frame_of, get, packet_of};

const FILE: &str = "[port]\ncm_timeout = 10\ncm_retries = 1\n[[qp]]\nnumber = 9\ntransport = 'rc'";
const PEER: u128 = 0xfe80 << 112 | 0x99;

/// The one packet that each has sent. They must agree, but for what each draws at random.
fn sent(twins: &mut Twins, drawn: &[&str]) -> [Packet; 2] {
    let packets = twins
        .outputs()
        .map(|all| <[Packet; 1]>::try_from(all).unwrap()[0].clone());
    let [found, expected] = packets.clone().map(|mut packet| {
        let mad = Draft(packet.payload);
        packet.payload = drawn
            .iter()
            .fold(mad, |mad, field| mad.with_bytes(field, &[0; 92]))
            .0;
        hex::encode(frame_of(&packet))
    });
    assert_eq!(found, expected);
    packets
}

fn call(twins: &mut Twins) {
    let mut peer = Peer::default();
    peer.gid = Some(Gid(PEER));
    let request = ConnectRequest::new(QpNumber(9), peer, 7174);
    twins.device.connect(&request).unwrap();
    twins.model.connect(request);
}

fn answer(twins: &mut Twins, questions: &[Packet; 2], fill: impl Fn(Draft) -> Draft) {
    let [own, twins_own] = questions.clone().map(|question| {
        let record = fill(Draft(question.payload).with("method", 0x81u8));
        frame_of(&packet_of(&record, 4))
    });
    twins.device.arrive(own);
    let format = ibforge_model::Format::Ib;
    twins
        .model
        .receive(&ibforge_model::Frame::new(format, twins_own));
}

fn assert_unreachable(twins: &mut Twins) {
    assert_eq!(twins.outputs(), [[], []]);
    let event = twins.device.events.pop_front().unwrap();
    assert_eq!(
        (event.kind, event.reason),
        (EventKind::Rejected, Reason::UNREACHABLE)
    );
    assert_eq!(Some(event), twins.model.event());
}

#[test]
fn the_req_takes_the_path_of_the_record() {
    for (hops, has_grh) in [(0u8, false), (9, true)] {
        let twins = &mut Twins::new(FILE, 1);
        twins.bring_up(4);
        call(twins);
        let questions = sent(twins, &["transaction_id"]);
        let question = Draft(questions[0].payload.clone());
        assert_eq!(questions[0].lrh.unwrap().dlid, SM_LID);
        assert_eq!(
            question.view().to_string(),
            "SA Get PathRecord, to fe80::99"
        );
        answer(twins, &questions, |record| {
            let record = record.with("dlid", 0x33u8).with("sl", 5u8).with("mtu", 2u8);
            record
                .with("mtu_selector", 2u8)
                .with("hop_limit", hops)
                .with("tclass", 7u8)
        });
        let [req, _] = sent(
            twins,
            &[
                "transaction_id",
                "local_comm_id",
                "starting_psn",
                "private_data",
            ],
        );
        let lrh = req.lrh.unwrap();
        assert_eq!((lrh.dlid, lrh.sl, req.grh.is_some()), (0x33, 5, has_grh));
        let fields = ["remote_lid", "sl", "mtu", "subnet_local"];
        let found = fields.map(|it| get(&Draft(req.payload.clone()), it));
        assert_eq!(found, [0x33, 5, 2, u64::from(!has_grh)]);
    }
}

#[test]
fn a_call_fails_without_a_manager_a_record_or_an_answer() {
    let twins = &mut Twins::new(FILE, 2);
    call(twins);
    assert_unreachable(twins);
    twins.bring_up(4);

    call(twins);
    let questions = sent(twins, &["transaction_id"]);
    answer(twins, &questions, |record| record.with("status", 0x0300u16));
    assert_unreachable(twins);

    call(twins);
    let questions = sent(twins, &["transaction_id"]);
    answer(twins, &questions, |record| record.with("status", 1u8));
    answer(twins, &questions, |record| {
        record.with("transaction_id", 1u8).with("dlid", 5u8)
    });
    assert_eq!(twins.outputs(), [[], []]);
    twins.pass(4200);
    sent(twins, &["transaction_id"]);
    twins.pass(4200);
    assert_unreachable(twins);
    assert_eq!(twins.count("cm_dropped"), 1);
}
