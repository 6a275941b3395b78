//! The subnet and performance agents.

use ibforge_model::address::QpNumber;
use ibforge_model::fabric::LinkState;
use ibforge_model::mad::{Draft, Mad};
use ibforge_model::rdma::{ReceiveRequest, Status, WorkRequest, WrOpcode};
use ibforge_model::{Packet, header};
use ibforge_sim::Noise;
use ibforge_testbench::rdma::conform::Dice;

use crate::manager::{GET, SET, Twins, counter, get, packet_of, pma, port_info, smp};

const BAD_VERSION: u64 = 0x04;
const BAD_METHOD: u64 = 0x08;
const BAD_ATTRIBUTE: u64 = 0x0c;
const BAD_VALUE: u64 = 0x1c;
const UD: &str = "[port]\nmtu = 2048\n[[qp]]\nnumber = 9\ntransport = 'ud'\np_key = 0x8005";

/// A datagram for the QP of [`UD`].
fn datagram(lid: u16, change: impl FnOnce(&mut Packet)) -> Packet {
    let mut packet = packet_of(&pma(GET, "PortCounters"), lid);
    let bth = packet.bth.as_mut().unwrap();
    (bth.dest_qp, bth.p_key, packet.deth.as_mut().unwrap().q_key) = (9, 0x8005, 0);
    change(&mut packet);
    packet
}

/// The counter of the verdict that a packet gets.
fn verdict(twins: &mut Twins, packet: &Packet) -> &'static str {
    let before = twins.device.counters().unwrap();
    twins.exchange(packet);
    let after = twins.device.counters().unwrap().into_iter().zip(before);
    let is_verdict =
        |name: &str| name == "ok" || name.starts_with("bad_") || name.ends_with("_mtu");
    let mut moved = after.filter(|(now, before)| now != before).map(|it| it.0.0);
    let name = moved.find(|name| is_verdict(name) || *name == "link_refusals");
    twins.count(name.unwrap());
    name.unwrap()
}

#[test]
fn each_state_lets_through_what_it_should() {
    let twins = &mut Twins::new(UD, 1);
    let send = |twins: &mut Twins| {
        let mut request = WorkRequest::new(1, QpNumber(9), WrOpcode::Send, 0, 8);
        (request.peer.lid.0, request.peer.qp.0) = (1, 5);
        twins.device.post(&request).unwrap();
        twins.model.post(request);
        let [found, expected] = twins.outputs();
        assert_eq!(found, expected);
        found.len()
    };
    assert_eq!(twins.device.link_state(), LinkState::Initialize);
    twins.expect(BAD_VALUE, &port_info(4, 4));
    twins.expect(0, &port_info(4, 0));
    assert_eq!(
        (verdict(twins, &datagram(4, |_| {})), send(twins)),
        ("link_refusals", 0)
    );
    twins.expect(0, &port_info(4, 3));
    assert_eq!((send(twins), twins.count("link_discards")), (0, 2));
    assert_eq!(verdict(twins, &datagram(4, |_| {})), "ok");
    assert_eq!(
        (twins.device.link_state(), send(twins)),
        (LinkState::Active, 1)
    );
    twins.expect(BAD_VALUE, &port_info(4, 3));
    let reply = twins.expect(0, &port_info(4, 1));
    assert_eq!((get(&reply, "port_state"), send(twins)), (2, 0));

    assert!(
        twins
            .ask(&port_info(4, 0).with("port_physical_state", 3u8))
            .is_none()
    );
    assert_eq!(twins.device.bench.get("phy_disable").unwrap(), 1);
    assert!(twins.ask(&smp(GET, "NodeInfo")).is_none());
    assert_eq!(twins.count("link_downed"), 1);
}

