//! QPs, regions and peers in commands. They have the port file's keys, so its reader reads them.

use ibforge_model::Link;
use ibforge_model::port::{Limits, Peer, Qp, Region, Settings};
use ibforge_model::rdma::ConnectRequest;
use serde_json::Value;

use super::object::{Object, Refusal, missing, shortened};
use crate::text::mac_address;

/// Longer than any name, number or address.
const MAX_TEXT_LEN: usize = 64;
const MAX_LIST_LEN: usize = 16;

pub struct Tables {
    link: Link,
    limits: Limits,
    /// What a QP's keys depend on, as the head of a port file.
    port: String,
}

fn list<T: ToString>(items: &[T]) -> Value {
    items.iter().map(ToString::to_string).collect()
}

/// A value in TOML, if a port file could have it. Numbers are strings, which may have 64 bits.
fn spelt(value: &Value) -> Option<String> {
    let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_graphic() || c == ' ');
    match value {
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(format!("\"{number}\"")),
        Value::String(text) if text.len() <= MAX_TEXT_LEN && is_plain(text) => {
            Some(value.to_string())
        }
        Value::Array(items) if items.len() <= MAX_LIST_LEN => {
            let items = items.iter().map(|it| spelt(it).filter(|_| !it.is_array()));
            Some(format!(
                "[{}]",
                items.collect::<Option<Vec<_>>>()?.join(",")
            ))
        }
        _ => None,
    }
}

impl Tables {
    pub fn new(settings: &Settings, limits: Limits) -> Self {
        let address = match settings.link {
            Link::Roce => format!("mac = \"{}\"", mac_address(settings.mac)),
            // A subnet manager may give it any LMC.
            _ if settings.lid.0 == 0 => "lmc = 7".into(),
            _ => format!("lid = {}\nlmc = {}", settings.lid.0, settings.lmc),
        };
        let (gids, p_keys) = (list(&settings.gids), list(&settings.p_keys));
        let mtu = settings.mtu.bytes();
        Self {
            link: settings.link,
            limits,
            port: format!("[port]\n{address}\nmtu = {mtu}\ngids = {gids}\np_keys = {p_keys}\n"),
        }
    }

    /// Reads a file with one more table. The command's `verb` gives the value of the key `first`.
    fn read(
        &self,
        table: &str,
        (verb, first): (&str, &str),
        members: Vec<(String, Value)>,
    ) -> Result<Settings, Refusal> {
        let mut text = format!("{}[[{table}]]\n", self.port);
        for (key, value) in members {
            let is_name = key.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            if !is_name || key.is_empty() || key.len() > MAX_TEXT_LEN {
                return Err(Refusal::new(&key, "unknown key"));
            }
            if key == first {
                return Err(Refusal::new(&key, format!("{verb} gives this already")));
            }
            let unfit = || {
                format!(
                    "{} is not a number, a name or an address",
                    shortened(&value)
                )
            };
            let value = spelt(&value).ok_or_else(|| Refusal::new(&key, unfit()))?;
            text += &format!("{} = {value}\n", if key == verb { first } else { &key });
        }
        Settings::from_toml(&text, self.link, &self.limits).map_err(|error| {
            let key = error.key.rsplit('.').next().unwrap_or_default();
            Refusal::new(if key == first { verb } else { key }, error.reason)
        })
    }

    pub fn qp(&self, object: &mut Object) -> Result<Qp, Refusal> {
        let transport = object.take("transport").unwrap_or("rc".into());
        if object.take("groups").is_some() {
            return Err(Refusal::new("groups", "only the port file has this"));
        }
        let mut members = object.take_all("");
        members.push(("transport".into(), transport));
        Ok(self
            .read("qp", ("set_qp", "number"), members)?
            .qps
            .remove(0))
    }

    pub fn region(&self, object: &mut Object) -> Result<Region, Refusal> {
        let members = object.take_all("");
        let settings = self.read("region", ("set_region", "r_key"), members)?;
        Ok(settings.regions[0])
    }

    pub fn connect(&self, object: &mut Object) -> Result<ConnectRequest, Refusal> {
        let address = object.take("connect").unwrap_or_default();
        let is_gid =
            self.link == Link::Roce || address.as_str().is_some_and(|it| it.contains([':', '.']));
        let key = if is_gid { "peer_gid" } else { "peer_lid" };
        let (qp, port) = (object.qp("qp")?, object.need("port")?);
        let mut members = object.take_all("peer_");
        if let Some((name, _)) = members
            .iter()
            .find(|(name, _)| [key, "peer_qp"].contains(&&**name))
        {
            return Err(Refusal::new(name, "connect finds or gives this itself"));
        }
        let finds_path = self.link == Link::Roce || self.limits.services.agents;
        if !finds_path && is_gid && members.iter().all(|(name, _)| name != "peer_lid") {
            return Err(missing("peer_lid"));
        }
        members.extend([
            ("connect".into(), address),
            ("number".into(), 2.into()),
            ("transport".into(), "rc".into()),
        ]);
        let peer = self.read("qp", ("connect", key), members)?.qps[0].peer;
        let mut request = ConnectRequest::new(qp, peer, port);
        if object.has("private_data") {
            let (data, room) = (object.bytes("private_data")?, request.private_data.len());
            let too_long =
                || Refusal::new("private_data", format!("a REQ has room for {room} bytes"));
            request
                .private_data
                .get_mut(..data.len())
                .ok_or_else(too_long)?
                .copy_from_slice(&data);
        }
        Ok(request)
    }

    /// The destination of a datagram, which has the keys of a connected QP's peer.
    pub fn peer(&self, object: &mut Object) -> Result<Peer, Refusal> {
        let mut members = object.take_all("peer_");
        if members.is_empty() {
            return Ok(Peer::default());
        }
        let needed: &[_] = match self.link {
            Link::Roce => &["peer_qp", "peer_gid", "peer_mac"],
            _ => &["peer_qp", "peer_lid"],
        };
        let is_lacking = |key: &&&str| members.iter().all(|(name, _)| name != **key);
        let lacking = needed.iter().find(is_lacking).map(|key| missing(key));
        members.extend([("post".into(), 2.into()), ("transport".into(), "uc".into())]);
        let settings = self.read("qp", ("post", "number"), members)?;
        lacking.map_or(Ok(settings.qps[0].peer), Err)
    }
}
