//! The top level of a board in Verilator, watched through its pins alone.

use ibforge_sim::{Design, Simulator};
use ibforge_synth::board::{Project, STAND_INS};

use crate::{SMALL, board, project};

/// A fast UART keeps the runs short.
const CYCLES_PER_BIT: usize = 20;

struct Bench(Simulator);

#[derive(Debug)]
struct Status {
    word: String,
    good: u64,
    injected: u64,
    caught: u64,
    failed: u64,
}

fn fast_project(name: &str, config: &str) -> Project {
    let mut board = board(name);
    board.baud = (board.core_mhz * 1e6) as u32 / CYCLES_PER_BIT as u32;
    project(board, config)
}

impl Bench {
    /// Both boards used here have a button that is active low.
    fn power_up(project: &Project) -> Self {
        let primitives = ("stand_ins.v".into(), STAND_INS.into());
        let files = project.sources().iter().cloned().chain([primitives]);
        let model = Design::from_files(&project.top, files).build().unwrap();
        let mut bench = Self(model.start(7, None).unwrap());
        bench.set("button", true);
        bench.set("uart_rx", true);
        bench.wait(4);
        bench
    }

    fn set(&mut self, pin: &str, level: bool) {
        self.0.set(self.0.signal(pin).unwrap(), level.into());
    }

    fn get(&self, pin: &str) -> bool {
        self.0.is_high(self.0.signal(pin).unwrap())
    }

    fn wait(&mut self, cycles: usize) {
        (0..cycles).for_each(|_| self.0.step().unwrap());
    }

    fn send(&mut self, byte: u8) {
        let frame = u16::from(byte) << 1 | 1 << 9;
        for bit in 0..10 {
            self.set("uart_rx", frame >> bit & 1 == 1);
            self.wait(CYCLES_PER_BIT);
        }
    }

    /// Waits for `uart_tx` to hold `level` for `cycles` in a row.
    fn wait_for(&mut self, level: bool, cycles: usize) {
        let mut held = 0;
        for _ in 0..1000 * CYCLES_PER_BIT {
            self.wait(1);
            held = if self.get("uart_tx") == level {
                held + 1
            } else {
                0
            };
            if held == cycles {
                return;
            }
        }
        panic!("uart_tx is never {level} for {cycles} cycles");
    }

    fn receive(&mut self) -> char {
        self.wait_for(false, CYCLES_PER_BIT / 2);
        let frame = (0..9).fold(0_u16, |frame, bit| {
            self.wait(CYCLES_PER_BIT);
            frame | u16::from(self.get("uart_tx")) << bit
        });
        assert!(frame >> 8 == 1, "no stop bit");
        char::from(frame as u8)
    }

    /// The next line that starts after the pause between two.
    fn status(&mut self) -> Status {
        self.wait_for(true, 15 * CYCLES_PER_BIT);
        let line: String = (0..61).map(|_| self.receive()).collect();
        let words: Vec<_> = line
            .strip_suffix('\r')
            .expect(&line)
            .split([' ', '='])
            .collect();
        let [
            word,
            "good",
            good,
            "injected",
            injected,
            "caught",
            caught,
            "failed",
            failed,
        ] = words[..]
        else {
            panic!("unexpected line {line:?}");
        };
        let [good, injected, caught, failed] =
            [good, injected, caught, failed].map(|digits| u64::from_str_radix(digits, 16).unwrap());
        Status {
            word: word.into(),
            good,
            injected,
            caught,
            failed,
        }
    }

    /// Reads until the error that the test injects by itself has been caught.
    fn first_pass(&mut self) -> Status {
        let status = (0..4)
            .map(|_| self.status())
            .find(|status| status.word != "WAIT");
        let status = status.expect("the test leaves WAIT");
        assert_eq!(status.summary(), ("PASS", 1, 1, 0), "{status:?}");
        status
    }

    /// Pass and fail on the ECPIX-5, whose LEDs are active low.
    fn leds(&self) -> (bool, bool) {
        (!self.get("led_pass"), !self.get("led_fail"))
    }
}

impl Status {
    fn summary(&self) -> (&str, u64, u64, u64) {
        (&self.word, self.injected, self.caught, self.failed)
    }
}

#[test]
fn an_error_injected_over_the_uart_is_counted() {
    let mut bench = Bench::power_up(&fast_project("ecpix5", "width = 64"));
    assert_eq!(bench.leds(), (false, false));
    let before = bench.first_pass();
    assert_eq!(bench.leds(), (true, false));

    b"xeE".iter().for_each(|&byte| bench.send(byte));
    let after = bench.status();
    assert_eq!(after.summary(), ("PASS", 2, 2, 0));
    assert!(after.good > before.good + 200, "{before:?} {after:?}");

    bench.set("button", false);
    bench.wait(20);
    bench.set("button", true);
    assert_eq!(bench.leds(), (false, false));
    assert!(bench.status().good < before.good);
    bench.first_pass();
}

#[test]
fn the_alveo_top_level_passes_with_the_hbm_trip_pin_low() {
    let mut bench = Bench::power_up(&fast_project("u280", "width = 256"));
    assert!(!bench.get("hbm_cattrip"));
    bench.first_pass();
    assert!(!bench.get("hbm_cattrip"));
}

#[test]
fn a_payload_that_changes_under_a_right_crc_fails_the_test() {
    let mut project = fast_project("ecpix5", SMALL);
    let selftest = &mut project.files[1].1;
    let sound = ".s_axis_tdata(sent_data)";
    assert!(selftest.contains(sound));
    *selftest = selftest.replace(sound, ".s_axis_tdata(sent_data | 64'h100)");
    let mut bench = Bench::power_up(&project);
    bench.status();
    let status = bench.status();
    assert!(status.word == "FAIL" && status.failed > 0, "{status:?}");
    assert_eq!(bench.leds(), (false, true));
}
