use std::time::Duration;

use ibforge_model::record::{self, Entry, Record};
use ibforge_model::{Error, Format, Link, Options, Verdict, emit, parse};

use crate::{frame, packet, verdict};

const ACK: &str = concat!(
    r#"{"index":11,"verdict":"ok","icrc_ok":true,"vcrc_ok":true,"#,
    r#""lrh":{"vl":0,"lver":0,"sl":0,"lnh":2,"dlid":4,"pkt_len":7,"slid":1},"#,
    r#""bth":{"opcode":17,"se":0,"mig_req":1,"pad_cnt":0,"tver":0,"p_key":65535,"fecn":0,"becn":0,"#,
    r#""dest_qp":8848392,"ack_req":0,"psn":13896277},"aeth":{"syndrome":31,"msn":1},"payload":""}"#,
);

fn read(text: &str) -> Result<Entry, Error> {
    record::read(text, Link::Ib, &Options::default())
}

#[test]
fn a_record_has_its_documented_form() {
    let ack = frame(
        Format::Ib,
        "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081",
    );
    assert_eq!(
        Record::new(11, &parse(&ack, &Options::default()))
            .frame(&ack)
            .to_string(),
        ACK
    );
    assert_eq!(read(ACK).unwrap().frame, ack);
}

#[test]
fn spellings_and_defaults_give_the_same_packet() {
    let terse = r#"{"LRH":{"DLID":"0X4","slid":"1"},"reth":null,"aeth":{"syndrome":"0x1f","msn":1.0},
        "bth":{"opcode":"rc-ack","mig_req":true,"dest_qp":"0x870408","psn":13896277}}"#;
    for text in [
        terse,
        &format!("\u{feff} {ACK}\r\n"),
        &ACK.replace("\"ok\"", "\"OK\""),
    ] {
        assert_eq!(read(text), read(ACK));
    }
    let timed = read(r#"{"time":"12.000000034","bth":{},"payload":"01:02 0A0b"}"#).unwrap();
    assert_eq!(timed.time, Some(Duration::new(12, 34)));
    assert_eq!(timed.packet.unwrap().payload, [1, 2, 10, 11]);
}

#[test]
fn the_keys_tell_the_format() {
    for (text, format) in [
        (r#"{"bth":{},"udp":{}}"#, Format::Roce),
        (r#"{"bth":{},"lrh":{"sc4":1}}"#, Format::Opa9b),
        (r#"{"bth":{},"format":"16B"}"#, Format::Opa16b),
        (r#"{"opa_fm":{}}"#, Format::Opa16b),
        (r#"{"flow_control":{}}"#, Format::FlowControl),
        (r#"{"grh":{},"payload":"00"}"#, Format::Ib),
    ] {
        let frame = read(text).unwrap().frame;
        assert_eq!((frame.format, verdict(&frame)), (format, Verdict::Ok));
    }
}

#[test]
fn errors_name_the_field() {
    for (text, field) in [
        (r#"{"bth":{"psn":16777216}}"#, "bth.psn"),
        (r#"{"bth":{"psn":-1}}"#, "bth.psn"),
        (r#"{"bth":{"psn":1.5}}"#, "bth.psn"),
        (r#"{"bth":{"psn":null}}"#, "bth.psn"),
        (r#"{"bth":{},"payload":null}"#, "payload"),
        (r#"{"bth":{"opcode":10},"reth":{"va":1e19}}"#, "reth.va"),
        (r#"{"bth":{"psn":"010"}}"#, "bth.psn"),
        (r#"{"bth":{"pns":1}}"#, "bth.pns"),
        (r#"{"bth":{"psn":1,"PSN":2}}"#, "JSON"),
        (r#"{"bth":{"opcode":"ud_write_only"}}"#, "bth.opcode"),
        (r#"{"bth":{"opcode":255}}"#, "bth.opcode"),
        (r#"{"bth":{"opcode":4},"deth":{}}"#, "deth"),
        (r#"{"bth":{},"rwh":{}}"#, "rwh"),
        (r#"{"bth":{},"lrh":{},"udp":{}}"#, "udp"),
        (r#"{"bth":{},"bht":{}}"#, "bht"),
        (r#"{"bth":{},"icrc":1}"#, "icrc"),
        (r#"{"bth":{},"payload":"abc"}"#, "payload"),
        (r#"{"bth":{},"grh":{"dgid":"fe80:::1"}}"#, "grh.dgid"),
        (r#"{"bth":{},"vlan":[{},{"vid":4096}]}"#, "vlan[1].vid"),
        (r#"{"bth":{"pad_cnt":0},"payload":"00"}"#, "bth.pad_cnt"),
        (r#"{"bth":{},"lrh":{"pkt_len":7}}"#, "lrh.pkt_len"),
        (r#"{"bth":{},"lrh":{"lnh":3}}"#, "lrh.lnh"),
        (r#"{"bth":{},"grh":{"pay_len":0}}"#, "grh.pay_len"),
        (r#"{"bth":{},"ipv4":{"checksum":1}}"#, "ipv4.checksum"),
        (r#"{"lrh":{}}"#, "bth"),
        ("[]", "record"),
    ] {
        assert_eq!(read(text).unwrap_err().field, field, "{text}");
    }
}

#[test]
fn a_failed_packet_never_becomes_another() {
    let mut damaged = emit(&packet(Format::Ib, 0x04, &[], 4));
    damaged.bytes[20] ^= 1;
    let parsed = parse(&damaged, &Options::default());
    let (bare, full) = (
        Record::new(1, &parsed),
        Record::new(1, &parsed).frame(&damaged),
    );

    let entry = read(&full.to_string()).unwrap();
    assert_eq!((entry.packet, &entry.frame), (None, &damaged));
    assert_eq!(read(&bare.to_string()).unwrap_err().field, "verdict");
    let edited = full.to_string().replace(r#""psn":0"#, r#""psn":1"#);
    assert_eq!(read(&edited).unwrap_err().field, "bth.psn");
    assert_eq!(
        read(r#"{"icrc_ok":false,"bth":{}}"#).unwrap_err().field,
        "icrc_ok"
    );

    let faithful = read(r#"{"verdict":"bad_tver","bth":{"tver":1}}"#).unwrap();
    assert_eq!(verdict(&faithful.frame), Verdict::BadTver);
    assert!(read(r#"{"verdict":"bad_pkey","bth":{}}"#).is_ok());
}

#[test]
fn both_zeros_of_the_ipv4_checksum_are_kept() {
    let with = |ipv4: &str| read(&format!(r#"{{"bth":{{}},"ipv4":{{{ipv4}}}}}"#)).unwrap();
    let id = with("").packet.unwrap().ipv4.unwrap().checksum;
    for checksum in [0u16, 0xFFFF] {
        let frame = with(&format!(r#""id":{id},"checksum":{checksum}"#)).frame;
        assert_eq!(frame.bytes[24..26], checksum.to_be_bytes());
        assert_eq!(verdict(&frame), Verdict::Ok);
    }
}
