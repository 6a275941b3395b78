//! What each port of a core may stand for, going by its name, width and direction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::claims::Role;
use super::terminals::{ForeignPort, Terminal};
use super::verilog::is_identifier;

/// The words in the name of each signal of a stream.
const SIGNALS: &[(&str, &str)] = &[
    ("tvalid", "tvalid valid vld val dv"),
    ("tready", "tready ready rdy"),
    ("tlast", "tlast last eop eof end endofpacket"),
    ("tkeep", "tkeep keep tstrb strb be mask byteenable"),
    ("empty", "empty mty"),
    ("bytes", "bytes nbytes count cnt mod"),
    ("sop", "sop sof first start startofpacket"),
];
const DATA: &str = "tdata data dat din dout payload";
const HEADER: &str = "hdr header meta cmd desc req";
const ERROR: &str = "tuser user err error bad drop fail";
const SOUND: &str = "ok good";
const RESET: &str = "rst reset srst arst areset";
const LOW_RESET: &str = "rstn resetn aresetn arstn nrst nreset rstb";
/// Other names of fields, without their underscores.
const SYNONYMS: &[(&str, &str)] = &[
    ("bth_dest_qp", "dstqp dqp dqpn destqpn dstqpn qpn qp"),
    ("deth_src_qp", "sqp sqpn srcqpn sourceqp"),
    ("bth_opcode", "op opc"),
    ("bth_psn", "seq"),
    ("payload_len", "len length paylen size"),
    ("immdt_data", "imm immdt immediate"),
    ("has_immdt", "hasimm immvalid"),
    ("reth_va", "vaddr addr"),
    ("eth_dst", "dstmac destmac dmac macdst"),
    ("eth_src", "srcmac smac macsrc"),
    ("ipv4_dst", "dstip destip dip ipdst"),
    ("ipv4_src", "srcip sourceip sip ipsrc"),
];

/// The words of a name, in lower case. Underscores and capitals part them.
fn words(name: &str) -> Vec<String> {
    let (mut parted, mut before) = (String::new(), '_');
    for c in name.chars() {
        parted.extend((c.is_ascii_uppercase() && before.is_ascii_lowercase()).then_some('_'));
        parted.push(c.to_ascii_lowercase());
        before = c;
    }
    parted
        .split('_')
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

fn says(port: &ForeignPort, list: &str) -> bool {
    words(&port.name)
        .iter()
        .any(|word| list.split(' ').any(|known| known == word))
}

/// The port that carries a stream's bytes in this direction.
pub fn data(ports: &[ForeignPort], is_input: bool) -> Option<&ForeignPort> {
    let is_bus = |port: &&ForeignPort| {
        port.is_input == is_input
            && port.width.is_power_of_two()
            && (64..=1024).contains(&port.width)
    };
    let rank = |port: &&ForeignPort| (!says(port, DATA), says(port, "bypass"), Reverse(port.width));
    ports.iter().filter(is_bus).min_by_key(rank)
}

/// A parser has more outputs than inputs.
pub fn role(ports: &[ForeignPort]) -> Role {
    let wide = |is_input| {
        ports
            .iter()
            .filter(|port| port.is_input == is_input && port.width > 1)
            .count()
    };
    if wide(true) > wide(false) {
        Role::Builder
    } else {
        Role::Parser
    }
}

/// How well a port's name suits a field: the letters that they share, and whether the widths agree.
fn likeness(port: &ForeignPort, terminal: &Terminal) -> Option<(usize, bool)> {
    let key = terminal
        .field()
        .filter(|_| terminal.is_input == port.is_input)?;
    let mut names = vec![key.replace('_', "")];
    // The field's own name, without its header's. Some say too little on their own.
    let own = key
        .split_once('_')
        .map(|(_, own)| own)
        .filter(|own| !["data", "src", "dst", "len", "length"].contains(own));
    names.extend(
        own.filter(|_| !key.starts_with("has_"))
            .map(|own| own.replace('_', "")),
    );
    let others = SYNONYMS.iter().filter(|(name, _)| *name == key);
    names.extend(
        others
            .flat_map(|(_, list)| list.split(' '))
            .map(String::from),
    );
    let words = words(&port.name);
    let runs = (1..=words.len()).flat_map(|count| words.windows(count).map(<[String]>::concat));
    let longest = runs
        .filter(|run| names.contains(run))
        .map(|run| run.len())
        .max()?;
    (port.width > 1 || terminal.width == 1).then_some((longest, port.width == terminal.width))
}

/// By terminal, the ports as a description would name them.
pub struct Guess<'a> {
    pub found: BTreeMap<String, Vec<String>>,
    /// Those that stand for nothing.
    pub rest: Vec<&'a ForeignPort>,
    terminals: &'a [Terminal],
}

