//! A first description of a core, from its ports alone. It claims little, and says how to claim more.

use std::fmt::{self, Write};

use ibforge_hdl::{Config, Link, Transport};
use ibforge_model::Verdict;
use toml::{Table, Value};

use super::claims::{BUILDER_CHECKS, Role, SPOILED_CRC};
use super::guess::{self, Guess};
use super::stimulus::usual_inputs;
use super::terminals::{ForeignPort, Terminal, terminals};
use crate::Error;
use crate::conform::coverage::reachable_verdicts;
use crate::dut::{Side, Target};
use crate::traffic::Traffic;

/// The core options that a parser or a builder has, and those that only RoCE's have.
const OPTIONS: [&str; 7] = [
    "width",
    "link",
    "transports",
    "grh",
    "sideband",
    "vendors",
    "pass_unknown",
];
const ROCE_OPTIONS: [&str; 3] = ["ipv4", "ipv6", "vlan_tags"];

pub struct Draft<'a> {
    top: &'a str,
    ports: Vec<ForeignPort>,
    role: Role,
}

fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> Value {
    Vec::from_iter(items).into()
}

impl<'a> Draft<'a> {
    pub fn new(top: &'a str, ports: Vec<ForeignPort>) -> Self {
        Self {
            top,
            role: guess::role(&ports),
            ports,
        }
    }

    fn terminals(&self, config: &Config) -> Result<Vec<Terminal>, Error> {
        let ours = Side::from(self.role).generate(config)?;
        Ok(terminals(&ours, self.role, config.width / 8))
    }

    /// The headers of which the core seems to have a field, with these options.
    fn headers(&self, config: &Config) -> Result<impl Fn(&str) -> bool + use<>, Error> {
        let found = Guess::new(&self.ports, &self.terminals(config)?).found;
        Ok(move |header: &str| {
            found
                .keys()
                .any(|name| name.get(2..).is_some_and(|key| key.starts_with(header)))
        })
    }

    /// The fewest options that have a place for each port.
    pub fn config(&self) -> Result<Config, Error> {
        let mut config = Config::default();
        let bus = guess::data(&self.ports, true).ok_or_else(|| {
            Error::Input(format!(
                "{} has no input of 64, 128, 256, 512 or 1024 bits to be its stream",
                self.top
            ))
        })?;
        (config.width, config.link) = (bus.width, Link::Roce);
        let has = self.headers(&config)?;
        let mut has_grh = false;
        if ["eth_", "ipv4_", "udp_", "bypass_"].into_iter().any(&has) {
            config.ipv6 = has("ipv6_src") || has("ipv6_dst");
            config.ipv4 = !config.ipv6 || has("ipv4_");
            config.vlan_tags = usize::from(has("vlan0_")) + usize::from(has("vlan1_"));
        } else {
            config.link = Link::Ib;
            has_grh = self.headers(&config)?("grh_");
        }
        config.grh = has_grh || has("grh_sgid") || has("grh_dgid");
        let by_header = [
            (Transport::Rc, has("aeth_")),
            (Transport::Uc, has("reth_")),
            (
                Transport::Ud,
                has("deth_") || !has("aeth_") && !has("reth_"),
            ),
        ];
        config.transports = by_header.iter().filter(|it| it.1).map(|it| it.0).collect();
        Ok(config)
    }

    pub fn text(&self, config: &Config) -> Result<String, Error> {
        let (terminals, mut text) = (self.terminals(config)?, String::new());
        let traffic = Traffic::new(&Target::new(config), 0);
        self.claims(&mut text, &traffic)
            .and_then(|()| options(&mut text, config))
            .and_then(|()| self.wiring(&mut text, &terminals, &traffic))
            .expect("a string takes any text");
        Ok(text)
    }

