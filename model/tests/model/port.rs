//! The port's rules, each from both sides, and the port file.

use ibforge_model::address::{Lid, QKey, QpNumber};
use ibforge_model::port::{Limits, Message, Port, Refusal, Settings};
use ibforge_model::{Format, Link, Options, Parsed, Verdict};

const FILE: &str = r#"[port]
lid = 8
lmc = 1
mtu = 512
vls = 2
sl_to_vl = [0, 1, 2]
p_keys = [0xffff, 0x0003]
gids = ["fe80::8"]

[[qp]]
number = 0x48
transport = "ud"
p_key = 0x0003
q_key = 0x80000007
groups = ["ff12::1"]

[[qp]]
number = 0x12
transport = "uc"
peer_lid = 5
peer_qp = 0x77
send_psn = 0xffffff
"#;

const OWN: u128 = 0xfe80 << 112 | 8;
const GROUP: u128 = 0xff12 << 112 | 1;

fn read(text: &str) -> Result<Settings, String> {
    Settings::from_toml(text, Link::Ib, &Limits::default()).map_err(|error| error.to_string())
}

fn port() -> Port {
    Port::new(read(FILE).unwrap(), Limits::default(), Options::default())
}

/// An opcode, a payload length and fields, which add their headers.
type Sample = (u8, usize, Fields);
type Fields = &'static [(&'static str, u128)];

#[rustfmt::skip]
mod samples {
    use super::{GROUP, Sample};

    pub const UD: Sample = (0x64, 10, &[("bth.dest_qp", 0x48), ("bth.p_key", 0x8003), ("deth.q_key", 0x8000_0007)]);
    pub const UC: Sample = (0x24, 10, &[("bth.dest_qp", 0x12)]);
    pub const QP0: Sample = (0x64, 256, &[("lrh.vl", 15), ("bth.p_key", 0), ("deth.q_key", 5)]);
    pub const QP1: Sample = (0x64, 256, &[("bth.dest_qp", 1), ("deth.q_key", 0x8001_0000)]);
    pub const MULTICAST: Sample = (0x64, 10, &[
        ("lrh.dlid", 0xc000), ("grh.dgid", GROUP), ("bth.dest_qp", 0xff_ffff), ("bth.p_key", 0x8003), ("deth.q_key", 0x8000_0007),
    ]);
}