#[test]
fn what_the_manager_sets_takes_effect() {
    let twins = &mut Twins::new(UD, 2);
    twins.bring_up(4);
    let set = port_info(8, 0).with("lmc", 2u8).with("neighbor_mtu", 1u8);
    twins.expect(
        0,
        &set.with("gid_prefix", 0xfec0u64 << 48)
            .with("operational_vls", 1u8),
    );
    let to_gid = |prefix: u128, guid: u128| {
        datagram(8, |it| {
            it.grh = Some(header::Grh::default());
            it.grh.as_mut().unwrap().dgid = prefix << 112 | guid;
        })
    };
    let alias = [[0; 8], 0x77u64.to_be_bytes()].concat();
    twins.expect(0, &smp(SET, "GUIDInfo").with_bytes("guids", &alias));
    for (packet, expected) in [
        (datagram(4, |_| {}), "bad_dlid"),
        (datagram(11, |_| {}), "ok"),
        (datagram(12, |_| {}), "bad_dlid"),
        (datagram(8, |it| it.payload.push(0)), "over_mtu"),
        (datagram(8, |it| it.lrh.as_mut().unwrap().vl = 1), "bad_vl"),
        (to_gid(0xfe80, 0x0200_0000_0000_0001), "bad_dgid"),
        (to_gid(0xfec0, 0x0200_0000_0000_0001), "ok"),
        (to_gid(0xfec0, 0x77), "ok"),
        (to_gid(0xfec0, 0x78), "bad_dgid"),
    ] {
        assert_eq!(verdict(twins, &packet), expected);
    }

    // A limited member hears full members, and cannot send as one.
    let mut request = WorkRequest::new(1, QpNumber(9), WrOpcode::Send, 0, 8);
    (request.peer.lid.0, request.peer.qp.0) = (1, 5);
    for (key, hears, status) in [
        (0x8005u16, "ok", Status::Success),
        (0x8006, "bad_pkey", Status::LocQpOpErr),
        (0x0005, "ok", Status::LocQpOpErr),
    ] {
        let keys = [[0xff, 0xff], key.to_be_bytes()].concat();
        twins.expect(0, &smp(SET, "P_KeyTable").with_bytes("p_keys", &keys));
        let qp = twins.model.settings().qps[0].clone();
        twins.device.set_qp(&qp).unwrap();
        twins.model.start(qp);
        assert_eq!(verdict(twins, &datagram(8, |_| {})), hears);
        twins.device.completions.clear();
        twins.device.post(&request).unwrap();
        twins.model.post(request);
        let [found, expected] = twins.outputs();
        assert_eq!(
            (found, twins.device.completions[0].status),
            (expected, status)
        );
    }
}

#[test]
fn anything_else_gets_its_status_or_no_answer() {
    let twins = &mut Twins::new("[port]\nmtu = 1024", 3);
    twins.bring_up(4);
    let with = |mut mad: Draft, at: usize, byte: u8| {
        mad.0[at] = byte;
        mad
    };
    let node = || smp(GET, "NodeInfo");
    for (status, mad) in [
        (BAD_VERSION, with(node(), 2, 2)),
        (BAD_METHOD, with(node(), 3, 3)),
        (BAD_ATTRIBUTE, smp(SET, "NodeInfo")),
        (BAD_ATTRIBUTE, smp(SET, "NodeDescription")),
        (BAD_ATTRIBUTE, smp(GET, "SwitchInfo")),
        (BAD_ATTRIBUTE, pma(SET, "ClassPortInfo")),
        (BAD_ATTRIBUTE, Draft::query("NodeRecord", 1)),
        (BAD_VALUE, smp(GET, "PortInfo").with("modifier", 2u8)),
        (BAD_VALUE, smp(GET, "P_KeyTable").with("modifier", 1u8)),
        (
            BAD_VALUE,
            smp(GET, "VLArbitrationTable").with("modifier", 2u32 << 16),
        ),
        (BAD_VALUE, pma(GET, "PortCounters").with("port_select", 2u8)),
        (BAD_VALUE, port_info(0, 0)),
        (BAD_VALUE, port_info(0xc000, 0)),
        (BAD_VALUE, port_info(5, 0).with("lmc", 1u8)),
        (BAD_VALUE, port_info(5, 0).with("neighbor_mtu", 4u8)),
        (BAD_VALUE, port_info(5, 0).with("operational_vls", 3u8)),
        (BAD_VALUE, port_info(5, 0).with("link_width_enabled", 1u8)),
        (0, smp(GET, "PortInfo").with("modifier", 0x8000_0001u32)),
    ] {
        twins.expect(status, &mad);
    }
    assert_eq!(get(&twins.expect(0, &smp(GET, "PortInfo")), "lid"), 4);
    let ignored = [
        with(node(), 3, 5),
        with(node(), 3, 7),
        with(node(), 3, 0x81),
        node().with("direction", 1u8),
        node().with("hop_count", 2u8),
        node().with("dr_dlid", 4u8),
    ];
    assert!(ignored.iter().all(|mad| twins.ask(mad).is_none()));
    assert_eq!(twins.count("agent_drops"), 6);

    let far = node().with("hop_pointer", 63u8).with("hop_count", 63u8);
    let reply = twins.expect(0, &far.with_bytes("return_path", &[7; 64]));
    assert_eq!(reply.0[192..], [&[7; 63][..], &[1]].concat());
}

