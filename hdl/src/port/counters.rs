//! The events of the counters, under the names of their registers.

use crate::protocol::verdicts::Verdict;
use crate::rtl::{Bundle, Expr, Label, bundle};

/// One for each verdict that the port counts in this way.
#[derive(Clone)]
pub struct Verdicts(pub Vec<(Verdict, Expr)>);

impl Bundle for Verdicts {
    fn rebuild(&self, label: &Label, step: &mut dyn FnMut(&Label, &Expr) -> Expr) -> Self {
        let event = |(verdict, event): &(Verdict, Expr)| {
            (*verdict, step(&label.member(verdict.name(), ""), event))
        };
        Self(self.0.iter().map(event).collect())
    }
}

bundle! {
    pub struct Received {
        pub verdicts: Verdicts as "",
        pub delivered: Expr,
        pub overflows: Expr,
        pub psn_gaps: Expr,
        pub port_rcv_pkts: Expr,
        pub port_rcv_data: Expr,
        pub port_rcv_errors: Expr,
        pub port_rcv_remote_physical_errors: Expr,
        pub port_rcv_constraint_errors: Expr,
        pub vl15_dropped: Option<Expr>,
        pub p_key_violations: Expr,
        pub q_key_violations: Expr,
    }
}

impl Received {
    /// With the packets that another buffer has had no room for.
    pub fn with_vl15_dropped(self, more: &Expr) -> Self {
        Self {
            vl15_dropped: self.vl15_dropped.map(|own| own | more),
            ..self
        }
    }
}

bundle! {
    pub struct Bypassed {
        pub not_rdma: Expr,
        pub bypass_overflows: Expr,
    }
}

bundle! {
    pub struct Messages {
        pub send_accepted: Expr,
        pub send_refused: Expr,
        pub port_xmit_discards: Expr,
    }
}

bundle! {
    pub struct Transmitted {
        pub port_xmit_pkts: Expr,
        pub port_xmit_data: Expr,
    }
}

bundle! {
    /// From the arbiter to the wire.
    pub struct Leaving {
        pub transmitted: Transmitted as "",
        pub tx_spoiled: Expr,
        pub tx_oversize: Option<Expr>,
        pub port_xmit_wait: Expr,
    }
}

bundle! {
    /// The events of all the counters.
    pub struct Counts {
        pub received: Received as "",
        pub bypassed: Option<Bypassed> as "",
        pub messages: Messages as "",
        pub leaving: Leaving as "",
    }
}

bundle! {
    /// What a port's receiving half tells the registers.
    pub struct Inbound {
        pub received: Received as "",
        pub bypassed: Option<Bypassed> as "",
        pub recv_psn: Expr,
    }
}

bundle! {
    /// What its sending half does.
    pub struct Outbound {
        pub messages: Messages as "",
        pub leaving: Leaving as "",
        pub send_psn: Expr,
    }
}

bundle! {
    /// All that the hardware tells the registers.
    pub struct Reports {
        pub inbound: Option<Inbound> as "",
        pub outbound: Option<Outbound> as "",
    }
}
