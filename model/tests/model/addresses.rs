use std::net::IpAddr;
use std::time::Duration;

use ibforge_model::address::*;
use ibforge_model::{Format, Packet, Verdict};

use crate::packet;

#[test]
fn guids_and_gids_parse_in_every_spelling() {
    let guid = Guid::new(0x0002C9, 0x02_0024_F636).unwrap();
    let gid = Gid::new(Gid::DEFAULT_PREFIX, guid);
    for (style, guid_text, gid_text) in [
        (
            Style::Ibstat,
            "0x0002c9020024f636",
            "fe80:0000:0000:0000:0002:c902:0024:f636",
        ),
        (
            Style::Wireshark,
            "00:02:c9:02:00:24:f6:36",
            "fe80::2:c902:24:f636",
        ),
        (
            Style::Ipxe,
            "0002c902:0024f636",
            "fe800000:00000000:0002c902:0024f636",
        ),
    ] {
        assert_eq!([guid.spell(style), gid.spell(style)], [guid_text, gid_text]);
        assert_eq!(
            (guid_text.parse(), gid_text.to_uppercase().parse()),
            (Ok(guid), Ok(gid))
        );
    }
    assert_eq!("0002:c902:0024:f636".parse(), Ok(guid));
    assert_eq!(
        (guid.company_id(), guid.identifier()),
        (0x0002C9, 0x02_0024_F636)
    );
    for bad in [
        "",
        "12",
        "0x",
        "0x+1",
        "0x10002c9020024f636",
        "2:c902:24:f636",
        "0002c902:0024f63g",
    ] {
        assert!(
            bad.parse::<Guid>().is_err() && (bad.len() == 19 || bad.parse::<Gid>().is_err()),
            "{bad}"
        );
    }
    assert_eq!(
        Guid::from_mac([0x7C, 0xFE, 0x90, 0x75, 0x3C, 0xD8]),
        Guid(0x7EFE_90FF_FE75_3CD8)
    );
}

#[test]
fn ip_groups_map_to_gids_and_back() {
    for (ip, gid) in [
        ("255.255.255.255", "ff12:401b:8001::ffff:ffff"),
        ("239.255.0.1", "ff12:401b:8001::fff:1"),
        ("ff02::1:ff24:f636", "ff12:601b:8001::1:ff24:f636"),
    ] {
        let ip: IpAddr = ip.parse().unwrap();
        let mapped = Gid::ipoib(ip, PKey(1), Scope::Link);
        assert_eq!(
            (mapped.to_string().as_str(), mapped.ip_group()),
            (gid, Some(ip))
        );
    }
}

#[test]
fn gids_are_described() {
    for (gid, words) in [
        (
            "ff12:401b:ffff::1",
            "multicast, link scope, transient, IPv4 group 224.0.0.1, P_Key 0xffff",
        ),
        ("ff0e::1", "multicast, global scope, permanent"),
        (
            "fec0:0:0:7::1",
            "unicast, site-local, subnet 7, GUID 0x0000000000000001",
        ),
        ("10.0.0.1", "IPv4 address 10.0.0.1"),
    ] {
        assert_eq!(gid.parse::<Gid>().unwrap().describe(), words);
    }
}

#[test]
fn lids_have_ranges_and_path_bits() {
    use LidKind::*;
    let kinds = [0, 1, 0xBFFF, 0xC000, 0xFFFE, 0xFFFF].map(|lid| Lid(lid).kind());
    assert_eq!(
        kinds,
        [Reserved, Unicast, Unicast, Multicast, Multicast, Permissive]
    );
    assert_eq!((Lid(0x47).base(3), Lid(0x47).path_bits(3)), (Lid(0x40), 7));
    assert!(Lid(0x47).belongs_to(Lid(0x40), 3) && !Lid(0x48).belongs_to(Lid(0x40), 3));
    assert_eq!(("4".parse(), "0x0004".parse()), (Ok(Lid(4)), Ok(Lid(4))));
    assert!("65536".parse::<Lid>().is_err());

    assert!((0..=u16::MAX).all(|lid| OpaLid::from(Lid(lid)).to_9b() == Some(Lid(lid))));
    assert_eq!(OpaLid::from(Lid(0xC005)), OpaLid(0xF0_0005));
    assert_eq!(
        [0xC000, 0xF0_3FFF, 0xF8_0000].map(|lid| OpaLid(lid).to_9b()),
        [None; 3]
    );
    assert_eq!(
        OpaLid::from_gid("fe80::6:6a00:12:3456".parse().unwrap()),
        Some(OpaLid(0x12_3456))
    );
}

