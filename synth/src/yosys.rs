//! Runs Yosys scripts and reads the netlists that they write.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::tool::{Program, YOSYS};
use crate::{Design, Error, Folder};

/// The file that [`synthesize`] leaves its result in.
pub const NETLIST: &str = "netlist.json";

/// Without these, ABC spends many minutes on the XOR networks of a CRC.
const ABC_SETTINGS: &str = "scratchpad -set abc9.nomfs 1\nscratchpad -set abc9.verify 0";

#[derive(Deserialize)]
pub struct Module {
    /// In the order of their declaration.
    pub ports: serde_json::Map<String, serde_json::Value>,
    pub cells: BTreeMap<String, Cell>,
}

#[derive(Deserialize)]
pub struct Cell {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub port_directions: HashMap<String, String>,
    pub connections: BTreeMap<String, Vec<Bit>>,
    #[serde(default)]
    pub attributes: Attributes,
}

#[derive(Default, Deserialize)]
pub struct Attributes {
    pub src: Option<String>,
    /// On the cell that stands for a flattened instance.
    pub module_src: Option<String>,
}

impl Cell {
    /// The bits on the pins of one direction.
    pub fn pins<'a>(&'a self, direction: &'a str) -> impl Iterator<Item = &'a Bit> {
        let points = move |pin: &str| {
            self.port_directions
                .get(pin)
                .is_some_and(|it| it == direction)
        };
        let own = self.connections.iter().filter(move |(pin, _)| points(pin));
        own.flat_map(|(_, bits)| bits)
    }
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(untagged)]
pub enum Bit {
    Net(u64),
    Constant(char),
}

/// Reads `files`, runs `commands` and writes [`NETLIST`]. The script stays beside its log.
pub fn synthesize(
    yosys: &Program,
    files: &[&str],
    commands: &str,
    folder: &Folder,
) -> Result<(), Error> {
    let reads: String = files
        .iter()
        .map(|file| format!("read_verilog {file}\n"))
        .collect();
    let script = format!("{ABC_SETTINGS}\n{reads}{commands}\nwrite_json {NETLIST}\n");
    folder.remove(NETLIST)?;
    folder.write("synth.ys", &script)?;
    // Read from a file, the same commands map a little differently, and no longer as the peers' did.
    yosys.run(&["-p", script.trim_end()], folder, "yosys.log")
}

/// The module `top` of the last netlist written.
pub fn read_netlist(top: &str, folder: &Folder) -> Result<Module, Error> {
    #[derive(Deserialize)]
    struct Netlist {
        modules: HashMap<String, Module>,
    }
    let mut netlist: Netlist = folder.read_json(NETLIST)?;
    let module = netlist.modules.remove(top);
    module.ok_or_else(|| Error::Report(format!("the netlist has no module {top}")))
}

/// How many latches Yosys infers from a design's source.
pub fn latches(design: Design, folder: &Folder) -> Result<usize, Error> {
    let top = design.top;
    // Only the latches are left for the netlist, which keeps it small.
    let commands =
        format!("hierarchy -check -top {top}\nproc\nflatten\ndelete t:* t:*latch* t:$sr %u %d");
    synthesize(&YOSYS.find()?, &[&design.write(folder)?], &commands, folder)?;
    Ok(read_netlist(top, folder)?.cells.len())
}