#[test]
fn each_check_passes_and_fails_where_it_should() {
    use Verdict::*;
    use samples::*;
    let sized = |sample: Sample, opcode, len| (opcode, len, sample.2);
    #[rustfmt::skip]
    let cases: &[(Sample, Fields, Verdict)] = &[
        (UD, &[("lrh.dlid", 9), ("lrh.vl", 1)], Ok),
        (UD, &[("lrh.dlid", 7)], BadDlid),
        (UD, &[("lrh.dlid", 10)], BadDlid),
        (UD, &[("lrh.dlid", 0xffff)], BadDlid),
        (UD, &[("lrh.vl", 2)], BadVl),
        (UD, &[("lrh.vl", 15)], BadVl),
        (UD, &[("grh.dgid", OWN)], Ok),
        (UD, &[("grh.dgid", OWN + 1)], BadDgid),
        (UD, &[("grh.dgid", GROUP)], BadQp),
        (UD, &[("lrh.slid", 0xffff)], BadQp),
        (UD, &[("bth.dest_qp", 0x58)], BadQp),
        (UD, &[("bth.dest_qp", 0x12)], BadQp),
        (UD, &[("bth.p_key", 0x0003)], BadPkey),
        (UD, &[("bth.p_key", 0xffff)], BadPkey),
        (UD, &[("deth.q_key", 7)], BadQkey),
        (sized(UD, 0x65, 512), &[], Ok),
        (sized(UD, 0x64, 513), &[], OverMtu),
        (UC, &[("bth.p_key", 0x7fff)], Ok),
        (UC, &[("lrh.slid", 6)], BadQp),
        (sized(UC, 0x26, 512), &[("reth.dma_len", 513)], Ok),
        (sized(UC, 0x26, 512), &[("reth.dma_len", 512)], BadLength),
        (sized(UC, 0x26, 508), &[("reth.dma_len", 513)], BadLength),
        (sized(UC, 0x2a, 5), &[("reth.dma_len", 5)], Ok),
        (sized(UC, 0x2a, 5), &[("reth.dma_len", 4)], BadLength),
        (sized(UC, 0x2b, 5), &[("reth.dma_len", 0x1_0005)], BadLength),
        (sized(UC, 0x28, 1), &[], Ok),
        (sized(UC, 0x28, 0), &[], BadLength),
        (sized(UC, 0x80, 16), &[], BadQp),
        (QP0, &[], Ok),
        (QP0, &[("lrh.dlid", 0xffff), ("lrh.slid", 0xffff)], Ok),
        (QP0, &[("lrh.vl", 0)], BadVl),
        (QP0, &[("lrh.dlid", 0xc000)], BadVl),
        (QP0, &[("grh.dgid", OWN)], BadVl),
        (sized(QP0, 0x64, 255), &[], BadQp),
        (QP1, &[("bth.p_key", 0x8003)], Ok),
        (QP1, &[("bth.p_key", 0x8004)], BadPkey),
        (QP1, &[("deth.q_key", 0x0001_0000)], BadQkey),
        (sized(QP1, 0x65, 256), &[], BadQp),
        (MULTICAST, &[], Ok),
        (MULTICAST, &[("grh.dgid", GROUP + 1)], BadDgid),
        (MULTICAST, &[("lrh.dlid", 8)], BadQp),
        (MULTICAST, &[("bth.dest_qp", 0x48)], BadQp),
        (MULTICAST, &[("bth.p_key", 0xffff)], BadPkey),
        (MULTICAST, &[("deth.q_key", 0)], BadQkey),
    ];
    for &((opcode, len, fields), changes, expected) in cases {
        let mut packet = crate::packet(Format::Ib, opcode, &[], len);
        // The class of a directed-route management packet.
        packet.payload.fill(0x81);
        for (path, value) in [&[("lrh.dlid", 8), ("lrh.slid", 5)], fields, changes].concat() {
            let (header, name) = path.split_once('.').unwrap();
            packet.set(header, name, value).unwrap();
        }
        let verdict = port().receive(&Parsed::new(Ok, packet)).verdict;
        assert_eq!(
            verdict, expected,
            "{opcode:#x}, {len} bytes, {fields:x?}, {changes:x?}"
        );
    }
}

#[test]
fn a_write_is_cut_at_the_mtu() {
    let mut message = Message::new(QpNumber(0x12), vec![1; 1025]);
    (message.write, message.immediate, message.solicited) = (Some((0x1000, 9)), Some(3), true);
    let packets = port().send(&message).unwrap();
    let brief = |packet: &ibforge_model::Packet| {
        let bth = packet.bth.unwrap();
        (bth.opcode.0, bth.psn, bth.se, packet.payload.len())
    };
    let expected = [
        (0x26, 0xff_ffff, false, 512),
        (0x27, 0, false, 512),
        (0x29, 1, true, 1),
    ];
    assert_eq!(packets.iter().map(brief).collect::<Vec<_>>(), expected);
    let (lrh, bth) = (packets[1].lrh.unwrap(), packets[1].bth.unwrap());
    assert_eq!(
        (
            lrh.slid,
            lrh.dlid,
            bth.dest_qp,
            packets[0].reth.unwrap().dma_len
        ),
        (8, 5, 0x77, 1025)
    );
}

