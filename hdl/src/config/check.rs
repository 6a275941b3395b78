//! Which options go together.

use super::Config;
use super::sizes::Size;
use crate::error::Error;
use crate::protocol::headers::MOST_VLAN_TAGS;
use crate::protocol::keywords::{Link, Service, Transport};

const MAX_SIDEBAND: usize = 1024;

impl Config {
    /// Names the first option that no core can have.
    pub fn check(&self) -> Result<(), Error> {
        let refuse = |reason: String| Err(Error::Config(reason));
        let name_is_valid = self.name.starts_with(|c: char| c.is_ascii_alphabetic())
            && self.name.len() <= 64
            && self
                .name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !name_is_valid {
            return refuse(format!(
                "name `{}` is not a letter followed by up to 63 letters, digits and underscores",
                self.name
            ));
        }
        let (bus, widths): (_, &[usize]) = if self.segmented {
            ("segmented", &[512, 1024, 2048])
        } else {
            ("plain", &[64, 128, 256, 512, 1024])
        };
        if !widths.contains(&self.width) {
            return refuse(format!(
                "width {} is not one of {widths:?}, the widths of a {bus} bus",
                self.width
            ));
        }
        if self.sideband > MAX_SIDEBAND {
            return refuse(format!(
                "sideband {} is over the limit of {MAX_SIDEBAND} bits",
                self.sideband
            ));
        }
        if self
            .transports
            .iter()
            .all(|&transport| transport == Transport::Raw)
        {
            return refuse(
                "transports must name at least one of rc, uc, rd, ud, xrc and cnp".into(),
            );
        }
        if self.vlan_tags > MOST_VLAN_TAGS {
            return refuse(format!(
                "vlan_tags {} is over the limit of {}",
                self.vlan_tags, MOST_VLAN_TAGS
            ));
        }
        if self.link == Link::Roce && !(self.grh || self.ipv4 || self.ipv6) {
            return refuse("a RoCE core needs at least one of the GRH, IPv4 and IPv6".into());
        }
        if self.send_only && self.receive_only {
            return refuse("a port cannot be both send_only and receive_only".into());
        }
        if (self.send_only || self.receive_only) && (self.rdma || self.managed) {
            return refuse("the RDMA engine and a managed port both send and receive".into());
        }
        if let Some(lack) = self.lack_of(Service::Agents).filter(|_| self.managed) {
            return refuse(format!("a managed port needs {lack}"));
        }
        self.check_description()?;
        if self.rdma && (self.has_description() || !self.vendors.is_empty() || self.pass_unknown) {
            return refuse(
                "the RDMA engine takes no [[header]], [[opcode]], vendors or pass_unknown: its \
                 requests and completions have no place for them; the parser, the builder and the port do"
                    .into(),
            );
        }
        for name in &self.services {
            match (Service::named(name), name.to_ascii_lowercase().trim()) {
                (Some(service), _) => {
                    if let Some(lack) = self.lack_of(service).filter(|_| self.rdma) {
                        return refuse(format!("the service {service} needs {lack}"));
                    }
                }
                (None, "all") => {}
                (None, "none") if self.services.len() == 1 => {}
                (None, "none") => return refuse("services has `none` beside others".into()),
                (None, _) => {
                    return refuse(format!(
                        "unknown service `{}`: expected all, none, or some of neighbours, cm, congestion, link and agents",
                        name.escape_debug()
                    ));
                }
            }
        }
        if self.serves(Service::Agents) && !self.serves(Service::Link) {
            return refuse("the service agents needs the service link".into());
        }
        self.sizes().into_iter().try_for_each(Size::check)
    }
}
