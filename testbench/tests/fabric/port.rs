//! The plain port with a link layer and agents.

use std::sync::LazyLock;

use ibforge_hdl::{Config, Transport};
use ibforge_model::address::QpNumber;
use ibforge_model::fabric::LinkLayer;
use ibforge_model::mad::Draft;
use ibforge_model::port::{Message, Port, Settings};
use ibforge_model::{Format, Frame, parse};
use ibforge_sim::Noise;
use ibforge_sim::stream;
use ibforge_testbench::port::{PortDut, Rig, limits, program, request, twin};
use ibforge_testbench::rdma::conform::Dice;
use ibforge_testbench::scoreboard::Setup;

use crate::manager::{GET, SET, frame_of, packet_of, pma, port_info, smp};

static PORT: LazyLock<PortDut> = LazyLock::new(|| {
    let mut config = Config::default();
    (config.managed, config.vls, config.sideband) = (true, 4, 8);
    (config.transports, config.grh) = (vec![Transport::Ud], false);
    config.rx_buffer = 65536;
    PortDut::generated(&config, false).unwrap()
});

fn start(keys: &str) -> (Rig<'static>, Port) {
    let file = format!("[port]\nmtu = 1024\n{keys}\n[[qp]]\nnumber = 9\ntransport = 'ud'");
    let limits = limits(&PORT.target);
    let settings = Settings::from_toml(&file, PORT.target.link, &limits).unwrap();
    let mut rig = Rig::start(&PORT, Setup::default(), None).unwrap();
    rig.write(&program(&PORT.registers, &limits, &settings).unwrap())
        .unwrap();
    rig.bench.set("phy_up", 1).unwrap();
    rig.bench.run(10).unwrap();
    (rig, twin(&PORT.target, &settings))
}

fn count(rig: &mut Rig, block: &str, name: &str) -> u32 {
    rig.read(PORT.address(block, 0, name).unwrap()).unwrap()
}

#[test]
fn the_agents_answer_and_the_user_gets_the_other_management_packets() {
    let (mut rig, mut model) = start("");
    rig.rx()
        .push(stream::Frame::new(LinkLayer::new(1, 100).flow_control(0)));
    let tables = smp(SET, "VLArbitrationTable").with("modifier", 3u32 << 16);
    let requests = [
        smp(GET, "NodeInfo"),
        smp(SET, "GUIDInfo").with_bytes("guids", &[1; 16]),
        tables.with_bytes("entries", &[3, 9]),
        port_info(4, 3).with("operational_vls", 3u8),
        pma(GET, "PortCountersExtended"),
        Draft::cm("REQ", 1),
        Draft::query("NodeRecord", 2),
    ];
    let mut delivered = Vec::new();
    for mad in requests {
        let frame = frame_of(&packet_of(&mad, 4));
        let parsed = parse(&Frame::new(Format::Ib, frame.clone()), &PORT.target.options);
        assert!(model.lets_in(&parsed));
        let reception = model.receive(&parsed);
        let expected = model.answer(&parsed.packet, reception.sender);
        assert_eq!(reception.delivered, expected.is_none());
        delivered.extend(reception.delivered.then_some(mad.0));
        rig.rx().push(stream::Frame::new(frame));
        rig.bench.run(4000).unwrap();
        let sent = rig.tx().received.drain(..).map(|it| it.0.data);
        let sent = Vec::from_iter(sent.filter(|it| !LinkLayer::is_flow_control(it)));
        assert_eq!(sent, Vec::from_iter(expected.as_ref().map(frame_of)));
    }
    assert_eq!(delivered.len(), 2);
    assert!(
        rig.recv()
            .received
            .iter()
            .map(|it| &it.0.data)
            .eq(&delivered)
    );
    assert_eq!(rig.bench.get("link_state").unwrap(), 4);
}

/// A port whose wire comes back to it sends `count` datagrams, each when its VL is ready. Returns the
/// share of the cycles in which the wire had one.
fn circle(
    count: usize,
    mut choose: impl FnMut(&mut Noise, &mut Rig) -> (u8, usize),
    loses: u64,
) -> f64 {
    let (mut rig, _) = start("lid = 4\nsl_to_vl = [0, 1, 2, 3]\ncredit_period = 2");
    let (noise, mut sent) = (&mut Noise::new(1), [const { Vec::new() }; 4]);
    let (mut beats, mut span, mut posted) = (0, None, 0);
    while rig.recv().received.len() < count {
        let cycle = rig.bench.sim.cycle();
        assert!(cycle < 400_000, "it hangs");
        let (sl, length) = choose(noise, &mut rig);
        let is_ready = rig.bench.get("m_vl_ready").unwrap() >> sl & 1 == 1;
        if posted < count && is_ready && rig.send().queued() < 2 {
            let mut message = Message::new(QpNumber(9), vec![0; length]);
            noise.fill(&mut message.data);
            (message.peer.lid.0, message.peer.qp.0, message.peer.sl) = (4, 9, sl);
            rig.send().push(request(&message));
            sent[usize::from(sl)].push(message.data);
            posted += 1;
        }
        rig.bench.set("time_us", (cycle / 250).into()).unwrap();
        rig.bench.step().unwrap();
        while let Some((frame, timing)) = rig.tx().received.pop_front() {
            if !LinkLayer::is_flow_control(&frame.data) {
                beats += timing.last - timing.first + 1;
                span.get_or_insert((timing.first, 0)).1 = timing.last;
            } else if loses > 0 && noise.one_in(loses) {
                continue;
            }
            rig.rx().push(frame);
        }
    }
    for (sl, sent) in (0..).zip(&sent) {
        let own = rig
            .recv()
            .received
            .iter()
            .filter(|it| it.0.fields["lrh_sl"] == sl);
        assert!(own.map(|it| &it.0.data).eq(sent), "SL {sl}");
    }
    let losses = [("count", "overflows"), ("link_count", "credit_overruns")];
    assert_eq!(
        losses.map(|(block, name)| self::count(&mut rig, block, name)),
        [0, 0]
    );
    beats as f64 / span.map(|(first, last)| last - first + 1).unwrap() as f64
}

#[test]
fn nothing_is_dropped_when_the_user_stalls_and_flow_control_is_lost() {
    for lengths in [&[1, 4][..], &[1, 64, 700, 1024]] {
        let choose = |noise: &mut Noise, rig: &mut Rig| {
            rig.recv().stalled ^= noise.one_in(3000);
            (noise.below(4) as u8, noise.pick(lengths))
        };
        circle(4000, choose, 3);
    }
}

#[test]
fn the_link_carries_98_percent_of_its_rate() {
    let share = circle(2000, |noise, _| (noise.below(4) as u8, 1024), 0);
    println!("packets fill {:.1}% of the cycles", 100.0 * share);
    assert!(share >= 0.98, "{share}");
}
