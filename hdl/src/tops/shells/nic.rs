//! The port and the application as one module, with the shell's rules kept on its streams.

use crate::blocks::axis::{Axis, Frames};
use crate::config::Config;
use crate::port::{Inside, Outside, PortPins};
use crate::rtl::{Design, Module, concat, ones};

/// `pads` makes every frame to the MAC at least one whole beat.
pub fn wrap(
    config: &Config,
    port: Design<PortPins>,
    app: Design<Inside>,
    pads: bool,
) -> Design<()> {
    let m = &Module::new(
        &format!("{}_nic", config.name),
        &config.purpose("port with its application"),
    );
    let shell = m.ports_like(&port, &port.pins.outside);
    let PortPins { outside, inside } = m.instance("port", &port.elsewhere());
    m.join(&inside, &m.instance("app", &app.elsewhere()));
    let tx = outside
        .tx
        .as_ref()
        .map(|frames| adapt(m, "m_tx", frames, pads));
    let to_host = outside
        .to_host
        .as_ref()
        .map(|frames| adapt(m, "m_bypass", frames, false));
    m.section("The shell's ports.");
    m.join(
        &shell,
        &Outside {
            tx,
            to_host,
            ..outside
        },
    );
    m.finish(())
}

pub fn adapt(m: &Module, name: &str, frames: &Frames, pads: bool) -> Frames {
    m.section(&format!("{name}, as the shell wants it."));
    let Axis {
        data, keep, last, ..
    } = &frames.axis;
    let first = m.state(&format!("{name}_first"), ones(1));
    m.next_if(&first, frames.stream().moves(), last);
    let mut axis = frames.axis.clone();
    // A frame under 64 bytes, which is one beat, can lock up the MAC. No beat may be empty.
    if pads {
        axis.data = concat((0..keep.width()).map(|lane| data.byte(lane).gate(keep.bit(lane))));
        axis.keep = keep | concat([ones(1), first.repeat(keep.width() - 1)]);
    }
    // Corundum expects a tag or a timestamp to stand for the whole frame.
    let held = |sideband| {
        first.mux(
            sideband,
            m.reg_if(&format!("{name}_held"), &first, sideband),
        )
    };
    Frames {
        axis,
        error: &frames.error & last,
        sideband: frames.sideband.as_ref().map(held),
    }
}