#[test]
fn a_datagram_gets_its_lane_and_keys() {
    let sent = |qp, sl, q_key, len| {
        let mut message = Message::new(QpNumber(qp), vec![0; len]);
        (message.peer.lid, message.peer.sl, message.q_key) = (Lid(5), sl, QKey(q_key));
        let packet = port().send(&message)?.remove(0);
        Ok((
            packet.lrh.unwrap().vl,
            packet.bth.unwrap().p_key,
            packet.deth.unwrap().q_key,
        ))
    };
    assert_eq!(sent(0x48, 1, 5, 512), Ok((1, 3, 5)));
    assert_eq!(sent(0x48, 0, 0x8001_0000, 0), Ok((0, 3, 0x8000_0007)));
    assert_eq!(sent(0, 1, 0, 256), Ok((15, 0xffff, 0)));
    assert_eq!(sent(1, 0, 1 << 31, 256), Ok((0, 0xffff, 0x8001_0000)));
    assert_eq!(sent(0x48, 0, 5, 513), Err(Refusal::TooLong));
    assert_eq!(sent(0x48, 2, 5, 1), Err(Refusal::NoRoute));
    assert_eq!(sent(0x58, 0, 5, 1), Err(Refusal::BadQp));
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let quoted = FILE
        .replace("= 0x48", "= \"0x48\"")
        .replace("[\"fe80::8\"]", "'fe800000:00000000:00000000:00000008'");
    let shouted = FILE
        .replace("port]", "PORT]")
        .replace("lid", "LID")
        .replace("\"ud\"", "\"UD\"");
    for text in [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n\r\n"),
        quoted,
        shouted,
    ] {
        assert_eq!(read(&text), read(FILE), "{text}");
    }
}

#[test]
fn a_wrong_file_gets_its_line_and_key() {
    #[rustfmt::skip]
    let cases = [
        ("lid = 8", "lid = 9", "line 2: port.lid: with LMC 1"),
        ("lid = 8", "lid = 0xc000", "line 2: port.lid: 49152 is multicast"),
        ("lid = 8", "lid = 70000", "line 2: port.lid:"),
        ("lid = 8", "lid = -1", "line 2: port.lid:"),
        ("lid = 8", "lid = ", "line 2: lid:"),
        ("lid = 8", "", "line 1: port.lid: it is missing"),
        ("lmc = 1", "lcm = 1", "line 3: port.lcm: unknown key"),
        ("lmc = 1", "LID = 8", "line 3: port.lid: it is given twice"),
        ("lmc = 1", "lmc = 8", "line 3: port.lmc: 8 is not a number from 0 to 7"),
        ("lmc = 1", "mac = '02:00:00:00:00:01'", "line 3: port.mac: this port's link is InfiniBand"),
        ("mtu = 512", "mtu = 8192", "line 4: port.mtu:"),
        ("vls = 2", "vls = 2.0", "line 5: port.vls:"),
        ("0x0003]", "\n0x8000]", "line 8: port.p_keys: 0x8000 is invalid"),
        ("0x0003]", "1, 2, 3, 4, 5, 6, 7, 8]", "line 7: port.p_keys: the table is full at 8; --p-keys"),
        ("fe80::8", "fe80:8", "line 8: port.gids:"),
        ("fe80::8", "ff12::8", "line 8: port.gids: ff12::8 is not a unicast"),
        ("number = 0x48", "number = 1", "line 11: qp.number: 0x000001 is reserved"),
        ("\"ud\"", "\"dc\"", "line 12: qp.transport:"),
        ("q_key = 0x80000007", "peer_lid = 3", "line 14: qp.peer_lid: only a connected QP"),
        ("ff12::1", "fe80::1", "line 15: qp.groups: fe80::1 is not a multicast"),
        ("number = 0x12", "number = 0x48", "line 18: qp.number: QP 0x000048 is already on line 11"),
        ("number = 0x12", "number = 0x148", "line 18: qp.number: QP 0x000148 collides with QP 0x000048 on line 11"),
        ("peer_qp = 0x77", "mtu = 1024", "line 21: qp.mtu: 1024 is over the port's"),
        ("peer_qp = 0x77", "groups = ['ff12::1']", "line 21: qp.groups: only a UD QP"),
        ("peer_qp = 0x77", "peer_tclass = 1", "line 21: qp.peer_tclass: it needs peer_gid"),
        ("0xffffff", "0x1000000", "line 22: qp.send_psn:"),
    ];
    for (right, wrong, start) in cases {
        let error = read(&FILE.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.starts_with(start), "{wrong}: {error}");
    }
    assert_eq!(read("").unwrap_err(), "line 1: port: it is missing");
}
