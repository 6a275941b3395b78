//! What only the segmented cores have, beyond the conformance suite.

use ibforge_hdl::Config;
use ibforge_sim::bench::Bench;
use ibforge_sim::stream::{Frame, Pace};
use ibforge_testbench::bus::{self, Stream};
use ibforge_testbench::dut::{Dut, Side};

use crate::support::ibforge;

/// Sends frames down a RoCE core's bypass, and returns those that come out.
fn bypass(side: Side, frames: &[Frame]) -> Vec<Frame> {
    // The same core as `conform::segmented_roce_reduced`, so it is compiled once.
    let options = "segmented = true\nlink = 'roce'\ntransports = ['ud']\ngrh = false\n\
                   ipv6 = false\nvlan_tags = 1\nsideband = 9";
    let config = Config::from_toml(options).unwrap();
    let dut = Dut::generated(&config, side).unwrap();
    let mut bench = Bench::new(dut.start(1, None).unwrap(), 1);
    let (input, output) = match side {
        Side::Rx => (Stream::Main, Stream::Bypass),
        Side::Tx => (Stream::Bypass, Stream::Main),
    };
    let source = bus::source(&mut bench, &config, input, Pace::FULL).unwrap();
    let sink = bus::sink(&mut bench, &config, output, Pace::pausing(30, 3)).unwrap();
    bench.reset().unwrap();
    frames
        .iter()
        .for_each(|frame| bench[source].push(frame.clone()));
    bench.settle().unwrap();
    let received = bench[sink].received.drain(..);
    received.map(|(frame, _)| frame).collect()
}

#[test]
fn broken_framing_on_the_bypass_marks_that_frame_alone() {
    // The driver turns a hole in the first segment into a lost start or end mark, and one in the
    // second into a disabled segment. The builder frames by end marks, so it gets only the latter.
    for (side, holes) in [(Side::Rx, &[0, 16][..]), (Side::Tx, &[16])] {
        let sound = |len: usize| Frame::new(vec![len as u8; len]);
        let pairs = (33..130).flat_map(|len| holes.iter().map(move |&hole| (len, hole)));
        let frames = pairs.flat_map(|(len, hole)| {
            [
                Frame {
                    holes: vec![hole],
                    ..sound(len)
                },
                sound(len - 32),
            ]
        });
        let frames: Vec<Frame> = frames.collect();
        let received = bypass(side, &frames);
        assert_eq!(received.len(), frames.len(), "{side}");
        for (sent, got) in frames.iter().zip(received) {
            assert_eq!(got.error, !sent.is_packed(), "{side}: {sent:?}");
            assert!(got.error || got.data == sent.data, "{side}: {sent:?}");
        }
    }
}

#[test]
fn omni_path_has_no_segmented_core() {
    ibforge(&["conform", "--segmented", "--link", "opa"], b"")
        .refused(&["no segmented", "--link opa"]);
}
