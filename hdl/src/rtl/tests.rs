//! What the layer refuses, and how it prints what it accepts.

use super::{Bundle, Design, Expr, Module, Stream, bundle, lit, named, ones, states, zeros};

bundle! {
    struct Pins {
        key: Expr,
        seen: Expr,
    }
}

fn module() -> Module {
    Module::new("top", "A test.")
}

fn leaf() -> Design<Pins> {
    let m = Module::new("leaf", "A leaf.");
    let key = m.input("key", 8, "");
    let seen = m.output("seen", m.reg("held", &key), "");
    m.finish(Pins { key, seen })
}

fn verilog(m: &Module) -> String {
    m.finish(()).core("").verilog
}

#[test]
#[should_panic(expected = "top: nothing drives one_key")]
fn an_open_input_of_an_instance_is_refused() {
    let m = module();
    m.instance("one", &leaf());
    verilog(&m);
}

#[test]
#[should_panic(expected = "one_key has 8 bits, and is given 7")]
fn a_wrong_width_is_refused() {
    let m = module();
    m.assign(&m.instance("one", &leaf()).key, zeros(7));
}

#[test]
#[should_panic(expected = "one_seen has two drivers")]
fn a_second_driver_is_refused() {
    let m = module();
    m.assign(&m.instance("one", &leaf()).seen, zeros(8));
}

#[test]
#[should_panic(expected = "is a signal of another module")]
fn a_pin_of_the_design_is_not_one_of_its_instance() {
    let m = module();
    m.output("out", leaf().pins.seen, "");
    verilog(&m);
}

#[test]
#[should_panic(expected = "only one side has")]
fn a_part_that_one_side_lacks_is_refused() {
    let m = module();
    Some(m.later_wire("tag", 1)).connect(&m, &None);
}

#[test]
#[should_panic(expected = "nothing drives ready")]
fn a_stream_that_nobody_takes_is_refused() {
    let m = module();
    let stream = Stream::new(
        &m,
        "work",
        m.input("go", 1, ""),
        &m.later_wire("ready", 1),
        (),
    );
    m.output("moves", stream.moves(), "");
    verilog(&m);
}

#[test]
fn a_tie_off_is_written_out_and_a_module_is_printed_once() {
    let (m, leaf) = (module(), leaf());
    for name in ["one", "two"] {
        m.assign(&m.instance(name, &leaf).key, zeros(8));
    }
    let text = verilog(&m);
    assert_eq!(
        (
            text.matches(".key(8'h0)").count(),
            text.matches("module leaf (").count()
        ),
        (2, 1)
    );
}

fn crossing(carry: impl Fn(&Module, &Expr) -> Expr) -> String {
    let m = module();
    let near = m.reg("near", m.input("a", 1, ""));
    let other = m.clocked_by(&m.input("clk2", 1, ""), &m.input("rst2", 1, ""));
    m.output("b", carry(&m, &m.wire("inverted", !near)), "");
    drop(other);
    verilog(&m)
}

#[test]
#[should_panic(expected = "far reads near, which follows another clock")]
fn an_unguarded_clock_crossing_is_refused() {
    crossing(|m, near| m.reg("far", near));
}

#[test]
fn a_synchroniser_follows_the_other_clock() {
    let text = crossing(|m, near| m.synchronise("far", near));
    assert!(
        text.contains("always @(posedge clk2) begin\n        far_sync1 <= inverted;"),
        "{text}"
    );
}

states! {
    enum Door {
        Shut,
        HalfOpen,
    }
}

#[test]
#[should_panic(expected = "nothing leads to state HalfOpen of door")]
fn a_state_that_is_never_entered_is_refused() {
    let m = module();
    m.machine("door")
        .moves(&m, [(Door::HalfOpen, ones(1), Door::Shut)]);
}

#[test]
fn a_submodule_has_its_ports_its_latency_and_its_names() {
    let m = module();
    let code = m.input("code", 4, "The code");
    let scope = m.nest("lock", "Opens for one code.");
    scope.latency(1);
    let door = m.machine("door");
    door.moves(
        &m,
        [(
            Door::Shut,
            code.equals(named("secret", 4, 9)),
            Door::HalfOpen,
        )],
    );
    let is_open = m.wire("is_open", door.is(Door::HalfOpen));
    m.reg("never_read", lit(4, 1) ^ &code);
    drop(scope);
    m.output("open", is_open, "");
    let text = verilog(&m);
    for part in [
        "top_lock lock_inst (\n        .clk(clk), .rst(rst), .code(code),\n        .door(door)\n",
        "// top_lock: Opens for one code.\n// Latency: 1 cycle.\nmodule top_lock (",
        "localparam [0:0] DOOR_HALF_OPEN = 1'b1;",
        "if (code == SECRET) begin",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    assert!(!text.contains("never_read"));
}
