//! The engine and an application as one module, with the same ports for the shell as the port's wrapper.

use super::memory;
use super::nic::adapt;
use crate::blocks::axis::{Axis, End, Frames};
use crate::blocks::lite::Lite;
use crate::blocks::registers::ADDRESS_BITS;
use crate::config::Config;
use crate::rtl::{Bundle, Design, Module, Pins};
use crate::tops::node::Parts;

/// What differs between the shells.
pub struct Place {
    pub khz: usize,
    /// Each frame to the MAC must be at least one whole beat.
    pub pads: bool,
    pub has_memory: bool,
}

pub fn wrap(config: &Config, parts: &Parts, place: &Place) -> Design<()> {
    let purpose = config.purpose("engine with its application");
    let m = &Module::new(&format!("{}_nic", config.name), &purpose);
    let outline = Design::outline(&parts.engine);
    let shell = outline
        .pins
        .starting(&["s_rx_", "m_tx_", "s_bypass_", "m_bypass_"]);
    let shell = m.ports_like(&outline, &shell);
    let host = Lite::declare(m, End::Sink, ADDRESS_BITS);
    let node = parts.instantiate(m, place.khz);
    let engine = &node.engine;

    m.section("Frames from the shell.");
    let inwards = ["s_rx_", "s_bypass_"];
    m.join(&shell.starting(&inwards), &engine.starting(&inwards));
    for (name, pads) in [("m_tx", place.pads), ("m_bypass", false)] {
        let adapted = adapt(m, name, &frames(engine, name), pads);
        m.join(&frames(&shell, name), &adapted);
    }
    registers(m, &host, engine, node.setup.as_ref());
    match place.has_memory {
        true => memory::split(m, config.width, engine, &node.app),
        false => m.face(&node.app.starting(&["s_axi_"]), engine),
    }
    m.tie_off(engine);
    m.finish(())
}

fn frames(pins: &Pins, prefix: &str) -> Frames {
    let pin = |name: &str| pins.get(&format!("{prefix}_axis_t{name}"));
    Frames {
        axis: Axis {
            data: pin("data"),
            keep: pin("keep"),
            valid: pin("valid"),
            ready: pin("ready"),
            last: pin("last"),
        },
        error: pin("user"),
        sideband: pins.find(&format!("{prefix}_sideband")).cloned(),
    }
}

fn registers(m: &Module, host: &Lite, engine: &Pins, setup: Option<&Pins>) {
    m.section("The registers. The host's transfers wait until the engine is set up.");
    for (label, port) in host.signals() {
        let name = label.name.as_str();
        let inner = engine.get(&format!("s_axil_{name}"));
        let Some(setup) = setup else {
            m.join(&port, &inner);
            continue;
        };
        let (own, done) = (setup.get(&format!("m_axil_{name}")), setup.get("done"));
        if name.starts_with(['b', 'r']) == name.ends_with("ready") {
            m.assign(&inner, done.mux(port, own));
        } else {
            m.assign(&port, inner.gate(done));
            m.assign(&own, inner);
        }
    }
}
