//! The port and the application as one module, with the shell's rules kept on its streams.

use std::collections::HashMap;

use super::{Shell, app};
use crate::rtl::{Expr, Module, concat, ones};
use crate::{Config, Core, Direction};

pub fn wrap(config: &Config, shell: Shell, port: &Core, app: &Core) -> Core {
    super::module(config, "nic", "port with its application", |m| {
        // Every pin of the port, by the port's name for it.
        let mut pins = HashMap::new();
        let mut outputs = Vec::new();
        for pin in port.ports.iter().filter(|pin| pin.name.contains('_')) {
            let (name, width, what) = (&pin.name, pin.width, &pin.description);
            match (pin.direction, app::facing(pin)) {
                (Direction::Input, None) => {
                    _ = pins.insert(name.clone(), m.input(name, width, what))
                }
                (Direction::Input, Some(_)) => {
                    _ = pins.insert(name.clone(), m.later_wire(name, width))
                }
                (Direction::Output, None) => {
                    outputs.push((name, m.later_output(name, width, what)))
                }
                (Direction::Output, Some(_)) => {}
            }
        }
        let driven = m.instance("port", &elsewhere(port), |pin| pins[&pin.name].clone());
        pins.extend(driven);

        let links = port
            .ports
            .iter()
            .filter_map(|pin| Some((app::facing(pin)?, pin)));
        let links: Vec<_> = links.collect();
        let by_app_name: HashMap<_, _> = links
            .iter()
            .map(|(name, pin)| (name, &pins[&pin.name]))
            .collect();
        let answers = m.instance("app", &elsewhere(app), |pin| by_app_name[&pin.name].clone());
        for (name, _) in links
            .iter()
            .filter(|(_, pin)| pin.direction == Direction::Input)
        {
            m.assign(by_app_name[name], &answers[name]);
        }

        for stream in ["m_tx", "m_bypass"] {
            m.section(&format!("{stream}, as the shell wants it"));
            adapt(m, shell, stream, &mut pins);
        }
        for (name, output) in outputs {
            m.assign(&output, &pins[name]);
        }
    })
}

/// A module that has a file of its own.
fn elsewhere(core: &Core) -> Core {
    Core {
        module: core.module.clone(),
        verilog: String::new(),
        ports: core.ports.clone(),
    }
}

fn adapt(m: &Module, shell: Shell, stream: &str, pins: &mut HashMap<String, Expr>) {
    let name = |part: &str| format!("{stream}_{part}");
    let [data, keep, valid, ready, last, user] =
        ["tdata", "tkeep", "tvalid", "tready", "tlast", "tuser"]
            .map(|part| pins[&name(&format!("axis_{part}"))].clone());
    let first = m.state(&name("first"), ones(1));
    m.next_if(&first, valid & ready, &last);
    pins.insert(name("axis_tuser"), user & last);

    // Corundum expects a tag or a timestamp to stand for the whole frame.
    if let Some(sideband) = pins.get(&name("sideband")).cloned() {
        let held = m.reg_if(&name("held"), &first, &sideband);
        pins.insert(name("sideband"), first.mux(sideband, held));
    }
    // A frame under 64 bytes, which is one beat, can lock up the MAC. No beat may be empty.
    if shell == Shell::OpenNic && stream == "m_tx" {
        let bytes = (0..keep.width()).map(|lane| data.byte(lane).gate(keep.bit(lane)));
        pins.insert(name("axis_tdata"), concat(bytes));
        let least = concat([ones(1), first.repeat(keep.width() - 1)]);
        pins.insert(name("axis_tkeep"), keep | least);
    }
}
