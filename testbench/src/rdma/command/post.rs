//! The command `post`.

use ibforge_model::address::QKey;
use ibforge_model::rdma::{ReceiveRequest, WorkRequest, WrOpcode};

use super::Command;
use super::object::{Object, Refusal, missing, shortened};
use super::tables::Tables;

const OPERATIONS: &str = "send, write, read, compare_swap, fetch_add, atomic_write, flush, recv";
/// Of a range, to global visibility.
const USUAL_FLUSH: u32 = 1;
/// With its top bit set, it stands for that of the sending QP.
const OWN_Q_KEY: u32 = 1 << 31;

pub fn read(object: &mut Object, tables: &Tables) -> Result<Command, Refusal> {
    let name = object.text("post")?.trim().to_ascii_lowercase();
    let opcode = WrOpcode::ALL.iter().find(|opcode| opcode.name() == name);
    if opcode.is_none() && name != "recv" {
        let reason = format!("{:?} is not one of {OPERATIONS}", shortened(name));
        return Err(Refusal::new("post", reason));
    }
    let (id, qp) = (object.number("id")?.unwrap_or(0), object.qp("qp")?);
    let local_addr = object.number("local_addr")?.unwrap_or(0);
    let Some(&opcode) = opcode else {
        let length = object.number("length")?;
        object.finish()?;
        let length = length.ok_or_else(|| missing("length"))?;
        let request = ReceiveRequest::new(id, qp, local_addr, length);
        return Ok(Command::Receive(request));
    };
    let mut request = WorkRequest::new(id, qp, opcode, local_addr, 0);
    let length = object.number("length")?;
    let (remote_addr, r_key) = (object.number("remote_addr")?, object.number("r_key")?);
    (request.opcode, request.imm) = with_immediate(opcode, object)?;
    request.compare = object.number("compare")?.unwrap_or(0);
    request.swap_add = object.number("swap_add")?.unwrap_or(0);
    request.signaled = object.flag("signaled")?.unwrap_or(true);
    request.fence = object.flag("fence")?.unwrap_or(false);
    request.solicited = object.flag("solicited")?.unwrap_or(false);
    request.q_key = QKey(object.number("q_key")?.unwrap_or(OWN_Q_KEY));
    request.peer = tables.peer(object)?;
    // A key that seems to be missing may well be misspelt.
    object.finish()?;

    request.length = match (length, opcode) {
        (Some(length), _) => length,
        (None, WrOpcode::Flush) => 0,
        (None, WrOpcode::CompareSwap | WrOpcode::FetchAdd | WrOpcode::AtomicWrite) => 8,
        (None, _) => return Err(missing("length")),
    };
    let is_send = opcode.completion() == WrOpcode::Send.completion();
    let has_target = !is_send && request.message_len() > 0;
    let lacking = [
        ("remote_addr", remote_addr.is_none()),
        ("r_key", r_key.is_none()),
    ];
    if let Some((key, _)) = lacking.iter().find(|(_, lacks)| has_target && *lacks) {
        return Err(missing(key));
    }
    let request = request.remote(remote_addr.unwrap_or(0), r_key.unwrap_or(0));
    Ok(Command::Post(request))
}

/// The opcode that the keys `imm` and `invalidate` make of a plain one, and the value of `s_wr_imm`.
fn with_immediate(plain: WrOpcode, object: &mut Object) -> Result<(WrOpcode, u32), Refusal> {
    use WrOpcode::{Flush, Send, SendImm, SendInv, Write, WriteImm};
    match (plain, object.number("imm")?, object.number("invalidate")?) {
        (Send | SendInv, None, Some(key)) | (SendInv, Some(key), None) => Ok((SendInv, key)),
        (_, _, Some(_)) => Err(Refusal::new(
            "invalidate",
            "only a send without imm has this",
        )),
        (Send | SendImm, Some(imm), _) => Ok((SendImm, imm)),
        (Write | WriteImm, Some(imm), _) => Ok((WriteImm, imm)),
        (Flush, imm, _) => Ok((Flush, imm.unwrap_or(USUAL_FLUSH))),
        (_, Some(_), _) => Err(Refusal::new(
            "imm",
            "only a send, a write or a flush has this",
        )),
        (SendImm | WriteImm, None, _) => Err(missing("imm")),
        (SendInv, None, _) => Err(missing("invalidate")),
        (_, None, _) => Ok((plain, 0)),
    }
}
