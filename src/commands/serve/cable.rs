//! What carries frames to and from the outside.

use std::io;

use mio::Token;

/// The longest frame that a cable carries.
pub const MAX_FRAME_LEN: usize = 1 << 16;
/// Any event only ends the server's sleep, so all sources have the same token.
pub const TOKEN: Token = Token(1);

/// A change at the far end.
pub enum News {
    Came,
    Left,
    /// It was let go, or left in the middle of a frame.
    Broke(String),
}

/// Nothing here blocks. A cable wakes the server when it has more to give, or room again.
pub trait Cable {
    /// What it is, for people.
    fn describe(&self) -> String;

    /// Called once, when the engine is about to be ready.
    fn plug_in(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    /// The next frame, if a whole one has come.
    fn receive(&mut self) -> io::Result<Option<Vec<u8>>>;

    /// A frame is lost if nobody is there.
    fn send(&mut self, frame: &[u8]) -> io::Result<()>;

    /// Passes on what the far end has room for, and says how many bytes still wait.
    fn flush(&mut self) -> usize {
        0
    }

    /// Tells the present peer from earlier ones, if there is one.
    fn peer_number(&self) -> Option<u64> {
        None
    }

    fn news(&mut self) -> Option<News> {
        None
    }
}

pub struct Unplugged;

impl Cable for Unplugged {
    fn describe(&self) -> String {
        "no cable; --listen, --connect or --tap gives it one".into()
    }

    fn receive(&mut self) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn send(&mut self, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}
