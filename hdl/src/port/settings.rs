//! What software has set, as the other parts see it.

use super::registers::{GID_WORDS, has_groups};
use crate::blocks::registers::RegisterFile;
use crate::config::Config;
use crate::protocol::headers::{BTH, DETH, ETH, GRH, LRH};
use crate::protocol::ipv4::MAPPED_PREFIX;
use crate::protocol::keywords::Link;
use crate::protocol::mtu;
use crate::rtl::{Expr, all, bundle, zeros};

bundle! {
    /// What the port has once.
    pub struct Settings {
        pub general: General as "",
        pub mac: Option<Expr>,
    }
}

bundle! {
    pub struct General {
        pub active: Expr,
        pub promiscuous: Expr,
        pub accept_cnp: Expr,
        pub mtu: Expr,
        pub subnet: Option<Subnet> as "",
    }
}

bundle! {
    /// On InfiniBand.
    pub struct Subnet {
        pub lid: Expr,
        pub lmc: Expr,
        pub vls: Expr,
        pub sl_to_vl: Expr,
    }
}

bundle! {
    pub struct Gid {
        pub enable: Expr,
        pub gid: Expr,
        /// On RoCE: it holds an IPv4 address.
        pub is_ipv4: Option<Expr>,
    }
}

bundle! {
    pub struct Group {
        pub enable: Expr,
        pub gid: Expr,
        pub qp_index: Expr,
        pub p_key: Expr,
        pub q_key: Expr,
    }
}

bundle! {
    struct Mac {
        mac: Expr,
    }
}

bundle! {
    struct PKey {
        p_key: Expr,
    }
}

/// Everything but the QP table.
pub struct Tables {
    pub settings: Settings,
    pub p_keys: Vec<Expr>,
    /// Empty in a port without GIDs.
    pub gids: Vec<Gid>,
    /// Empty there too, and in one that only sends.
    pub groups: Vec<Group>,
}

impl Settings {
    pub fn subnet(&self) -> &Subnet {
        self.general.subnet.as_ref().expect("an InfiniBand port")
    }

    pub fn mac(&self) -> &Expr {
        self.mac.as_ref().expect("a RoCE port")
    }
}

impl Subnet {
    pub fn is_operational(&self, vl: &Expr) -> Expr {
        let needs = |(code, lanes)| !self.vls.below(code) | vl.below(lanes);
        !vl.all() & all([(2, 1), (3, 2), (4, 4), (5, 8)].map(needs))
    }
}

impl Gid {
    /// An entry that is not in use.
    pub fn none() -> Self {
        Self {
            enable: zeros(1),
            gid: GRH.sgid.constant(0),
            is_ipv4: None,
        }
    }
}

impl Tables {
    pub fn read(config: &Config, file: &RegisterFile) -> Self {
        let is_roce = config.link == Link::Roce;
        let subnet = Subnet {
            lid: LRH.dlid.constant(0),
            lmc: zeros(3),
            vls: zeros(3),
            sl_to_vl: zeros(16 * LRH.vl.width()),
        };
        let general = General {
            active: zeros(1),
            promiscuous: zeros(1),
            accept_cnp: zeros(1),
            mtu: zeros(mtu::CODE_BITS),
            subnet: (!is_roce).then_some(subnet),
        };
        let group = Group {
            enable: zeros(1),
            gid: GRH.dgid.constant(0),
            qp_index: zeros(config.qp_bits()),
            p_key: BTH.p_key.constant(0),
            q_key: DETH.q_key.constant(0),
        };
        let (mut gids, mut groups) = (Vec::new(), Vec::new());
        if config.has_gids() {
            gids = file.entries("gid", &Gid::none());
        }
        if has_groups(config) {
            groups = file.entries("group", &group);
        }
        if is_roce {
            let words = GID_WORDS.iter().zip(MAPPED_PREFIX);
            let words: Vec<_> = words
                .map(|(word, value)| file.has_value("gid", word, value))
                .collect();
            for (i, gid) in gids.iter_mut().enumerate() {
                gid.is_ipv4 = Some(all(words.iter().map(|flags| &flags[i])));
            }
        }
        let p_keys = file.entries(
            "p_key",
            &PKey {
                p_key: BTH.p_key.constant(0),
            },
        );
        Self {
            settings: Settings {
                general: file.entries("general", &general).remove(0),
                mac: is_roce.then(|| {
                    file.entries(
                        "mac",
                        &Mac {
                            mac: ETH.src.constant(0),
                        },
                    )
                    .remove(0)
                    .mac
                }),
            },
            p_keys: p_keys.into_iter().map(|entry| entry.p_key).collect(),
            gids,
            groups,
        }
    }
}
