//! Comparisons that allow an engine its freedoms: to coalesce ACKs, and to mix its streams.

use std::fmt::Display;

use ibforge_model::port::Network;
use ibforge_model::rdma::{Completion, Status, WcOpcode};
use ibforge_sim::axi::Store;

use super::burst::Sketch;

/// What was found, and what was expected.
pub type Difference = (String, String);

fn first_difference<T>(
    found: &[T],
    expected: &[T],
    allows: impl Fn(&T, &T) -> bool,
    describe: impl Fn(&T) -> String,
) -> Option<Difference> {
    let pairs = expected.iter().zip(found);
    let same = pairs.take_while(|(own, other)| allows(own, other)).count();
    let at = |all: &[T]| match all.get(same) {
        Some(item) => format!("{} ({} of {})", describe(item), same + 1, all.len()),
        None if all.is_empty() => "nothing".into(),
        None => format!("nothing after {}", describe(&all[same - 1])),
    };
    (same < found.len().max(expected.len())).then(|| (at(found), at(expected)))
}

/// Each QP's requests and then its responses, without the ACKs that the next response covers.
fn canonical(sketches: &[Sketch]) -> Vec<Sketch> {
    let stream = |it: &Sketch| (it.qp, it.is_response());
    let mut sorted = sketches.to_vec();
    sorted.sort_by_key(stream);
    let is_covered = |index: usize| {
        let (own, next) = (&sorted[index], sorted.get(index + 1));
        let next = next.filter(|next| own.is_plain_ack() && stream(next) == stream(own));
        next.is_some_and(|next| next.psn() + i32::from(next.is_plain_ack()) > own.psn())
    };
    let kept = (0..sorted.len()).filter(|&index| !is_covered(index));
    kept.map(|index| sorted[index].clone()).collect()
}

pub fn packets(found: &[Sketch], expected: &[Sketch]) -> Option<Difference> {
    let (found, expected) = (canonical(found), canonical(expected));
    first_difference(&found, &expected, Sketch::allows, Sketch::to_string)
}

pub fn describe(it: &Completion) -> String {
    let mut text = format!("{} {:#x} of QP {}: {}", it.opcode, it.id, it.qp, it.status);
    let optional = |name: &str, value: Option<u32>| value.map(|it| format!(", {name} {it:#x}"));
    text.extend((it.length > 0).then(|| format!(", {} bytes", it.length)));
    text.extend(optional("imm", it.imm));
    text.extend(optional("invalidated", it.invalidated));
    text.extend(it.solicited.then_some(", solicited"));
    text.extend((it.peer != Default::default()).then(|| format!(", from {:x?}", it.peer)));
    text
}

/// Without what is undefined: the opcode of a receive that failed, and a UDP port on RoCE v1.
pub fn plain(mut completion: Completion) -> Completion {
    if completion.opcode.is_receive() && completion.status != Status::Success {
        completion.opcode = WcOpcode::Recv;
    }
    if completion.peer.network == Network::V1 {
        completion.peer.udp_port = 0;
    }
    completion
}

/// Only each QP's sends have an order, and its receives.
pub fn completions(found: &[Completion], expected: &[Completion]) -> Option<Difference> {
    let [found, expected] = [found, expected].map(|all| {
        let mut sorted: Vec<_> = all.iter().copied().map(plain).collect();
        sorted.sort_by_key(|it| (it.qp, it.opcode.is_receive()));
        sorted
    });
    first_difference(&found, &expected, PartialEq::eq, describe)
}

pub fn lists<T: PartialEq + Display>(found: &[T], expected: &[T]) -> Option<Difference> {
    first_difference(found, expected, PartialEq::eq, T::to_string)
}

pub fn bytes(address: u64, found: &[u8], expected: &[u8]) -> Option<Difference> {
    if found == expected {
        return None;
    }
    let same = found
        .iter()
        .zip(expected)
        .take_while(|(a, b)| a == b)
        .count();
    let from = |all: &[u8]| hex::encode(&all[same..all.len().min(same + 8)]);
    let address = address.wrapping_add(same as u64);
    Some((format!("{} at {address:#x}", from(found)), from(expected)))
}

pub fn memories(found: &Store, expected: &Store) -> Option<Difference> {
    found
        .pages()
        .chain(expected.pages())
        .find_map(|(at, page)| {
            bytes(
                at,
                &found.read(at, page.len()),
                &expected.read(at, page.len()),
            )
        })
}
