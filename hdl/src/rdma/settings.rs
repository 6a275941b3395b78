//! What software has set for a QP, beyond what the port knows.

use super::registers::{OPEN_READ_BITS, PD_BITS, RETRY_BITS, WINDOW_BITS};
use crate::blocks::ram::At;
use crate::port::Context;
use crate::protocol::reliable::CODE_BITS;
use crate::protocol::transport::PSN_BITS;
use crate::rtl::{Expr, bundle, zeros};

bundle! {
    pub struct Settings {
        pub timeout: Expr,
        pub retry_cnt: Expr,
        pub rnr_retry: Expr,
        pub min_rnr_timer: Expr,
        pub allow_read: Expr,
        pub allow_write: Expr,
        pub allow_atomic: Expr,
        pub pd: Expr,
        pub max_rd_atomic: Expr,
        pub window: Expr,
        pub halt: Expr,
        pub send_psn: Expr,
        pub recv_psn: Expr,
        pub psn_known: Expr,
    }
}

impl Settings {
    /// Only the registers that `reader` uses take memory.
    pub fn look_up(port: &Context, reader: &str, read: At) -> Self {
        let shape = Self {
            timeout: zeros(CODE_BITS),
            retry_cnt: zeros(RETRY_BITS),
            rnr_retry: zeros(RETRY_BITS),
            min_rnr_timer: zeros(CODE_BITS),
            allow_read: zeros(1),
            allow_write: zeros(1),
            allow_atomic: zeros(1),
            pd: zeros(PD_BITS),
            max_rd_atomic: zeros(OPEN_READ_BITS),
            window: zeros(WINDOW_BITS),
            halt: zeros(1),
            send_psn: zeros(PSN_BITS),
            recv_psn: zeros(PSN_BITS),
            psn_known: zeros(1),
        };
        port.qps.look_up_as(reader, &shape, read)
    }
}
