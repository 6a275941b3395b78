//! The option to read mirrored and overlaid traffic.

use ibforge_capture::Captured;
use ibforge_capture::other::open_tunnels;

#[derive(clap::Args, Clone, Copy)]
pub struct Tunnels {
    /// Read the packets inside ERSPAN, GRE and VXLAN
    #[arg(long)]
    pub unwrap: bool,
}

impl Tunnels {
    /// The packet that the user wants read.
    pub fn open(self, mut captured: Captured) -> Captured {
        if self.unwrap
            && let Some((_, inner)) = open_tunnels(&captured.frame)
        {
            captured.frame = inner;
        }
        captured
    }
}