    fn claims(&self, f: &mut String, traffic: &Traffic) -> fmt::Result {
        let (role, checks) = match self.role {
            Role::Parser => {
                let mut verdicts = reachable_verdicts(traffic);
                verdicts.sort_unstable();
                (
                    "parser",
                    list(verdicts[1..].iter().copied().map(Verdict::name)),
                )
            }
            Role::Builder => (
                "builder",
                list(BUILDER_CHECKS.into_iter().chain([SPOILED_CRC])),
            ),
        };
        writeln!(
            f,
            "# A draft, guessed from the ports. It claims as little as it can: correct it, then claim more.\n"
        )?;
        writeln!(f, "top = {}\nrole = \"{role}\"\n", Value::from(self.top))?;
        writeln!(
            f,
            "# Take out each check that the core makes.\nunchecked = {checks}"
        )?;
        f.push_str(match self.role {
            Role::Parser => "# Those whose packets do not come out at all.\ndropped = []\n",
            Role::Builder => "held_fields = true      # The fields must stand for the whole packet, not just its first beat\n",
        });
        f.push_str(
            "line_rate = false       # True if it takes or gives a beat in every cycle\n\
             combinational = true    # False if no output follows an input within a cycle\n\
             big_endian = false      # True if a beat's first byte is in its top bits\n\
             empty_last_beat = true  # False if a packet never ends with a beat that has no bytes\n\
             empty_payloads = true   # False if a payload needs at least one byte\n\
             # max_payload = 4096\n\
             # opcodes = [\"ud_send_only\"]\n",
        );
        Ok(())
    }

    fn wiring(&self, f: &mut String, terminals: &[Terminal], traffic: &Traffic) -> fmt::Result {
        let guess = Guess::new(&self.ports, terminals);
        let usual = Vec::from_iter(
            traffic
                .shapes
                .iter()
                .map(|&shape| usual_inputs(self.role, shape)),
        );
        writeln!(
            f,
            "\n# Ours = the core's, as \"name\", \"!inverted\" or \"name[15:8]\".\n[ports]"
        )?;
        let mut lacking = String::new();
        let is_replaced = |name: &str| {
            let others = [("tkeep", "empty"), ("tkeep", "bytes"), ("verdict", "error")];
            others
                .iter()
                .any(|(ours, other)| guess.found.contains_key(&name.replace(ours, other)))
        };
        for terminal @ Terminal { name, width, .. } in terminals {
            let value = terminal
                .field()
                .filter(|key| terminal.is_input && *key != "payload_len");
            let value = value.and_then(|key| usual.iter().find_map(|fields| fields.get(key)));
            match (guess.found.get(name).map(Vec::as_slice), value) {
                (Some([one]), _) => writeln!(f, "{name} = \"{one}\"")?,
                (Some(several), _) => {
                    writeln!(f, "{name} = {}", list(several.iter().map(String::as_str)))?
                }
                (None, Some(value)) => writeln!(lacking, "# {name} = {value:#x}")?,
                (None, None) if terminal.is_ours && !is_replaced(name) => {
                    writeln!(lacking, "# {name} = \"\"  # [{}:0]", width - 1)?
                }
                (None, None) => {}
            }
        }
        if !lacking.is_empty() {
            write!(
                f,
                "\n# No port was found for these. A field that goes in has the value shown, or one that you give.\n{lacking}"
            )?;
        }
        let (inputs, outputs): (Vec<&ForeignPort>, Vec<_>) =
            guess.rest.iter().partition(|port| port.is_input);
        if !outputs.is_empty() {
            let names = Vec::from_iter(outputs.iter().map(|port| port.name.as_str()));
            writeln!(
                f,
                "\n# These outputs were not recognised: {}",
                names.join(", ")
            )?;
        }
        if !inputs.is_empty() {
            writeln!(
                f,
                "\n# Inputs that were not recognised. Move each to [ports], or give it its value.\n[tie]"
            )?;
        }
        inputs.iter().try_for_each(|port| {
            writeln!(
                f,
                "{}",
                Table::from_iter([(port.name.clone(), 0.into())])
                    .to_string()
                    .trim_end()
            )
        })
    }
}

fn options(f: &mut String, config: &Config) -> fmt::Result {
    let mut table: Table = config.to_toml().parse().unwrap_or_default();
    table.retain(|key, _| match config.link {
        _ if key == "sideband" => config.sideband > 0,
        Link::Roce if ROCE_OPTIONS.contains(&key) => true,
        Link::Opa if key == "opa_icrc" => true,
        _ => OPTIONS.contains(&key),
    });
    write!(
        f,
        "\n# Which of our cores it stands for, with the keys of --config.\n[core]\n{table}"
    )
}
