//! Golden model of InfiniBand packets: headers, CRCs and checks.