#[test]
fn the_m_key_protects_until_its_lease_runs_out() {
    let twins = &mut Twins::new("[port]", 4);
    let protect = |level: u8| {
        let set = port_info(4, 0)
            .with("m_key", 0xabcu16)
            .with("port_m_key", 0xabcu16);
        let set = set
            .with("m_key_lease_period", 3u8)
            .with("m_key_violations", 1u8);
        set.with("m_key_protect_bits", level)
    };
    let key = |twins: &mut Twins| Some(get(&twins.ask(&smp(GET, "PortInfo"))?, "port_m_key"));
    for (level, seen) in [(0, Some(0xabc)), (1, Some(0)), (2, None), (3, None)] {
        twins.expect(0, &protect(level));
        assert_eq!(key(twins), seen);
        assert!(twins.ask(&port_info(9, 0)).is_none());
    }
    // The right key stops the lease, and the next wrong one starts it anew.
    twins.pass(2_900_000);
    let reply = twins.expect(0, &smp(GET, "PortInfo").with("m_key", 0xabcu16));
    assert_eq!(
        (get(&reply, "m_key_violations"), get(&reply, "lid")),
        (6, 4)
    );
    twins.pass(5_000_000);
    assert_eq!(key(twins), None);
    twins.pass(2_999_000);
    assert_eq!(key(twins), None);
    twins.pass(1_000);
    assert_eq!(key(twins), Some(0xabc));
}

#[test]
fn the_counters_are_the_real_ones_and_clear_one_by_one() {
    let twins = &mut Twins::new(UD, 5);
    twins.bring_up(4);
    for _ in 0..3 {
        twins.exchange(&datagram(4, |it| it.bth.as_mut().unwrap().p_key = 0x8007));
    }
    let reply = twins.expect(0, &pma(GET, "PortCounters"));
    let counts = [
        "port_rcv_pkts",
        "port_rcv_data",
        "port_xmit_pkts",
        "port_rcv_constraint_errors",
    ];
    assert_eq!(counts.map(|it| get(&reply, it)), [7, 7 * 72, 3, 3]);
    let reply = twins.expect(
        0,
        &pma(SET, "PortCounters").with("counter_select", 0x8100u16),
    );
    assert_eq!(counts.map(|it| get(&reply, it)), [0, 8 * 72, 4, 0]);
    let reply = twins.expect(
        0,
        &pma(SET, "PortCountersExtended").with("counter_select", 4u8),
    );
    assert_eq!(
        counts[..3]
            .iter()
            .map(|it| get(&reply, it))
            .collect::<Vec<_>>(),
        [9, 9 * 72, 0]
    );

    let device = &mut twins.device;
    for (input, cycles) in [("phy_symbol_error", 5), ("phy_recovered", 2)] {
        device.bench.set(input, 1).unwrap();
        (0..cycles).for_each(|_| device.step().unwrap());
        device.bench.set(input, 0).unwrap();
    }
    device.arrive(vec![0; 6]);
    twins.arrive(&packet_of(&pma(GET, "PortCounters"), 4));
    let reply = Draft(twins.outputs()[0].remove(0).payload);
    let errors = [
        "symbol_error_counter",
        "link_error_recovery_counter",
        "port_rcv_errors",
    ];
    assert_eq!(errors.map(|it| get(&reply, it)), [5, 2, 1]);
}

