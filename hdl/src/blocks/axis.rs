//! AXI4-Stream ports.

use crate::rtl::{Expr, Module};

/// The signals of one stream. Those that the module drives are still to be assigned.
pub struct Stream {
    pub data: Expr,
    pub keep: Expr,
    pub valid: Expr,
    pub ready: Expr,
    pub last: Expr,
}

type Declare = fn(&Module, &str, usize, &str) -> Expr;

impl Stream {
    pub fn input(m: &Module, prefix: &str, width: usize, carries: &str) -> Self {
        Self::declare(
            m,
            prefix,
            width,
            carries,
            Module::input,
            Module::later_output,
        )
    }

    pub fn output(m: &Module, prefix: &str, width: usize, carries: &str) -> Self {
        Self::declare(
            m,
            prefix,
            width,
            carries,
            Module::later_output,
            Module::input,
        )
    }

    fn declare(
        m: &Module,
        prefix: &str,
        width: usize,
        carries: &str,
        forward: Declare,
        back: Declare,
    ) -> Self {
        let name = |signal: &str| format!("{prefix}_{signal}");
        Self {
            data: forward(
                m,
                &name("tdata"),
                width,
                &format!("{carries}, first byte in bits 7:0"),
            ),
            keep: forward(
                m,
                &name("tkeep"),
                width / 8,
                "Bytes in use: all, but for the last beat",
            ),
            valid: forward(m, &name("tvalid"), 1, "A beat is offered"),
            ready: back(m, &name("tready"), 1, "The beat is taken"),
            last: forward(m, &name("tlast"), 1, "Last beat of the packet"),
        }
    }
}
