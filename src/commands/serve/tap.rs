//! A TAP device as the cable.

use anyhow::{Context, ensure};
use ibforge_model::Link;
use mio::Registry;

use super::cable::Cable;

/// The kernel would cut a longer one.
const MAX_NAME_LEN: usize = 15;

/// Opens the device, which is made if it does not exist, and then lasts as long as the command.
pub fn open(name: &str, link: Link, registry: &Registry) -> anyhow::Result<Box<dyn Cable>> {
    ensure!(
        link == Link::Roce,
        "--tap carries Ethernet, and this port's link is {link}"
    );
    let is_fit = |c: char| c.is_ascii_graphic() && !matches!(c, '/' | ':' | '%');
    ensure!(
        (1..=MAX_NAME_LEN).contains(&name.len()) && name.chars().all(is_fit),
        "--tap {name}: a name has 1 to {MAX_NAME_LEN} ASCII characters, and no space, /, : or %"
    );
    system::open(name, registry).with_context(|| format!("--tap {name}"))
}

#[cfg(target_os = "linux")]
mod system {
    use std::io::{self, ErrorKind};
    use std::os::fd::AsRawFd;

    use anyhow::anyhow;
    use mio::unix::SourceFd;
    use mio::{Interest, Registry};
    use tun_tap::{Iface, Mode};

    use crate::commands::serve::cable::{Cable, MAX_FRAME_LEN, TOKEN};

    struct Tap {
        device: Iface,
        buffer: Vec<u8>,
    }

    pub fn open(name: &str, registry: &Registry) -> anyhow::Result<Box<dyn Cable>> {
        let device = Iface::without_packet_info(name, Mode::Tap).map_err(|error| {
            let advice = match error.kind() {
                ErrorKind::PermissionDenied => {
                    format!("make it first: sudo ip tuntap add {name} mode tap user $USER")
                }
                ErrorKind::NotFound => "this system has no /dev/net/tun".into(),
                ErrorKind::ResourceBusy => "another program has it open".into(),
                _ => "is there a device of that name that is not a TAP?".into(),
            };
            anyhow!("{error}; {advice}")
        })?;
        device.set_non_blocking()?;
        let source = &mut SourceFd(&device.as_raw_fd());
        registry.register(source, TOKEN, Interest::READABLE)?;
        let buffer = vec![0; MAX_FRAME_LEN];
        Ok(Box::new(Tap { device, buffer }))
    }

    impl Cable for Tap {
        fn describe(&self) -> String {
            format!("the TAP device {}", self.device.name())
        }

        fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
            match self.device.recv(&mut self.buffer) {
                Ok(length) => Ok(Some(self.buffer[..length.min(MAX_FRAME_LEN)].to_vec())),
                Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
                Err(error) => Err(error),
            }
        }

        /// A device that is down refuses frames. One that is gone fails the next `receive`.
        fn send(&mut self, frame: &[u8]) -> io::Result<()> {
            let _ = self.device.send(frame);
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn open(_: &str, _: &mio::Registry) -> anyhow::Result<Box<dyn super::Cable>> {
        anyhow::bail!("this needs Linux")
    }
}
