//! A configuration as flags of the command.

use super::Config;
use crate::protocol::headers::MOST_VLAN_TAGS;
use crate::protocol::keywords::{Service, Transport, Vendor};

impl Config {
    /// The flags that give this configuration, as a shell reads them. For headers and opcodes of
    /// your own they name `NAME_config.toml`, which [`generate`](crate::generate) writes.
    pub fn flags(&self) -> String {
        let mut flags = format!("--width {} --link {}", self.width, self.link);
        if self.has_description() {
            flags += &format!(" --config {}", self.config_file());
        }
        if self.segmented {
            flags += " --segmented";
        }
        if self.name != Self::default().name {
            flags += &format!(" --name {}", self.name);
        }
        if self.sideband > 0 {
            flags += &format!(" --sideband {}", self.sideband);
        }
        let included = Transport::ALL
            .iter()
            .filter(|&&transport| self.has(transport));
        let included: Vec<_> = included.map(Transport::to_string).collect();
        if included.len() < Transport::ALL.len() {
            flags += &format!(" --transports {}", included.join(","));
        }
        let vendors = Vendor::ALL.iter().filter(|it| self.vendors.contains(it));
        let vendors = Vec::from_iter(vendors.map(Vendor::to_string));
        if !vendors.is_empty() {
            flags += &format!(" --vendors {}", vendors.join(","));
        }
        if self.vlan_tags < MOST_VLAN_TAGS {
            flags += &format!(" --vlan-tags {}", self.vlan_tags);
        }
        let switches = [
            (!self.grh, " --no-grh"),
            (!self.ipv4, " --no-ipv4"),
            (!self.ipv6, " --no-ipv6"),
            (self.opa_icrc, " --opa-icrc"),
            (self.pass_unknown, " --pass-unknown"),
            (self.send_only, " --send-only"),
            (self.receive_only, " --receive-only"),
            (self.managed, " --managed"),
            (self.rdma, " --rdma"),
        ];
        flags.extend(
            switches
                .iter()
                .filter(|(is_set, _)| *is_set)
                .map(|(_, flag)| *flag),
        );
        let possible = Service::ALL
            .iter()
            .filter(|&&it| self.lack_of(it).is_none());
        if self.rdma && !possible.clone().all(|&it| self.serves(it)) {
            let chosen = possible.filter(|&&it| self.serves(it));
            let chosen = Vec::from_iter(chosen.map(Service::to_string)).join(",");
            flags += " --services ";
            flags += if chosen.is_empty() { "none" } else { &chosen };
        }
        let defaults = Self {
            link: self.link,
            ..Self::default()
        };
        for (size, default) in self.sizes().into_iter().zip(defaults.sizes()) {
            if size.value != default.value {
                flags += &format!(" --{} {}", size.key.replace('_', "-"), size.value);
            }
        }
        flags
    }
}
