//! An RDMA node on a gigabit port, with no CPU: all of a board's design but its pins and clocks.

mod panel;

use super::node::{Needs, Parts};
use crate::config::Config;
use crate::error::Error;
use crate::mac::Mac;
use crate::protocol::keywords::{App, Link};
use crate::rtl::{Core, Design, Module, ones};

/// What a board's design is made from, beside the options of its cores.
pub struct BoardDesign<'a> {
    /// The application.
    pub app: App,
    /// The size of its memory: a power of two, from 8 KiB to [`App::MEMORY_BYTES`].
    pub memory_bytes: usize,
    /// The register writes that set the engine up.
    pub writes: &'a [(u32, u32)],
    /// The MAC, which knows the clock.
    pub mac: Mac,
    /// Of the UART.
    pub cycles_per_bit: usize,
}

impl BoardDesign<'_> {
    /// Its modules, the top first.
    pub fn cores(&self, config: &Config) -> Result<Vec<Core>, Error> {
        if config.link != Link::Roce || config.sideband > 0 {
            let reason = "an application on a board needs --link roce and --sideband 0";
            return Err(Error::Config(reason.into()));
        }
        let mac_core = self.mac.core(config)?;
        let needs = Needs {
            app: self.app,
            memory_bytes: self.memory_bytes,
            writes: Some(self.writes),
            has_host: false,
        };
        let parts = Parts::new(config, &needs)?;
        let name = format!("{}_board", config.name);
        let purpose = format!("The application {} on a gigabit port.", self.app);
        let m = &Module::new(&name, &purpose);

        m.section("The MAC.");
        let outline = Design::outline(&mac_core);
        let mac = m.instance("mac", &outline);
        let to_phy = ["rgmii_", "phy_", "md"];
        let ports = m.ports_like(&outline, &outline.pins.starting(&to_phy));
        m.join(&ports, &mac.starting(&to_phy));
        let node = parts.instantiate(m, self.mac.khz);
        for part in [&mac, &node.app].into_iter().chain(&node.setup) {
            m.face(
                &part.starting(&["m_rx_", "s_tx_", "s_axi_", "m_axil_"]),
                &node.engine,
            );
        }
        m.assign(&node.engine.get("m_bypass_axis_tready"), ones(1));
        m.tie_off(&node.engine);
        panel::panel(m, &name, (self.mac.khz, self.cycles_per_bit), &mac, &node);

        let top = m.finish(()).core(&config.notice());
        let cores = [top, mac_core, parts.engine, parts.app];
        Ok(cores.into_iter().chain(parts.setup).collect())
    }
}