impl<'a> Guess<'a> {
    pub fn new(ports: &'a [ForeignPort], terminals: &'a [Terminal]) -> Self {
        let mut guess = Self {
            found: BTreeMap::new(),
            rest: ports
                .iter()
                .filter(|port| is_identifier(&port.name))
                .collect(),
            terminals,
        };
        for Terminal { name, .. } in terminals {
            guess.take(name, |port| (port.name == *name).then_some(0));
        }
        while guess.take_more("clk", |port| says(port, "clk clock aclk").then_some(0)) {}
        while guess.take_more("rst", |port| {
            (says(port, RESET) || says(port, LOW_RESET)).then_some(0)
        }) {}
        for (end, is_input) in [("s", true), ("m", false)] {
            let bus = data(ports, is_input).map_or("", |port| &port.name);
            guess.take(&format!("{end}_axis_tdata"), |port| {
                (port.name == bus).then_some(0)
            });
            guess.stream(end, bus);
        }
        guess.fields();
        guess.take("s_axis_tuser", |port| says(port, ERROR).then_some(0));
        let is_flag = |port: &ForeignPort| (says(port, ERROR) || says(port, SOUND)).then_some(0);
        guess.take("m_axis_tuser", is_flag);
        while !guess.found.contains_key("m_verdict") && guess.take_more("m_error", is_flag) {}
        guess
    }

    /// As [`Self::take_more`], unless the terminal has its port.
    fn take(&mut self, name: &str, score: impl Fn(&ForeignPort) -> Option<usize>) {
        if !self.found.contains_key(name) {
            self.take_more(name, score);
        }
    }

    /// Gives a terminal the port that fits it and has the best score, and says whether there is one.
    fn take_more(&mut self, name: &str, score: impl Fn(&ForeignPort) -> Option<usize>) -> bool {
        let Some(terminal) = self.terminals.iter().find(|it| it.name == name) else {
            return false;
        };
        let fits = |port: &ForeignPort| {
            port.is_input == terminal.is_input
                && terminal.widths().contains(&port.width)
                && (!terminal.is_count() || port.width <= terminal.width)
        };
        let ports = self.rest.iter().enumerate().filter(|(_, port)| fits(port));
        let Some((_, at)) = ports
            .filter_map(|(at, port)| Some((Reverse(score(port)?), at)))
            .min()
        else {
            return false;
        };
        let port = self.rest.remove(at);
        let is_inverted = match name {
            "rst" => says(port, LOW_RESET) || says(port, "n ni b l"),
            "m_error" | "m_axis_tuser" => says(port, SOUND),
            _ => false,
        };
        let text = format!("{}{}", if is_inverted { "!" } else { "" }, port.name);
        self.found.entry(name.into()).or_default().push(text);
        true
    }

    /// Of several ports of a kind, a stream has the one whose name is most like that of its `bus`.
    fn stream(&mut self, end: &str, bus: &str) {
        for (signal, list) in SIGNALS {
            let has = |kind| self.found.contains_key(&format!("{end}_axis_{kind}"));
            if ["empty", "bytes"].contains(signal) && (has("tkeep") || has("empty")) {
                continue;
            }
            let shared = |port: &ForeignPort| {
                words(bus)
                    .iter()
                    .zip(words(&port.name))
                    .take_while(|(a, b)| **a == *b)
                    .count()
            };
            let is_its =
                |port: &ForeignPort| says(port, list) && !says(port, HEADER) && !says(port, "imm");
            self.take(&format!("{end}_axis_{signal}"), |port| {
                is_its(port).then(|| shared(port))
            });
        }
        let handshake = [("valid", SIGNALS[0].1), ("ready", SIGNALS[1].1)];
        let is_it = |port: &ForeignPort, list| says(port, list) && says(port, HEADER);
        if handshake
            .iter()
            .all(|(_, list)| self.rest.iter().any(|port| is_it(port, list)))
        {
            for (signal, list) in handshake {
                self.take(&format!("{end}_header_{signal}"), |port| {
                    is_it(port, list).then_some(0)
                });
            }
        }
    }

    fn fields(&mut self) {
        let pairs = self.rest.iter().flat_map(|&port| {
            let terminals = self.terminals.iter();
            terminals.filter_map(move |it| Some((likeness(port, it)?, port, &it.name)))
        });
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|&(likeness, ..)| Reverse(likeness));
        for (_, best, name) in pairs {
            // Without a verdict, a CRC's flag is the error bit.
            if self.found.contains_key("m_verdict") || !name.ends_with("crc_ok") {
                self.take(name, |port| (port == best).then_some(0));
            }
        }
    }
}
