use std::io::Read;

use ibforge_capture::{Error, Reader};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::Order::Little;
use crate::{ack, erf, pcap, read, read_whole, verdict};

/// The file header and one packet's record, for each container.
fn samples() -> Vec<(Vec<u8>, Vec<u8>)> {
    let in_erf = erf(21, &[1; 8], &ack(), 30);
    vec![
        (pcap(197, &[]), pcap(197, &[(&in_erf, 0)])[24..].to_vec()),
        (
            [Little.section(), Little.interface(247, 9)].concat(),
            Little.packet(0, 0, &ack()),
        ),
        (in_erf.clone(), in_erf),
    ]
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_packets_and_the_offset() {
    for (header, record) in samples() {
        let file = [&header[..], &record, &record].concat();
        let all = read_whole(file.clone());
        for len in header.len()..file.len() {
            let (whole, extra) = (
                (len - header.len()) / record.len(),
                (len - header.len()) % record.len(),
            );
            let (packets, error) = read(&file[..len]);
            assert_eq!(packets, all[..all.len() - 2 + whole]);
            match error {
                Some(Error::Truncated { offset, end }) => {
                    assert_eq!((offset as usize, end as usize), (len - extra, len));
                }
                error => assert!(error.is_none() && extra == 0, "{error:?} at {len}"),
            }
        }
    }
}

#[test]
fn an_absurd_length_is_refused_without_reading_on() {
    let pcapng = [Little.section(), Little.words(&[6, 0x7FFF_FFF0])].concat();
    let pcap = [pcap(1, &[]), Little.words(&[0, 0, 262_145, 262_145])].concat();
    for (start, offset) in [(pcap, 24), (pcapng, 28)] {
        let endless = std::io::Cursor::new(start).chain(std::io::repeat(0));
        let error = Reader::new(endless).unwrap().next().unwrap().unwrap_err();
        assert!(
            matches!(error, Error::TooLarge { offset: at, .. } if at == offset),
            "{error}"
        );
    }
    let error = Reader::new(std::io::repeat(b'0'))
        .unwrap()
        .next()
        .unwrap()
        .unwrap_err();
    assert!(error.to_string().starts_with("line 1: it is longer than"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_never_touches_earlier_packets(
        (header, record) in select(samples()),
        changes in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let good = [&header[..], &record].concat();
        let mut damaged = good.clone();
        for (at, byte) in changes {
            *at.get_mut(&mut damaged) = byte;
        }
        let (packets, _) = read([&good[..], &damaged[header.len()..], &record].concat());
        prop_assert!(packets.starts_with(&read_whole(good)));
        // Damage to the file header must not panic either.
        read(damaged).0.iter().map(verdict).for_each(drop);
    }
}
