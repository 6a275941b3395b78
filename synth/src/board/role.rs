//! What a pin is for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Each role is a port of the top level, with the same name as in a board file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Clk,
    ClkN,
    Button,
    UartRx,
    UartTx,
    LedPass,
    LedFail,
    HbmCattrip,
    LedLink,
    EthTxClk,
    EthTxCtl,
    EthTxd0,
    EthTxd1,
    EthTxd2,
    EthTxd3,
    EthRxClk,
    EthRxCtl,
    EthRxd0,
    EthRxd1,
    EthRxd2,
    EthRxd3,
    EthMdc,
    EthMdio,
    EthResetN,
}

use Role::*;

/// A gigabit port has all of these.
pub const RGMII: [Role; 12] = [
    EthTxClk, EthTxCtl, EthTxd0, EthTxd1, EthTxd2, EthTxd3, EthRxClk, EthRxCtl, EthRxd0, EthRxd1,
    EthRxd2, EthRxd3,
];

impl Role {
    pub fn is_input(self) -> bool {
        matches!(self, Clk | ClkN | Button | UartRx) || (EthRxClk..=EthRxd3).contains(&self)
    }

    pub fn may_be_active_low(self) -> bool {
        matches!(self, Button | LedPass | LedFail | LedLink)
    }

    /// Whether an application, or else the self-test, has this pin.
    pub fn is_used(self, by_app: bool) -> bool {
        if by_app {
            self != UartRx
        } else {
            self < LedLink
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
