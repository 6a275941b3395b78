use ibforge_hdl::{Config, builder, parser};
use ibforge_synth::{Design, Error, Folder, area, clock, latches};

/// 36 inputs fill two levels of six-input LUTs. The delay line is one shift register.
const PARITY: &str = "
module parity(input clk, input [35:0] word, input early, output reg odd, output late);
  reg [15:0] line;
  always @(posedge clk) odd <= ^word;
  always @(posedge clk) line <= {line[14:0], early};
  assign late = line[15];
endmodule";

fn folder() -> Folder {
    Folder::temporary().unwrap()
}

#[test]
fn area_counts_luts_shift_registers_and_levels() {
    let area = area(Design::new("parity", PARITY), &folder()).unwrap();
    assert_eq!((area.of_which_memory, area.ffs), (1, 1));
    assert_eq!((area.brams, area.dsps), (0, 0));
    assert!((8..=16).contains(&area.luts), "{area:?}");
    assert!((2..=3).contains(&area.lut_levels), "{area:?}");
}

#[test]
fn each_submodule_gets_its_registers_and_the_logic_before_them() {
    let nested = "
module narrow(input clk, input [3:0] word, output reg odd);
  always @(posedge clk) odd <= ^word;
endmodule
module outer(input clk, input [3:0] word, output odd);
  narrow deep(clk, word, odd);
endmodule
module store(input clk, input [4:0] at, input [4:0] from, input d, output q);
  reg bits [0:31];
  always @(posedge clk) bits[at] <= d;
  assign q = bits[from];
endmodule
module top(input clk, input [35:0] word, input early, output [2:0] odd, output late, output reg own);
  parity wide(clk, word, early, odd[0], late);
  outer few(clk, word[3:0] ^ early, odd[1]);
  store kept(clk, word[4:0], word[9:5], early, odd[2]);
  always @(posedge clk) own <= odd[0] & odd[1];
endmodule";
    let area = area(Design::new("top", &format!("{PARITY}{nested}")), &folder()).unwrap();
    let share = |name| area.submodules.iter().find(|it| it.name == name).unwrap();
    let [wide, few, kept] = ["wide", "few", "kept"].map(share);
    assert_eq!((area.submodules.len(), &area.submodules[0]), (3, wide));
    assert_eq!((wide.ffs, few.ffs, kept.ffs, area.ffs), (1, 1, 0, 3));
    assert!(wide.luts >= 7 && few.luts >= 1, "{area:?}");
    assert!(
        kept.luts > 0 && kept.luts == kept.of_which_memory,
        "{area:?}"
    );
    // The top has its AND gate, and the shift register that drives an output.
    assert_eq!(area.luts - wide.luts - few.luts - kept.luts, 2, "{area:?}");
}

#[test]
fn the_critical_path_runs_from_a_registered_port_and_adds_up_to_the_period() {
    let routed = clock(Design::new("parity", PARITY), 3, &folder()).unwrap();
    let path = &routed.critical_path;
    assert!(path[0].signal.contains("word"), "{path:?}");
    assert!(path[path.len() - 1].signal.contains("odd"), "{path:?}");
    let total_ns: f64 = path.iter().map(|hop| hop.logic_ns + hop.routing_ns).sum();
    assert!((total_ns - 1000.0 / routed.mhz).abs() < 0.1, "{routed:?}");
    // 37 inputs and 2 outputs are registered around the design's own 17.
    assert_eq!((routed.flip_flops.used, routed.seed), (56, 3));
}

#[test]
fn a_failure_shows_the_tools_own_words() {
    let error = latches(Design::new("broken", "module broken(;"), &folder()).unwrap_err();
    assert!(matches!(error, Error::Failed { .. }));
    assert!(error.to_string().contains("syntax error"), "{error}");
}

#[test]
fn a_latch_is_found() {
    let leaky =
        "module leaky(input open, input d, output reg q); always @* if (open) q = d; endmodule";
    assert_eq!(latches(Design::new("leaky", leaky), &folder()).unwrap(), 1);
    assert_eq!(
        latches(Design::new("parity", PARITY), &folder()).unwrap(),
        0
    );
}

#[test]
fn the_cores_infer_no_latch() {
    for config in ["width = 64", "width = 512\nsideband = 8", crate::SMALL] {
        let config = Config::from_toml(config).unwrap();
        for core in [parser(&config).unwrap(), builder(&config).unwrap()] {
            let found = latches(Design::from(&core), &folder()).unwrap();
            assert_eq!(found, 0, "{} {}", core.module, config.flags());
        }
    }
}
