//! The requests of a soak.

use ibforge_model::Transport;
use ibforge_model::rdma::{ReceiveRequest, Status, WorkRequest, WrOpcode};
use ibforge_sim::Noise;

use super::super::claims::ended;
use super::super::dice::Dice;
use super::super::end::Outcome;
use super::ledger::{Phase, Receive, Send, writes_far, writes_near};
use super::places::region;
use super::soak::Soak;

/// The size of a UC or UD receive, and how many of them a QP keeps posted.
const UNRELIABLE_ROOM: u32 = 1100;
const UNRELIABLE_RECEIVES: usize = 3;

impl Soak<'_> {
    /// A place with random bytes, for the engine and for the model.
    fn place(
        &mut self,
        noise: &mut Noise,
        side: usize,
        region: Option<usize>,
        owner: usize,
        len: u32,
    ) -> u64 {
        let address = self.places[side].claim(noise, region, owner, len);
        let bytes = noise.bytes(len as usize);
        self.ends[side].end.memory().store.write(address, &bytes);
        self.oracle.0[side]
            .memory_mut()
            .contents
            .store
            .write(address, &bytes);
        address
    }

    /// Posts the request of a step, or says that it has to wait.
    pub fn post(&mut self, seed: u32, is_last: bool) -> Outcome<bool> {
        let (mut noise, room) = (Noise::new(seed.into()), self.room);
        let count = self.connections.len();
        let is_running = |index: &usize| self.connections[*index].phase == Phase::Running;
        // Requests come in runs on one QP, and only the last of a run is sure to be signaled.
        let (side, index) = match self.run.filter(|(_, index)| is_running(index)) {
            Some(run) => run,
            None => {
                let among = if noise.one_in(3) { count.min(4) } else { count };
                let first = noise.below(among as u64) as usize;
                let Some(index) = (first..count).chain(0..first).find(is_running) else {
                    return Ok(false);
                };
                (noise.below(2) as usize, index)
            }
        };
        if self.open[side].0 >= room || self.open[1 - side].1 >= room {
            return Ok(false);
        }
        let has_room = self.open[side].0 + 1 < room;
        self.run = (has_room && !is_last && !noise.one_in(4)).then_some((side, index));
        let half = &self.connections[index].halves[side];
        self.next_id += 1;
        let mut work = WorkRequest::new(self.next_id, half.qp.number, WrOpcode::SendImm, 0, 0);
        work.length = noise.length(half.qp.mtu.map_or(256, |mtu| mtu.bytes() as u32));
        (work.signaled, work.solicited) = (self.run.is_none() || noise.one_in(2), noise.one_in(2));
        let send = match half.qp.transport {
            Transport::Rc => self.reliable(&mut noise, side, index, work),
            _ => self.unreliable(&mut noise, side, index, work),
        };
        let place = self.places[side].at(send.work.local_addr);
        match send.work.opcode {
            WrOpcode::Flush => {}
            opcode if writes_near(opcode) => place.writers = 1,
            _ => place.readers = 1,
        }
        self.ends[side].end.post(&send.work)?;
        self.open[side].0 += 1;
        self.connections[index].halves[side].sends.push_back(send);
        self.post_receives(1 - side, index).map(|()| true)
    }

    fn expect(&mut self, noise: &mut Noise, side: usize, index: usize, len: u32) -> ReceiveRequest {
        let (address, number) = (
            self.place(noise, side, None, index, len),
            self.connections[index].halves[side].qp.number,
        );
        let request = ReceiveRequest::new(self.next_id, number, address, len);
        let delay = if noise.one_in(12) {
            noise.below(400)
        } else {
            0
        };
        self.open[side].1 += 1;
        self.connections[index].halves[side]
            .receives
            .push_back(Receive {
                request,
                foretold: None,
                due: Some(self.time + delay),
            });
        request
    }

    /// Posts the receives whose time has come, in their order.
    pub fn post_receives(&mut self, side: usize, index: usize) -> Outcome {
        for receive in &mut self.connections[index].halves[side].receives {
            match receive.due {
                Some(due) if due > self.time => break,
                Some(_) => self.ends[side].end.post_receive(&receive.request)?,
                None => continue,
            }
            receive.due = None;
            self.places[side].at(receive.request.local_addr).writers = 1;
        }
        Ok(())
    }

    fn unreliable(
        &mut self,
        noise: &mut Noise,
        side: usize,
        index: usize,
        mut work: WorkRequest,
    ) -> Send {
        let [own, far] = [side, 1 - side].map(|it| &self.connections[index].halves[it]);
        let longest = if own.qp.transport == Transport::Ud {
            256
        } else {
            1024
        };
        (work.peer, work.q_key) = (own.qp.peer, own.qp.q_key);
        (work.imm, work.length) = (work.id, work.length.min(longest));
        if far.receives.len() < UNRELIABLE_RECEIVES {
            self.expect(noise, 1 - side, index, UNRELIABLE_ROOM);
        }
        work.local_addr = self.place(noise, side, None, index, work.length);
        self.unreliable.insert(work.id, work);
        Send {
            foretold: ended(&work, Status::Success),
            target: None,
            receive: None,
            since: self.busy_time,
            work,
        }
    }

    fn reliable(
        &mut self,
        noise: &mut Noise,
        side: usize,
        index: usize,
        mut work: WorkRequest,
    ) -> Send {
        use WrOpcode::*;
        let common = [
            Write, Write, Write, WriteImm, Send, Send, SendImm, Read, Read, Read,
        ];
        let rare = [CompareSwap, FetchAdd, FetchAdd, AtomicWrite, Flush];
        work.opcode = if noise.one_in(5) {
            noise.pick(&rare)
        } else {
            noise.pick(&common)
        };
        if noise.one_in(150) {
            work.length = noise.below(20_000) as u32;
        }
        (work.imm, work.swap_add, work.fence) =
            (noise.word() as u32, noise.word(), noise.one_in(30));
        if work.opcode == Flush {
            work.imm &= 0x13;
        }
        let is_send = matches!(work.opcode, Send | SendImm);
        let target = (!is_send).then(|| self.aim(noise, side, index, &mut work));
        work.local_addr = self.place(noise, side, None, index, work.message_len());
        let spare = noise.pick(&[0, 0, 1, 50]);
        let mut room = if is_send { work.length + spare } else { spare };
        if self.has_faults && noise.one_in(400) {
            match noise.below(3) {
                0 => work.r_key ^= 1 << noise.below(32),
                1 => work.remote_addr ^= 1 << 40,
                _ => room /= 2,
            }
        }
        let receive = work
            .opcode
            .uses_receive()
            .then(|| self.expect(noise, 1 - side, index, room));
        let (foretold, received) = self.oracle.foretell(side, work, receive);
        let connection = &mut self.connections[index];
        if let (Some(_), Some(last)) = (receive, connection.halves[1 - side].receives.back_mut()) {
            last.foretold = received;
        }
        if foretold.status != Status::Success {
            (connection.doom, connection.phase) = (Some((side, foretold.status)), Phase::Failing);
        }
        super::ledger::Send {
            work,
            foretold,
            target,
            receive: receive.map(|it| it.local_addr),
            since: self.busy_time,
        }
    }

    /// Gives a request its place in the far end's region: a new one, or the last request's.
    fn aim(&mut self, noise: &mut Noise, side: usize, index: usize, work: &mut WorkRequest) -> u64 {
        let half = &self.connections[index].halves[side];
        let (pd, last) = (usize::from(half.qp.attributes.pd), half.last_target);
        let is_word =
            work.opcode.has_response() && !matches!(work.opcode, WrOpcode::Read | WrOpcode::Flush);
        let suits =
            |&(address, _): &(u64, bool)| !is_word || self.places[1 - side].all[&address].len == 8;
        let (address, was_read) = match last.filter(suits).filter(|_| noise.one_in(2)) {
            Some(last) => last,
            None => (
                self.place(noise, 1 - side, Some(pd), index, work.message_len()),
                false,
            ),
        };
        let (place, region) = (self.places[1 - side].at(address), region(pd));
        work.length = place.len;
        *work = work.remote(region.va + (address - region.address), region.r_key);
        // A duplicate of a Read may come at any later time.
        place.readers |= u32::from(writes_near(work.opcode));
        place.writers += u32::from(writes_far(work.opcode));
        work.fence |= was_read && writes_far(work.opcode);
        if work.opcode == WrOpcode::CompareSwap {
            let bytes = self.oracle.0[1 - side]
                .memory()
                .contents
                .store
                .read(address, 8);
            work.compare =
                u64::from_le_bytes(bytes.try_into().unwrap_or_default()) ^ noise.below(2);
        }
        let is_read = work.opcode == WrOpcode::Read || was_read && !work.fence;
        self.connections[index].halves[side].last_target = Some((address, is_read));
        address
    }
}
