//! Requests that OpenSM, the diagnostics and a real adapter have made.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ibforge_capture::{Reader, Writer};
use ibforge_model::mad::{Draft, Mad};
use ibforge_model::{Format, Frame, Options, Packet, parse};

use crate::manager::{Twins, frame_of, get, packet_of};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn packets(path: &Path) -> Vec<Packet> {
    let read = |frame: &Frame| parse(frame, &Options::default()).packet;
    let captured = Reader::open(path).unwrap();
    captured.map(|it| read(&it.unwrap().frame)).collect()
}

/// What tshark reads in each reply: the attribute, the status, and then what it has of these.
const FIELDS: [&str; 12] = [
    "mad.attributeid",
    "mad.status",
    "nodeinfo.nodeguid",
    "nodeinfo.partitioncap",
    "nodedescription.nodestring",
    "portinfo.lid",
    "portinfo.mastersmlid",
    "portinfo.portstate",
    "portinfo.neighbormtu",
    "portinfo.vlcap",
    "portcounters.portrcvpkts",
    "portcounters.portxmitpkts",
];

#[test]
fn tshark_reads_the_replies_to_opensm_and_the_diagnostics() {
    let twins = &mut Twins::new("[port]\nguid = 0x200001\ndescription = 'Dut'", 1);
    let capture = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opensm-replies.pcap");
    let mut writer = Writer::create(&capture).unwrap();
    let all = packets(&path("../tests/data/soft-roce/opensm.pcap.gz"));
    for [request, recorded] in all.as_chunks::<2>().0 {
        let reply = twins.exchange(request).unwrap();
        assert_eq!(reply.payload[..24], recorded.payload[..24]);
        assert_eq!((reply.lrh, reply.deth), (recorded.lrh, recorded.deth));
        if Mad::of(&reply).unwrap().class() == 0x32 {
            assert_eq!(&reply.payload[40..44], b"Dut\0");
        }
        let frame = Frame::new(Format::Ib, frame_of(&reply));
        writer.write(&frame, Duration::ZERO).unwrap();
    }
    writer.finish().unwrap();

    let mut tshark = Command::new("tshark");
    tshark.args(["-T", "fields", "-r"]).arg(capture);
    tshark.args(FIELDS.map(|field| format!("-einfiniband.{field}")));
    let Ok(output) = tshark.output() else {
        return eprintln!("skipped: tshark is not installed");
    };
    let text = String::from_utf8(output.stdout).unwrap();
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let node = "0x0000000000200001 0x0008";
    let port = |state| format!("0x0015 0x8000 0x0002 0x0001 0x0{state} 0x04 0x02");
    let expected = [
        format!("0x0011 0x8000 {node}"),
        "0x0010 0x8000 Dut".into(),
        "0x0015 0x8000 0x0000 0x0000 0x02 0x05 0x02".into(),
        "0x0016 0x8000".into(),
        port(2),
        port(2),
        port(3),
        port(4),
        format!("0x0011 0x0000 {node}"),
        port(4),
        format!("0x0011 0x8000 {node}"),
        "0x0010 0x8000 Dut".into(),
        port(4),
        "0x0001 0x0000".into(),
        "0x0012 0x0000 15 14".into(),
        "0x0000 0x0000".into(),
        "0x0000 0x0000".into(),
    ];
    assert_eq!(Vec::from_iter(text.lines().map(words)), expected);
}

/// As IPoIB's connected mode listens.
const IPOIB: &str = "
    [port]
    lid = 1
    gids = 'fe80::2:c902:20:b4dd'
    [[qp]]
    number = 0xfc0407
    transport = 'rc'
    max_rd_atomic = 0
    rnr_retry = 0
    timeout = 15
    [[listen]]
    service_id = '0x1000000000000404'
    qps = 0xfc0407
    private_data = '000004040000fff4'";

/// The REP of the Verilog, which is the model's but for what each draws at random.
fn reply(twins: &mut Twins, req: &Packet) -> Packet {
    twins.arrive(req);
    let [found, expected] = twins.outputs().map(|mut all| {
        let mut rep = all.pop().unwrap();
        let mad = Draft(rep.payload).with("local_comm_id", 0u8);
        rep.payload = mad.with("starting_psn", 0u8).0;
        rep
    });
    assert_eq!(frame_of(&found), frame_of(&expected));
    found
}

#[test]
fn a_listener_may_have_a_whole_service_id() {
    let twins = &mut Twins::new(IPOIB, 2);
    let req = |id: u64| {
        let req = Draft::cm("REQ", id).with("service_id", id).with("mtu", 4u8);
        packet_of(
            &req.with("p_key", 0xffffu16)
                .with_bytes("private_data", b"raw"),
            1,
        )
    };
    for other in [0x0106_0404, 0x1000_0000_0001_0404, 0x1100_0000_0000_0404] {
        assert_eq!(
            get(
                &Draft(twins.exchange(&req(other)).unwrap().payload),
                "reason"
            ),
            8
        );
    }
    let rep = reply(twins, &req(0x1000_0000_0000_0404));
    assert_eq!(Mad::of(&rep).unwrap().name(), Some("REP"));
}

#[test]
fn the_rep_to_a_real_adapter_agrees_with_the_real_one() {
    let capture = path("../../shared/captures/infiniband.pcap");
    if !capture.exists() {
        return eprintln!("skipped: there is no {}", capture.display());
    }
    let all = packets(&capture);
    let named = |name| {
        all.iter()
            .find(|it| Mad::of(it).is_some_and(|mad| mad.name() == Some(name)))
    };
    let (req, mut real) = (named("REQ").unwrap(), named("REP").unwrap().clone());
    let ours = reply(&mut Twins::new(IPOIB, 3), req);
    // Its own choices: the IDs and PSNs, a shared receive queue, and a node GUID that is not its port's.
    let mad = Draft(real.payload)
        .with("local_comm_id", 0u8)
        .with("starting_psn", 0u8);
    real.payload = mad
        .with("srq", 0u8)
        .with("local_ca_guid", 0x0002_c902_0020_b4ddu64)
        .0;
    let bth = real.bth.as_mut().unwrap();
    (bth.psn, bth.mig_req) = (0, true);
    assert_eq!(hex::encode(frame_of(&ours)), hex::encode(frame_of(&real)));
}
