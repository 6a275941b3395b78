//! The engine's credits and arbitration, with the model's link layer at the other end.

use ibforge_model::address::QpNumber;
use ibforge_model::fabric::{Arrival, LinkLayer};
use ibforge_model::mad::Draft;
use ibforge_model::rdma::{WorkRequest, WrOpcode};
use ibforge_testbench::rdma::{Device, Setup};

use crate::manager::{GET, counter, frame_of, packet_of, pma, read, smp};
use crate::{ENGINE, settings};

struct Link {
    device: Device<'static>,
    peer: LinkLayer,
    /// The packets that have come.
    taken: Vec<Vec<u8>>,
}

impl Link {
    /// QPs 8 and 9 are UC on VLs 0 and 1, and QP 10 is UD. The peer has no room yet.
    fn new(keys: &str) -> Self {
        let uc = |sl: u32| {
            let number = 8 + sl;
            format!(
                "{{ number = {number}, transport = 'uc', peer_qp = 5, peer_lid = 1, peer_sl = {sl} }}"
            )
        };
        let qps = format!(
            "qp = [{}, {}, {{ number = 10, transport = 'ud' }}]",
            uc(0),
            uc(1)
        );
        let file = format!("{qps}\n[port]\nlid = 4\nsl_to_vl = [0, 1]\n{keys}");
        let setup = Setup {
            is_bare: true,
            ..Setup::default()
        };
        let mut link = Self {
            device: Device::start(&ENGINE, &settings(&file), setup, None).unwrap(),
            peer: LinkLayer::new(2, 0),
            taken: Vec::new(),
        };
        link.device.set_phy(true);
        link.run();
        link
    }

    fn run(&mut self) {
        self.device.settle().unwrap();
        while let Some((frame, _)) = self.device.sent() {
            match self.peer.receive(&frame.data) {
                Arrival::FlowControl => {}
                Arrival::Data { .. } | Arrival::Management => self.taken.push(frame.data),
                other => panic!("{other:?}"),
            }
        }
    }

    fn grant(&mut self, vl: u8, blocks: u16) {
        self.peer.release(vl, blocks);
        self.device.arrive(self.peer.flow_control(vl));
    }

    fn post(&mut self, qp: u32, sl: u8, length: u32) {
        let mut request = WorkRequest::new(0, QpNumber(qp), WrOpcode::Send, 0, length);
        (request.peer.lid.0, request.peer.qp.0, request.peer.sl) = (1, 5, sl);
        self.device.post(&request).unwrap();
    }

    /// The VLs of the packets since the last call.
    fn lanes(&mut self) -> Vec<u8> {
        self.run();
        self.taken.drain(..).map(|frame| frame[0] >> 4).collect()
    }
}

#[test]
fn a_packet_waits_for_its_last_block() {
    let link = &mut Link::new("");
    // With their headers and CRCs, these have 62 and 66 bytes.
    for (length, blocks) in [(36, 1), (37, 2), (4096, 65)] {
        link.post(8, 0, length);
        link.grant(0, blocks - 1);
        link.grant(1, 100);
        assert!(link.lanes().is_empty());
        assert_eq!(link.device.read_named("link", "waiting").unwrap(), Some(1));
        let mut damaged = link.peer.clone();
        damaged.release(0, 1);
        let mut damaged = damaged.flow_control(0);
        damaged[5] ^= 0x80;
        link.device.arrive(damaged);
        assert!(link.lanes().is_empty());
        link.grant(0, 1);
        assert_eq!(link.lanes(), [0]);
    }
    assert_eq!(counter(&mut link.device, "link_errors"), 3);
}

