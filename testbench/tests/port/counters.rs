//! Counters at their limits, and what a write does to them.

use ibforge_hdl::registers::Access;
use ibforge_sim::stream::Frame;
use ibforge_testbench::port::{Rig, request};

use crate::{FULL, Fixture, HALTING, UC, UD, count, fixtures};

#[test]
fn standard_counters_saturate_and_a_write_clears_one() {
    for mut port in fixtures().take(1) {
        let mut board = port.start(FULL);
        let mut packet = port.packet(UD, 0);
        packet.set("bth", "p_key", 0x8123).unwrap();
        let wire = port.traffic.wire(&packet);
        for index in 0..65_540 {
            board.arrive(index, wire.clone()).unwrap();
            board.readings.clear();
        }
        let counts = board.finish().unwrap();
        let names = ["bad_pkey", "p_key_violations", "port_rcv_constraint_errors"];
        assert_eq!(
            names.map(|name| count(&counts, name)),
            [65_540, 0xffff, 0xff]
        );
        let addresses = [port.at("count", 0, names[1]), port.at("count", 0, names[2])];
        board.rig.write(&[(addresses[0], 0x1234)]).unwrap();
        assert_eq!(
            addresses.map(|address| board.rig.read(address).unwrap()),
            [0, 0xff]
        );
    }
}

/// A port in which every counter has counted.
fn after_everything(port: &mut Fixture) -> Rig<'static> {
    let mut rig = port.start(HALTING).rig;
    rig.recv().stalled = true;
    if let Some(bypass) = rig.bypass_out() {
        bypass.stalled = true;
    }
    for _ in 0..40 {
        rig.send().push(request(&port.traffic.message()));
    }
    let mut spoiled = request(&port.message(UC, 5));
    spoiled.fields.insert("length".into(), 6);
    rig.send().push(spoiled);
    if let Some(bypass) = rig.bypass_in() {
        bypass.push(Frame::new(vec![0xee; 20_000]));
        (0..9).for_each(|_| rig.rx().push(Frame::new(vec![0xee; 4000])));
    }
    for _ in 0..700 {
        rig.rx().push(port.traffic.arrival());
        rig.rx().push(port.traffic.random.damaged().frame);
    }
    rig.bench.settle().unwrap();
    rig
}

#[test]
fn a_write_clears_its_counter_and_no_other() {
    for mut port in fixtures() {
        let mut counters = Vec::new();
        for block in &port.dut.registers.blocks {
            let own = block.registers.iter();
            let own = own.filter(|register| matches!(register.access, Access::Counter { .. }));
            counters.extend(own.map(|register| (register.name, block.address(0, register))));
        }
        // In both orders, since a counter that is already clear shows nothing.
        for _ in 0..2 {
            let mut rig = after_everything(&mut port);
            let read_all = |rig: &mut Rig| {
                Vec::from_iter(
                    counters
                        .iter()
                        .map(|&(name, at)| (name, rig.read(at).unwrap())),
                )
            };
            let mut counts = read_all(&mut rig);
            assert!(counts.iter().all(|&(_, count)| count > 0), "{counts:?}");
            for (position, &(_, address)) in counters.iter().enumerate() {
                rig.write(&[(address, 0x1234)]).unwrap();
                counts[position].1 = 0;
                assert_eq!(read_all(&mut rig), counts);
            }
            counters.reverse();
        }
    }
}
