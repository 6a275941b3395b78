//! Divider settings that make the core clock from the board's.

use std::ops::RangeInclusive;

use super::Board;
use crate::Error;

/// How far the clock may be from the one asked for.
const TOLERANCE: f64 = 0.001;

/// `mhz` = input / `input_divide` * `multiply` / `output_divide`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pll {
    pub input_divide: u32,
    pub multiply: f64,
    pub output_divide: u32,
    pub mhz: f64,
}

/// In MHz.
struct Limits {
    input: RangeInclusive<f64>,
    phase_detector: RangeInclusive<f64>,
    vco: RangeInclusive<f64>,
    output: RangeInclusive<f64>,
}

const EHXPLLL: Limits = Limits {
    input: 10.0..=400.0,
    phase_detector: 10.0..=400.0,
    vco: 400.0..=800.0,
    output: 10.0..=400.0,
};

const MMCME4: Limits = Limits {
    input: 10.0..=800.0,
    phase_detector: 10.0..=450.0,
    vco: 800.0..=1600.0,
    output: 10.0..=667.0,
};

impl Pll {
    pub fn for_board(board: &Board) -> Result<Self, Error> {
        Self::for_clock(board, board.core_mhz)
    }

    pub(super) fn for_clock(board: &Board, wanted: f64) -> Result<Self, Error> {
        let input = board.clock_mhz;
        let is_ecp5 = board.part.ecp5.is_some();
        let limits = if is_ecp5 { EHXPLLL } else { MMCME4 };
        for (what, mhz, range) in [
            ("board", input, &limits.input),
            ("core", wanted, &limits.output),
        ] {
            if !range.contains(&mhz) {
                let (low, high) = (range.start(), range.end());
                return Err(Error::Board(format!(
                    "a {what} clock of {mhz} MHz is outside the PLL's {low} to {high} MHz"
                )));
            }
        }

        let dividers = (1..=80).flat_map(|first| (1..=128).map(move |last| (first, last)));
        let settings = dividers.filter_map(|(input_divide, output_divide)| {
            let (reference, divide) = (input / f64::from(input_divide), f64::from(output_divide));
            // The ECP5 feeds back from its output. The MMCM feeds back from its VCO, in eighths.
            let step = if is_ecp5 { divide } else { 0.125 };
            let multiply = (wanted * divide / reference / step).round() * step;
            let vco = reference * multiply;
            let is_legal = limits.phase_detector.contains(&reference)
                && limits.vco.contains(&vco)
                && (is_ecp5 || (2.0..=128.0).contains(&multiply));
            let mhz = vco / divide;
            is_legal.then_some(Self {
                input_divide,
                multiply,
                output_divide,
                mhz,
            })
        });
        // The nearest clock, then the fastest comparison, then the VCO nearest its middle.
        let middle = (limits.vco.start() + limits.vco.end()) / 2.0;
        let hertz = |mhz: f64| (mhz.abs() * 1e6).round() as u64;
        let best = settings.min_by_key(|pll| {
            let vco = pll.mhz * f64::from(pll.output_divide);
            (
                hertz(pll.mhz - wanted),
                pll.input_divide,
                hertz(vco - middle),
            )
        });
        match best {
            Some(pll) if (pll.mhz / wanted - 1.0).abs() <= TOLERANCE => Ok(pll),
            _ => Err(Error::Board(format!(
                "the PLL cannot make {wanted} MHz from {input} MHz{}",
                best.map_or(String::new(), |pll| format!(
                    "; the nearest is {:.2} MHz",
                    pll.mhz
                ))
            ))),
        }
    }
}