#[test]
fn a_vl_without_credits_holds_up_no_other() {
    let link = &mut Link::new("");
    // Several times what its queue holds.
    link.post(9, 1, 200_000);
    (0..8).for_each(|_| link.post(10, 1, 4096));
    assert!(link.lanes().is_empty());
    link.grant(0, 2000);
    link.post(8, 0, 20 * 4096);
    assert_eq!(link.lanes(), [0; 20]);

    // Nor does a reply that waits on it hold up the subnet's agent.
    let mut question = packet_of(&pma(GET, "ClassPortInfo"), 4);
    question.lrh.as_mut().unwrap().sl = 1;
    link.device.arrive(frame_of(&question));
    assert!(link.lanes().is_empty());
    link.device
        .arrive(frame_of(&packet_of(&smp(GET, "NodeInfo"), 4)));
    link.run();
    let reply = Draft(read(&link.taken.remove(0)).payload);
    assert_eq!(reply.view().name(), Some("NodeInfo"));

    let mut packets = 0;
    for _ in 0..3 {
        link.grant(1, 1500);
        packets += link.lanes().len();
    }
    assert_eq!(
        (packets, counter(&mut link.device, "link_discards")),
        (49 + 8, 1)
    );
}

#[test]
fn the_credits_of_a_lost_packet_come_back() {
    let link = &mut Link::new("");
    let quota = link.peer.credits(0);
    assert!(quota >= 66 && quota == link.peer.credits(1));
    let mut packet = packet_of(&pma(GET, "ClassPortInfo"), 4);
    (packet.bth.as_mut().unwrap().dest_qp, packet.payload) = (10, vec![0; 4000]);
    link.peer.send(frame_of(&packet));
    link.peer.transmit().unwrap();
    link.device.time_us += 100;
    link.run();
    assert_eq!(link.peer.credits(0), quota - 64);
    link.grant(0, 0);
    link.run();
    assert_eq!(link.peer.credits(0), quota);

    // A flow-control packet that is lost comes again after the period.
    link.device.time_us += 49;
    link.device.settle().unwrap();
    assert!(link.device.sent().is_none());
    link.device.time_us += 1;
    link.device.settle().unwrap();
    assert_eq!(std::iter::from_fn(|| link.device.sent()).count(), 2);
}

#[test]
fn the_vls_take_turns_as_the_tables_say() {
    let turn = |vl: u8, weight: u8| format!("{{ vl = {vl}, weight = {weight} }}");
    let both = format!(
        "vl_high = {}\nvl_low = {}\nvl_high_limit",
        turn(1, 4),
        turn(0, 1)
    );
    for (keys, begins) in [
        (String::new(), "10101010"),
        (
            format!("vl_low = [{}, {}, {}]", turn(0, 15), turn(1, 0), turn(1, 6)),
            "00011000",
        ),
        (format!("{both} = 0"), "10101010"),
        (format!("{both} = 1"), "111111111111101"),
        (format!("{both} = 255"), "11111111111111111111111111111100"),
        (
            format!("vl_low = {}", turn(1, 1)),
            "11111111111111111111111111111100",
        ),
    ] {
        let link = &mut Link::new(&format!("mtu = 256\n{keys}"));
        // A packet of VL 15 holds the wire while both VLs get their packets and their credits.
        (8..10).for_each(|qp| link.post(qp, 0, 30 * 256));
        link.run();
        link.device.tx().stalled = true;
        (0..4).for_each(|_| {
            link.device
                .arrive(frame_of(&packet_of(&smp(GET, "NodeInfo"), 4)))
        });
        link.run();
        (0..2).for_each(|vl| link.grant(vl, 1000));
        link.run();
        link.device.tx().stalled = false;
        link.run();

        let (mut twin, mut far) = (LinkLayer::new(2, 0), LinkLayer::new(2, 1000));
        twin.arbitrate(settings(&format!("[port]\n{keys}")).fabric.arbitration);
        (0..2).for_each(|vl| _ = twin.receive(&far.flow_control(vl)));
        link.taken.iter().for_each(|frame| twin.send(frame.clone()));
        let expected = Vec::from_iter(std::iter::from_fn(|| Some(twin.transmit()?[0] >> 4)));
        assert_eq!(link.lanes(), expected, "{keys}");
        let order = String::from_iter(expected.iter().map(|vl| format!("{vl:x}")));
        assert!(
            order.starts_with(&format!("ffff{begins}")),
            "{keys}: {order}"
        );
    }
}
