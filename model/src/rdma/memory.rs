//! The memory behind an engine.

/// Memory answered an access with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("memory answered with an error")]
pub struct MemoryError;

/// Bytes at 64-bit local addresses. An access that fails may have been done in part.
pub trait Memory {
    /// Fills `data` from `address` on.
    fn read(&mut self, address: u64, data: &mut [u8]) -> Result<(), MemoryError>;

    /// Stores `data` from `address` on.
    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MemoryError>;
}

fn span(memory: &mut [u8], address: u64, len: usize) -> Result<&mut [u8], MemoryError> {
    let rest = usize::try_from(address)
        .ok()
        .and_then(|at| memory.get_mut(at..));
    rest.and_then(|rest| rest.get_mut(..len)).ok_or(MemoryError)
}

/// Memory from address 0. An access past its end fails.
impl Memory for Vec<u8> {
    fn read(&mut self, address: u64, data: &mut [u8]) -> Result<(), MemoryError> {
        span(self, address, data.len()).map(|bytes| data.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), MemoryError> {
        span(self, address, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }
}
