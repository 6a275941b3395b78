//! The drivers and monitors against a small design with faults that can be switched on.

use std::{fs, thread};

use ibforge_sim::bench::{Bench, Pace};
use ibforge_sim::stream::{Axis, Frame};
use ibforge_sim::{Design, Error, Simulator};

fn slice() -> Design {
    Design::new("faulty_slice", include_str!("faulty_slice.v")).traced(true)
}

fn frames() -> Vec<Frame> {
    let frame = |length: usize| Frame {
        data: (0..length).map(|at| at as u8).collect(),
        error: length.is_multiple_of(3),
        sideband: vec![length as u8, 0x0f],
        fields: [("tag".into(), 1 << 69 | length as u128)].into(),
        holes: if length == 40 { vec![3, 38] } else { vec![] },
        empty_beat: length == 32,
    };
    (0..50).map(frame).collect()
}

/// Returns the frames that come out, and the cycles taken.
fn pass_through(sim: Simulator, fault: u128) -> Result<(Vec<Frame>, u64), Error> {
    let (mut bench, pace) = (Bench::new(sim, 1), Pace::pausing(40, 4));
    let inward = Axis::find(&bench.sim, "s_axis")?.with_fields(&bench.sim, "s_", &[]);
    let outward = Axis::find(&bench.sim, "m_axis")?.with_fields(&bench.sim, "m_", &[]);
    let (source, sink) = (
        bench.stream_source(inward, pace),
        bench.stream_sink(outward, pace),
    );
    bench.set("fault", fault)?;
    bench.sim.forbid_combinational_paths();
    bench.reset()?;
    frames()
        .into_iter()
        .for_each(|frame| bench[source].push(frame));
    bench.settle()?;
    let received = bench[sink].received.drain(..).map(|(frame, _)| frame);
    Ok((received.collect(), bench.sim.cycle()))
}

#[test]
fn frames_cross_a_sound_design_unchanged() {
    let sim = slice().build().unwrap().start(1, None).unwrap();
    assert_eq!(pass_through(sim, 0).unwrap().0, frames());
}

#[test]
fn each_broken_rule_is_named() {
    let model = slice().build().unwrap();
    for (fault, complaint) in [
        (1, "m_axis_tvalid changed while its beat waited"),
        (2, "m_axis_tdata changed while its beat waited"),
        (
            3,
            "hang: nothing has moved for 2000 cycles; the bench waits for s_axis_tready",
        ),
        (4, "s_axis_tready changed between clock edges"),
        (5, "the design called $finish"),
    ] {
        let error = pass_through(model.start(1, None).unwrap(), fault).unwrap_err();
        assert!(error.to_string().contains(complaint), "{fault}: {error}");
    }
}

#[test]
fn registers_start_from_the_seed() {
    let model = slice().build().unwrap();
    let start = |seed| {
        let mut sim = model.start(seed, None).unwrap();
        sim.reset(2).unwrap();
        sim.get(sim.signal("never_reset").unwrap())
    };
    assert_eq!(start(0), start(0));
    assert_ne!(start(0), start(1));
}

#[test]
fn waves_hold_the_ports_and_every_cycle() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("slice.vcd");
    let model = slice().build().unwrap();
    let sim = model.start(1, Some(&path)).unwrap();
    let (_, cycles) = pass_through(sim, 0).unwrap();
    let last_edge = format!("#{}", cycles * 10 - 5);
    let waves = fs::read_to_string(&path).unwrap();
    assert!(waves.contains("m_axis_tdata") && waves.contains(&last_edge));

    let nowhere = dir.path().join("missing/slice.vcd");
    let error = model.start(1, Some(&nowhere)).err().unwrap();
    assert!(error.to_string().contains("missing/slice.vcd"), "{error}");
}

#[test]
fn builds_that_start_together_both_succeed() {
    // The folder's random name keeps the design out of the cache.
    let unique = tempfile::tempdir().unwrap();
    let verilog = format!(
        "// {}\nmodule seven(input clk, output [2:0] y); assign y = 7; endmodule\n",
        unique.path().display()
    );
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let model = Design::new("seven", &verilog).build().unwrap();
                let mut sim = model.start(1, None).unwrap();
                sim.step().unwrap();
                assert_eq!(sim.get(sim.signal("y").unwrap()), 7);
                let error = sim.signal("z").unwrap_err();
                assert_eq!(error.to_string(), "seven has no port `z`");
            });
        }
    });
}

#[test]
fn a_syntax_error_comes_with_its_line() {
    let design = Design::new("wrong", "module wrong(input clk);\nassign = ;\nendmodule");
    let error = design.build().err().unwrap().to_string();
    assert!(error.contains("wrong.v:2"), "{error}");
}
