//! What is checked, and what is let pass by name.

macro_rules! rules {
    ($($variant:ident $name:literal $statement:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $statement] $variant,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

rules! {
    OpcodeSequence "opcode_sequence" "A message is an Only, or a First, Middles and a Last of one operation",
    PayloadSize "payload_size" "A payload suits its opcode and the path MTU",
    DmaLength "dma_length" "A Write has the bytes that its RETH states, and no RETH states over 2^31",
    StartingPsn "starting_psn" "The first request has the PSN that the peer's CM message asked for",
    PsnSkipped "psn_skipped" "Each new request takes the next PSN",
    ResendDiffers "resend_differs" "A resent request is the same, and a resent Read asks for what is left",
    GoBack "go_back" "After a sequence NAK, resending starts no later than the NAK's PSN",
    RnrWait "rnr_wait" "After an RNR NAK, the requester waits for as long as it asks",
    RetryLimit "retry_limit" "An unanswered request is resent no more often than the retry count",
    ReadLimit "read_limit" "No more Reads and atomics are open than the responder agreed to",
    AckUnsent "ack_unsent" "A response is for a PSN that was sent",
    AckOrder "ack_order" "The acknowledged PSN falls only in answer to a duplicate",
    NakRepeated "nak_repeated" "A gap gets one sequence NAK",
    NakWithoutGap "nak_without_gap" "A sequence NAK needs a request beyond the PSN that it names",
    GapAccepted "gap_accepted" "Nothing beyond a missing request is acknowledged",
    InvalidAccepted "invalid_accepted" "A malformed request or a misaligned atomic is not acknowledged",
    DamageAccepted "damage_accepted" "A request that fails its CRC is not acknowledged",
    Msn "msn" "The MSN counts the completed messages",
    Syndrome "syndrome" "The syndrome is a defined one, and data comes with an ACK",
    ResponseKind "response_kind" "A Read gets Read responses, an atomic an atomic ACK, and a Send or Write an ACK",
    ReadResponse "read_response" "A Read's responses are in order and hold the bytes asked for",
    AtomicReplay "atomic_replay" "A duplicate atomic gets the same value again",
    AfterError "after_error" "A responder that has sent a fatal NAK accepts nothing more",
}

impl Rule {
    /// Whether the requests alone cannot show a breach of it.
    pub fn needs_responses(self) -> bool {
        self > Self::ResendDiffers
    }
}

/// What Linux's Soft-RoCE (rxe) does against the rules. A peer has to bear it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quirk {
    ReplayWithoutFirst,
    NakAfterRnr,
    FlushIcrc,
}

impl Quirk {
    pub fn description(self) -> &'static str {
        match self {
            Self::ReplayWithoutFirst => {
                "the answer to a Read of the rest of a message starts with a Middle or a Last"
            }
            Self::NakAfterRnr => "a sequence NAK follows an RNR NAK for the same PSN",
            Self::FlushIcrc => "the ICRC of a Flush covers its headers twice",
        }
    }
}