#[test]
fn keys_follow_their_rules() {
    let talk = |a, b| PKey(a).matches(PKey(b));
    assert!(talk(0xFFFF, 0x7FFF) && talk(0x0001, 0x8001) && talk(0x8001, 0x8001));
    assert!(!talk(0x7FFF, 0x7FFF) && !talk(0x8001, 0x8002) && !talk(0x8000, 0x8000));
    assert_eq!(
        [0x7FFF_FFFF, 0x8000_0000].map(|key| QKey(key).on_send(QKey(5)).0),
        [0x7FFF_FFFF, 5]
    );
    let senders = JoinState::SEND_ONLY_FULL_MEMBER | JoinState::SEND_ONLY_NON_MEMBER;
    assert!(!senders.receives() && JoinState::NON_MEMBER.receives());
    assert_eq!(
        senders.describe(),
        "send-only non-member, send-only full member"
    );
}

#[test]
fn codes_stand_for_sizes_times_and_services() {
    let mtu: Mtu = "4096".parse().unwrap();
    assert_eq!(
        (mtu.code(), [0, 4096, 4097].map(|len| mtu.packets(len))),
        (5, [1, 1, 2])
    );
    assert_eq!(
        [0, 7, 8].map(|code| Mtu::from_code(code).map(Mtu::bytes)),
        [None, Some(10_240), None]
    );
    assert_eq!(Timeout(14).duration(), Duration::from_nanos(67_108_864));
    assert_eq!(Timeout::at_least(Duration::from_secs(1)), Some(Timeout(18)));
    assert_eq!(ServiceId::from_ip(6, 0x1C06), ServiceId(0x0106_1C06));
    assert_eq!(ServiceId(0x0111_0035).describe(), "UDP port 53");
    assert_eq!(
        ServiceId(0x1000_0000_0111_0035).describe(),
        "external service 0x1110035"
    );
}

#[test]
fn an_omnipath_port_checks_addressing() {
    let long = |slid, dlid, sc, p_key, qp| {
        let mut packet = Packet::new(Format::Opa16b);
        for (name, value) in [("slid", slid), ("dlid", dlid), ("sc", sc), ("p_key", p_key)] {
            packet.set("opa16b", name, value).unwrap();
        }
        packet.set("opa_fm", "dest_qp", qp).unwrap();
        OpaLid(0x12_3450).receive(2, &packet)
    };
    assert_eq!(long(1, 0x12_3453, 0, 1, 1), Verdict::Ok);
    assert_eq!(long(1, 0xF8_0000, 0, 1, 9), Verdict::Ok);
    assert_eq!(long(1, 0xFF_FFFF, 15, 0x7FFF, 0), Verdict::Ok);
    assert_eq!(long(0, 0x12_3450, 0, 1, 9), Verdict::BadDlid);
    assert_eq!(long(1, 0x12_3454, 0, 1, 9), Verdict::BadDlid);
    assert_eq!(long(1, 0xFF_FFFF, 31, 0xFFFF, 9), Verdict::BadDlid);
    assert_eq!(long(1, 0xF0_0000, 15, 0xFFFF, 0), Verdict::BadVl);
    assert_eq!(long(1, 0x12_3450, 0, 0xFFFF, 0), Verdict::BadVl);
    assert_eq!(long(1, 0x12_3450, 15, 0xFFFF, 1), Verdict::BadVl);
    assert_eq!(long(1, 0x12_3450, 15, 0x8001, 0), Verdict::BadPkey);

    let mut short = packet(Format::Opa9b, 0x64, &[], 0);
    short.update(|field| {
        if matches!(field.name, "vl" | "slid" | "dlid") {
            15
        } else {
            field.value
        }
    });
    assert_eq!(OpaLid(15).receive(0, &short), Verdict::Ok);
    short.set("lrh", "sc4", 1).unwrap();
    assert_eq!(OpaLid(15).receive(0, &short), Verdict::BadVl);
}
