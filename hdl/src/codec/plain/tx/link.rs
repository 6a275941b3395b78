//! What a link layer adds to the builder.

use super::builder::Builder;
use super::frame::Frame;
use super::images::Derived;
use super::trailer::Ending;
use crate::blocks::timed::Timed;
use crate::protocol::layouts::Presence;

/// An output port that travels with the packet.
pub struct Beside {
    pub name: &'static str,
    pub value: Timed,
    pub description: &'static str,
}

/// The steps of building in which links differ.
pub trait LinkLayer {
    /// The outer headers' flags, at the ports.
    fn outer(&self) -> &Presence;

    fn derive(&self, builder: &Builder) -> Derived;

    fn finish(&self, builder: &Builder, frame: &Frame) -> Ending;

    fn beside(&self, _builder: &Builder) -> Vec<Beside> {
        Vec::new()
    }
}
