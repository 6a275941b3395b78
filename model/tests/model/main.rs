//! Tests of the model through its public interface.

mod addresses;
mod fabric_file;
mod infiniband;
mod omnipath;
mod port;
mod properties;
mod rdma;
mod rdma_file;
mod reasons;
mod records;
mod roce;
mod services;
mod services_file;

use ibforge_model::{Format, Frame, Opcode, Options, Packet, Verdict};

fn frame(format: Format, hex: &str) -> Frame {
    Frame::new(format, hex::decode(hex.replace(' ', "")).unwrap())
}

/// A derived packet with the opcode's headers, the `outer` ones and `len` bytes of payload.
fn packet(format: Format, opcode: u8, outer: &[&str], len: usize) -> Packet {
    let mut packet = Packet::with_opcode(format, Opcode(opcode));
    outer.iter().for_each(|key| packet.add(key).unwrap());
    packet.payload = (1..=len).map(|byte| byte as u8).collect();
    ibforge_model::derive(&mut packet, &Options::default()).unwrap();
    packet
}

fn verdict(frame: &Frame) -> Verdict {
    ibforge_model::parse(frame, &Options::default()).verdict
}

/// The verdict once some fields are overwritten, with the CRCs right.
fn verdict_with(packet: &Packet, changes: &[(&str, &str, u128)]) -> Verdict {
    let mut packet = packet.clone();
    for &(header, name, value) in changes {
        packet.set(header, name, value).unwrap();
    }
    verdict(&ibforge_model::emit(&packet))
}

fn resealed(mut frame: Frame, change: impl FnOnce(&mut Vec<u8>)) -> Frame {
    change(&mut frame.bytes);
    ibforge_model::reseal(&mut frame, &Options::default());
    frame
}