#[test]
fn a_manager_is_answered_while_an_event_waits_for_its_reader() {
    let twins = &mut Twins::new(UD, 6);
    twins.bring_up(4);
    let device = &mut twins.device;
    device.stall_events(true);
    device
        .post_receive(&ReceiveRequest::new(1, QpNumber(9), 0, 8))
        .unwrap();
    device.disconnect(QpNumber(9)).unwrap();
    device.settle().unwrap();
    device.arrive(crate::manager::frame_of(&packet_of(
        &Draft::cm("DREQ", 1),
        4,
    )));
    device.settle().unwrap();
    assert!(device.sent().is_none());
    twins.expect(0, &smp(GET, "NodeInfo"));
    assert_eq!(counter(&mut twins.device, "cm_dropped"), 1);
}

/// A request that is mostly sound, as a wholly random one would be refused at once.
fn random_request(noise: &mut Noise, lid: u16, key: u8) -> Draft {
    let method = noise.pick(&[GET, SET]);
    let mut mad = match noise.below(10) {
        0..3 => port_info(
            noise.pick(&[lid, lid, 4, 8, 0x1230]),
            noise.pick(&[0, 0, 1, 3, 3, 4, 4]),
        )
        .with("port_m_key", noise.below(3))
        .with("m_key_protect_bits", noise.below(4))
        .with("m_key_lease_period", noise.below(3))
        .with("lmc", noise.below(3)),
        3 => pma(
            method,
            noise.pick(&["ClassPortInfo", "PortCounters", "PortCountersExtended"]),
        ),
        4 => smp(
            GET,
            noise.pick(&["NodeInfo", "NodeDescription", "PortInfo"]),
        ),
        _ => {
            let tables = [
                "GUIDInfo",
                "P_KeyTable",
                "SLtoVLMappingTable",
                "VLArbitrationTable",
            ];
            let mut mad = smp(method, noise.pick(&tables));
            noise.fill(&mut mad.0[64..]);
            // QP1 keeps its partition, and SL 0 a VL.
            match mad.view().name() {
                Some("P_KeyTable") => mad.0[64..66].fill(0xff),
                Some("SLtoVLMappingTable") => mad.0[64] &= 0x0f,
                Some("VLArbitrationTable") => mad.0[21] = noise.pick(&[1, 3]),
                _ => {}
            }
            mad
        }
    };
    if mad.0[1] == Mad::PERFORMANCE {
        noise.fill(&mut mad.0[66..]);
    } else {
        mad.0[31] = if noise.one_in(8) {
            noise.below(3) as u8
        } else {
            key
        };
        mad.0[1] = noise.pick(&[Mad::DIRECTED, Mad::DIRECTED, Mad::SUBNET]);
    }
    let is_table = matches!(mad.view().name(), Some("P_KeyTable" | "SLtoVLMappingTable"));
    while noise.one_in(2) {
        let at = noise.below(if is_table { 16 } else { 118 }) as usize;
        // The port must not be disabled, nor lose its key.
        if ![64, 65, 66, 67, 68, 69, 70, 71, 97, 17].contains(&at) {
            mad.0[at] ^= 1 << noise.below(8);
        }
    }
    mad
}

#[test]
fn random_requests_get_the_replies_of_the_model() {
    let file = "[port]\ndescription = 'Détecteur 7'\nguid = 0x0002c90300001234\nlink_speed = 'QDR'";
    let (twins, noise) = (&mut Twins::new(file, 7), &mut Noise::new(7));
    let (mut key, mut statuses) = (0, std::collections::BTreeSet::new());
    for _ in 0..400 {
        let mad = random_request(noise, twins.model.settings().lid.0, key);
        let reply = twins.ask(&mad);
        statuses.insert(reply.as_ref().map(|it| it.0[5]));
        let is_set = reply.is_some_and(|it| it.0[5] == 0) && mad.0[3] == SET;
        if is_set && mad.view().name() == Some("PortInfo") {
            key = mad.0[71];
        }
        if noise.one_in(10) {
            twins.pass(700_000);
        }
    }
    assert_eq!(statuses.len(), 6, "{statuses:?}");
    assert!(twins.count("agent_answers") > 250);
}
