//! Bytes at every place and of every size.

use ibforge_model::address::Mtu;
use ibforge_model::port::Region;
use ibforge_model::rdma::ReceiveRequest;

use super::super::burst;
use super::peer::*;

pub const TESTS: &[Test] = &[
    Test::named(
        "address.lanes",
        "Data starts in every lane of the bus, on each way to and from memory",
        lanes,
    ),
    Test::named(
        "address.pages",
        "An access that crosses 4 KiB is split, wherever it does",
        pages,
    ),
    Test::named(
        "address.bits",
        "Every bit of an address, a key and a length reaches its place",
        bits,
    ),
    Test::named(
        "address.mtu",
        "Each QP has its own MTU, or the port's",
        mtus,
    ),
];

/// Where the two directions of QP #0 have got to.
#[derive(Default)]
struct Progress {
    theirs: i32,
    ours: i32,
    msn: u32,
}

impl Progress {
    /// Moves `length` bytes in each of the five ways, at `offset` in region #0 and at `local`.
    #[track_caller]
    fn every_way(&mut self, s: &mut Script, offset: u64, local: u64, length: u32) -> Outcome {
        let (mtu, region) = (s.mtu(0), s.wire.own.regions[0]);
        let count = length.div_ceil(mtu).max(1) as i32;
        let (data, more) = (s.data(length), s.data(length));
        let request = |opcode, step: i32, data: &[u8]| {
            let work = theirs(opcode, 0, length).remote(region.va + offset, region.r_key);
            burst::request(&work, self.theirs + step * count, data, mtu)
        };
        let receive = ReceiveRequest::new(self.msn, s.qp(0).number, local, length);
        s.post_receive(&receive)?;
        s.give(request(Send, 0, &more) + request(Write, 1, &data) + request(Read, 2, &[]))?;
        s.sees(burst::response(
            self.theirs + 2 * count,
            &data,
            self.msn + 3,
            mtu,
        ))?;
        s.stored(region.address + offset, &data);
        s.stored(local, &more);
        s.completes(&[received(&receive, length)])?;

        let mut work = [Write, Read].map(|opcode| s.work(0, opcode, 0));
        for it in &mut work {
            (it.local_addr, it.length) = (local, length);
        }
        s.post(&work)?;
        s.sees(s.packets(&work[0], self.ours) + s.packets(&work[1], self.ours + count))?;
        s.give(burst::response(self.ours + count, &data, 0, mtu))?;
        s.stored(local, &data);
        self.theirs += 3 * count;
        self.ours += 2 * count;
        self.msn += 3;
        s.succeeds(&work)
    }
}

/// A page of random bytes, with another on each side.
fn page(s: &mut Script) -> u64 {
    (s.buffer(4 * 4096) + 4096).next_multiple_of(4096)
}

fn move_region(s: &mut Script, region: Region) -> Outcome {
    s.wire.own.regions[0] = region;
    s.set_region(0, Some(region))
}

/// An atomic each way, whose word is at these places whatever their alignment.
fn atomics(s: &mut Script, address: u64, local: u64) -> Outcome {
    s.restart(0)?;
    move_region(s, Region::new(KEY, VA, 8, address))?;
    let (old, new) = (s.noise.word(), s.noise.word());
    let packets = atomic_write(0, 0, old) + fetch_add(1, 0, new.wrapping_sub(old));
    s.ask(packets, response(0, &[], 1) + atomic_ack(1, old, 2))?;
    s.stored(address, &new.to_le_bytes());
    let mut work = s.work(0, CompareSwap, 8);
    work.local_addr = local;
    s.post(&[work])?;
    s.sees(s.packets(&work, 0))?;
    s.give(atomic_ack(0, old, 0))?;
    s.stored(local, &old.to_le_bytes());
    s.succeeds(&[work])
}

fn lanes(s: &mut Script) -> Outcome {
    let (lanes, local) = (s.probe.target.bus_bytes() as u64, page(s));
    let mut progress = Progress::default();
    for lane in 0..lanes {
        let to_end = (lanes - lane) as u32;
        let any = 1 + s.noise.below(400) as u32;
        let length = s
            .noise
            .pick(&[1, to_end, to_end + 1, lanes as u32, any, any]);
        progress.every_way(s, 0x400 + lane, local + (lane * 5 + 3) % lanes, length)?;
    }
    [1, lanes - 7, lanes - 1]
        .into_iter()
        .try_for_each(|lane| atomics(s, ADDRESS + lane, local + lane))
}

fn pages(s: &mut Script) -> Outcome {
    // Region #0 has a boundary at this offset.
    let (edge, local) = (0x1300, page(s));
    let mut progress = Progress::default();
    let cases = [
        (1, 1),
        (1, 2),
        (0, 9),
        (255, 256),
        (256, 256),
        (256, 257),
        (257, 600),
        (70, 75),
        (130, 4500),
    ];
    for (before, length) in cases {
        progress.every_way(s, edge - before, local - before, length)?;
    }
    atomics(s, ADDRESS + edge - 3, local - 5)
}

fn bits(s: &mut Script) -> Outcome {
    let mut progress = Progress::default();
    for bit in (12..64).step_by(4) {
        // A carry runs up to that bit in each address, within the message.
        let mut below = || (s.noise.word() >> 1 | 1 << bit) >> bit << bit;
        let (va, address, local) = (below() - 300, below() - 290, below() - 280);
        let offset = s.noise.below(va.min(address));
        let mut region = Region::new(
            s.noise.word() as u32,
            va - offset,
            offset + 600,
            address - offset,
        );
        let top = s.noise.below(2) << 63;
        (region.va, region.address) = (region.va ^ top, region.address ^ top ^ 1 << 63);
        move_region(s, region)?;
        progress.every_way(s, offset, local ^ top, 600)?;
    }
    Ok(())
}

fn mtus(s: &mut Script) -> Outcome {
    let local = page(s);
    for mtu in [512, 1024, 2048, 4096, 0] {
        s.restart_with(0, |qp| qp.mtu = Mtu::from_bytes(mtu))?;
        let (mtu, mut progress) = (s.mtu(0), Progress::default());
        // The smallest receive buffer takes no more at once.
        let fits = 5 * mtu < s.probe.target.config.rx_buffer as u32;
        let length = if fits { 2 * mtu + 1 } else { 3000 };
        progress.every_way(s, 7, local - 4000, length)?;
        let data = s.data(mtu + 4);
        s.restart(0)?;
        s.refuses(
            write(0, 0, &[])
                .carrying(&data[..mtu as usize / 2])
                .stating(9999)
                .each(|it| it.bth.opcode.0 = 6),
            INVALID,
        )?;

        let work = [s.work(0, Send, 3 * mtu), s.work(0, Read, 2 * mtu + 1)];
        s.post(&work)?;
        s.sees(s.packets(&work[0], 0) + s.packets(&work[1], 3))?;
        s.ask(
            nak(2, GAP, 0),
            s.packets(&work[0], 0).at(2) + s.packets(&work[1], 3),
        )?;
        s.give(burst::response(3, &data, 0, mtu).at(0))?;
        s.stored(work[1].local_addr, &data[..mtu as usize]);
        s.succeeds(&work[..1])?;
        s.wait(TIMEOUT)?;
        let mut rest = work[1];
        (rest.remote_addr, rest.length) = (rest.remote_addr.wrapping_add(mtu.into()), mtu + 1);
        s.sees(s.packets(&rest, 4))?;
        s.halt(0)?;
        s.completes(&[ended(&rest, WrFlushErr)])?;
    }
    Ok(())
}
