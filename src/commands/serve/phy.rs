//! On InfiniBand, the PHY is up while the cable has a peer.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path};

use ibforge_model::address::Guid;
use ibforge_model::port::Settings;
use ibforge_testbench::Error;
use ibforge_testbench::rdma::Device;

/// With time on the wall clock, the usual period would leave the simulation time for nothing else.
const CREDIT_PERIOD: u16 = 20_000;
/// Longer than the link takes to follow its PHY, with the longest packet on its way.
const TRAINING_CYCLES: usize = 1200;
/// A link that has just risen hears nothing yet, and a peer on a socket need not repeat its credits.
const SETTLING_CYCLES: usize = 8;
/// The company ID's bit that marks a GUID as locally administered.
const LOCAL: u64 = 0x02 << 56;

/// Fills in what a port file has left open. A subnet needs distinct GUIDs, so a port that has nothing to
/// derive one from gets it from its end of the cable.
pub fn complete(settings: &mut Settings, cable: [Option<&Path>; 2]) {
    let own = &mut settings.fabric;
    own.credit_period.get_or_insert(CREDIT_PERIOD);
    if settings.lid.0 == 0 && settings.gids.is_empty() {
        let mut hasher = DefaultHasher::new();
        cable.map(|end| path::absolute(end?).ok()).hash(&mut hasher);
        own.guid.get_or_insert(Guid(LOCAL | hasher.finish() >> 24));
    }
}

/// Takes the link down once the last peer's frames are in, and up if there is another.
pub fn retrain(device: &mut Device, has_peer: bool) -> Result<(), Error> {
    while device.rx().queued() > 0 {
        device.step()?;
    }
    device.tx().stalled = false;
    if device.set_phy(false) {
        (0..TRAINING_CYCLES).try_for_each(|_| device.step())?;
        while device.sent().is_some() {}
    }
    if has_peer {
        device.set_phy(true);
        for _ in 0..TRAINING_CYCLES {
            if device.is_link_up() {
                break;
            }
            device.step()?;
        }
        (0..SETTLING_CYCLES).try_for_each(|_| device.step())?;
    }
    Ok(())
}
