//! The segmented bus, and the stimulus from which saved failures replay.

use ibforge_sim::bench::{Bench, Pace, fields};
use ibforge_sim::stream::{Axis, Frame, Segmented};
use ibforge_sim::{Design, Error};

use crate::assert_fails;

const PACE: Pace = Pace::pausing(30, 4);

fn start() -> Result<Bench, Error> {
    Bench::start(&Design::new("shapes", include_str!("shapes.v")), 77)
}

fn sound(len: usize) -> Frame {
    Frame {
        fields: fields([("tag", len as u128), ("sum", 3 * len as u128)]),
        ..Frame::new((0..len).map(|at| at as u8).collect())
    }
}

fn any(len: usize) -> Frame {
    Frame {
        error: len % 7 == 3,
        sideband: vec![len as u8, 5],
        holes: Vec::from_iter((len % 5 == 4).then_some(len / 3)),
        empty_beat: len % 16 == 8,
        ..sound(len)
    }
}

#[test]
fn a_seed_gives_the_stimulus_that_it_gave_in_the_first_release() -> Result<(), Error> {
    let mut bench = start()?;
    let plain = Axis::find(&bench.sim, "s_axis")?.with_fields(&bench.sim, "s_", &["sum"]);
    let sources = [
        bench.stream_source(plain, PACE),
        bench.stream_source(Segmented::find(&bench.sim, "w", &[])?, PACE),
        bench.stream_source(Segmented::find(&bench.sim, "u", &["sum"])?, PACE),
    ];
    let wary = Pace {
        waits_for_valid: true,
        ..PACE
    };
    bench.stream_sink(Axis::find(&bench.sim, "m_axis")?, wary);
    bench.set("v_axis_tready", 1)?;
    for cycles in [150, 37, 4000] {
        bench.reset()?;
        for source in sources {
            (0..100).for_each(|len| bench[source].push(any(len)));
        }
        bench.run(cycles)?;
    }
    assert_eq!(bench.get("digest")?, 0xf610_84bf_3e53_2a14);
    Ok(())
}

fn through_segments(fault: u128) -> Result<Vec<Frame>, Error> {
    let mut bench = start()?;
    let source = bench.stream_source(Segmented::find(&bench.sim, "u", &["sum"])?, Pace::FULL);
    let sink = bench.stream_sink(Segmented::find(&bench.sim, "v", &["sum"])?, PACE);
    bench.set("fault", fault)?;
    bench.reset()?;
    (0..200).for_each(|len| bench[source].push(sound(len)));
    bench.settle()?;
    let received = bench[sink].received.drain(..);
    Ok(received.map(|(frame, _)| frame).collect())
}

#[test]
fn segments_carry_frames_and_each_broken_rule_is_named() {
    assert_eq!(
        through_segments(0).unwrap(),
        Vec::from_iter((0..200).map(sound))
    );
    for (fault, complaint) in [
        (1, "v_axis_tvalid is high with no segment enabled"),
        (2, "v_axis_tdata changed while its beat waited"),
        (3, "v_tag changed while its beat waited"),
        (4, "v_axis_tuser_sop of segment 0 is missing"),
        (5, "inside a packet"),
    ] {
        assert_fails(through_segments(fault), complaint);
    }
}
