//! What a finding can be about, and its words.

use ibforge_model::rc::{Quirk, Rule};

use crate::words::{count, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Something failed for good.
    Fault,
    /// Something went wrong and was mended, or may have.
    Warning,
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fault => "fault",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! topics {
    ($($variant:ident $name:literal $severity:ident,)*) => {
        /// In the order in which findings are listed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Topic {
            Breach(Rule),
            $($variant,)*
            Quirk(Quirk),
        }

        impl Topic {
            /// The `kind` of a finding in JSON.
            pub fn name(self) -> &'static str {
                match self {
                    Self::Breach(_) => "breach",
                    $(Self::$variant => $name,)*
                    Self::Quirk(_) => "quirk",
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    Self::Breach(_) => Severity::Fault,
                    $(Self::$variant => Severity::$severity,)*
                    Self::Quirk(_) => Severity::Note,
                }
            }
        }
    };
}

topics! {
    Refused "refused" Fault,
    FatalNak "fatal_nak" Fault,
    NeverAnswered "never_answered" Fault,
    NeverReady "never_ready" Fault,
    Damaged "damaged" Fault,
    NakLoss "loss_nak" Warning,
    UpstreamLoss "loss_before_capture" Warning,
    TimerLoss "loss_timer" Warning,
    ResponseLoss "response_lost" Warning,
    UpstreamResponseLoss "response_lost_before_capture" Warning,
    ResponseLate "response_lost_or_late" Warning,
    OutOfOrder "out_of_order" Warning,
    Rewound "rewound" Warning,
    Unmended "unmended" Warning,
    StrayNak "nak" Warning,
    Gap "gap" Warning,
    Rnr "rnr" Warning,
    CmRepeat "cm_repeat" Warning,
    CmWait "cm_wait" Warning,
    Unanswered "unanswered" Warning,
    Status "status" Warning,
    Marked "ecn" Warning,
    Cnp "cnp" Warning,
    Pause "pause" Warning,
    NotRead "not_read" Warning,
    MissedRequest "capture_missed" Note,
    MissedResponse "capture_missed_response" Note,
    Copies "mirror_copies" Note,
    Cut "cut" Note,
    Duplicate "duplicate" Note,
    PartialRead "partial_read" Note,
    Open "open" Note,
    Restart "restart" Note,
    Guess "guessed_pair" Note,
    Event "event" Note,
}

impl Topic {
    /// The finding for `n` cases. `longest` is the longest wait among them, or zero.
    pub fn words(self, n: u64, detail: &str, longest: u64) -> String {
        let each = if n == 1 { "" } else { "each " };
        let times = if n == 1 {
            String::new()
        } else {
            format!(", {n} times")
        };
        let after = match (longest, n) {
            (0, _) => String::new(),
            (_, 1) => format!(" after {}", time(longest)),
            _ => format!(" after up to {}", time(longest)),
        };
        let [losses, packets, requests, responses, gaps] =
            ["loss", "packet", "request", "response", "gap"].map(|noun| count(n, noun));
        match self {
            Self::Breach(rule) if n == 1 => format!("breaks {}: {detail}", rule.name()),
            Self::Breach(rule) => format!("breaks {} {n} times, first: {detail}", rule.name()),
            Self::Quirk(quirk) => format!("a known quirk of Linux{times}: {}", quirk.description()),
            Self::Refused => format!("refused: {detail}{times}"),
            Self::Damaged => format!("{packets} with the verdict {detail}"),
            Self::NakLoss => format!("{losses}, {each}mended by a NAK"),
            Self::UpstreamLoss => format!("{losses} before the capture point, {each}mended by a NAK"),
            Self::TimerLoss => format!("{losses}, {each}mended by the timer{after}"),
            Self::ResponseLoss => format!("{responses} lost, {each}asked for again"),
            Self::UpstreamResponseLoss => format!("{responses} lost before the capture point, {each}asked for again"),
            Self::ResponseLate => format!("{responses} lost or late, {each}asked for again{after}"),
            Self::OutOfOrder => format!("{gaps} filled with no NAK, by the timer or by packets out of order"),
            Self::Rewound => format!("went back{times}, and the capture has no response to say why"),
            Self::Gap => format!("{gaps} in the PSNs, and nothing shows whether the network or the capture lost them"),
            Self::Rnr => format!("receiver not ready: {} for {detail}", count(n, "RNR NAK"))
                + &if longest > 0 { format!("; accepted{after}") } else { String::new() },
            Self::CmRepeat => format!("{detail} lost or not answered in time{times}: the CM tried again{after}"),
            Self::Marked => format!("congestion: {packets} marked by a switch"),
            Self::Cnp => format!("congestion: {} to slow the other direction", count(n, "CNP")),
            Self::Pause => format!("congestion: {} {detail}", count(n, "pause frame")),
            Self::NotRead => format!("{packets} not followed: {detail}"),
            Self::MissedRequest => format!("the capture missed {requests}, which the responder acknowledged"),
            Self::MissedResponse => format!("the capture missed {responses}, which nobody asked for again"),
            Self::Copies => format!("{packets} captured twice, IP ID and all, as by a mirror of two ports"),
            Self::Cut => format!("{packets} cut short by the capture, so read by the headers alone"),
            Self::Duplicate => format!("{}, already answered", count(n, &format!("duplicate {detail}"))),
            Self::PartialRead => format!("{} for the rest of a message", count(n, "Read")),
            Self::Restart => format!("the PSNs start afresh{times}, so this is read as a new connection"),
            Self::Guess => "several flows have these PSNs, so the pairing is a guess and responses are not checked".into(),
            _ => format!("{detail}{times}"),
        }
    }

    /// What the finding's packets are, where that is not plain.
    pub fn role(self) -> &'static str {
        match self {
            Self::NakLoss | Self::ResponseLoss => "lost: ",
            Self::TimerLoss => "unanswered: ",
            Self::UpstreamLoss => "NAK: ",
            Self::UpstreamResponseLoss => "resent: ",
            Self::Gap => "before ",
            Self::MissedRequest | Self::MissedResponse => "shown by ",
            _ => "",
        }
    }
}
