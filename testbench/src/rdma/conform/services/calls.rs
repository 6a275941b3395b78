//! A scene's part as the peer of the connection manager.

use ibforge_model::address::{Guid, Psn, QKey, QpNumber, ServiceId};
use ibforge_model::header::{Bth, Deth};
use ibforge_model::mad::{Draft, Mad};
use ibforge_model::port::{Listener, Network, Peer, Settings};
use ibforge_model::rdma::{ConnectRequest, EventKind, PrivateData, Reason};
use ibforge_model::{Link, Opcode, Packet, derive, emit};

use super::super::burst::bare;
use super::super::compare;
use super::super::named::peer::*;
use super::super::probe::Sent;
use super::scene::{JOINED, SHORT, Scene};

pub const PORT: u16 = 7174;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

/// Leaves QPs #0 and #1 free, and lets `PORT` hand out #0.
pub fn listening(own: &mut Settings) {
    own.qps[..JOINED]
        .iter_mut()
        .for_each(|qp| qp.peer = Peer::default());
    own.listeners = vec![Listener::new(PORT, vec![own.qps[0].number])];
}

/// One connection, as the peer knows it.
#[derive(Clone)]
pub struct Call {
    /// The engine's QP.
    pub qp: usize,
    pub port: u16,
    pub transaction: u64,
    pub guid: u64,
    pub comm_id: u32,
    pub qpn: QpNumber,
    /// The first PSN that the peer expects.
    pub psn: Psn,
    pub private_data: Vec<u8>,
    pub engine_id: u32,
}

impl Call {
    /// A message from the peer that begins with the two communication IDs.
    pub fn says(&self, name: &str) -> Draft {
        Draft::cm(name, self.transaction)
            .with("local_comm_id", self.comm_id)
            .with("remote_comm_id", self.engine_id)
    }

    /// Those IDs in a message from the engine.
    pub fn ids(&self) -> [(&'static str, u128); 2] {
        [
            ("local_comm_id", self.engine_id.into()),
            ("remote_comm_id", self.comm_id.into()),
        ]
    }

    pub fn rep(&self) -> Draft {
        self.says("REP")
            .with("local_qpn", self.qpn.0)
            .with("starting_psn", self.psn.0)
            .with("responder_resources", 255u8)
            .with("initiator_depth", 1u8)
            .with("rnr_retry_count", 7u8)
            .with("local_ca_guid", self.guid)
            .with_bytes("private_data", &self.private_data)
    }
}

pub fn field(message: &Draft, name: &str) -> u128 {
    message.view().get(name).map_or(0, |it| it.number())
}

pub fn private_data(message: &Draft) -> &[u8] {
    let value = message.view().get("private_data");
    value.map_or(&[], |it| it.whole_bytes())
}

/// The fields that say where a packet goes, and whence.
fn addresses(packet: &Packet) -> Vec<String> {
    let names = [
        "dlid", "slid", "sl", "vl", "dgid", "sgid", "dst", "src", "vid", "pcp", "opcode", "p_key",
        "dest_qp", "q_key", "src_qp",
    ];
    let fields = packet
        .fields()
        .into_iter()
        .filter(|it| names.contains(&it.name));
    fields
        .map(|it| format!("{}.{} {:#x}", it.header, it.name, it.value))
        .collect()
}

impl Scene<'_> {
    /// A peer that the engine has never met.
    pub fn call(&mut self, qp: usize) -> Call {
        Call {
            qp,
            port: PORT,
            transaction: self.noise.word(),
            guid: self.noise.word(),
            comm_id: self.noise.word() as u32 | 1,
            qpn: QpNumber(2 + self.noise.below(0xFF_FFF0) as u32),
            psn: Psn(self.noise.below(1 << 24) as u32),
            private_data: self.data(196),
            engine_id: 0,
        }
    }

    fn engine_guid(&self) -> u128 {
        let own = &self.wire.own;
        let [_, _, mac @ ..] = own.mac.to_be_bytes();
        u128::from(match own.link {
            Link::Roce => Guid::from_mac(mac).0,
            _ => own
                .gids
                .first()
                .map_or(own.lid.0.into(), |gid| gid.0 as u64),
        })
    }

    fn management(&self, payload: &[u8], from_engine: bool) -> Packet {
        let sketch = &bare(4, 0).on(JOINED).0[0];
        let mut packet = self
            .wire
            .packet(sketch, from_engine)
            .expect("there is a route");
        packet.bth = packet.bth.map(|bth| Bth {
            opcode: Opcode::UD_SEND_ONLY,
            dest_qp: 1,
            ack_req: true,
            ..bth
        });
        packet.deth = Some(Deth {
            q_key: QKey::GENERAL_SERVICES.0,
            src_qp: 1,
        });
        packet.payload = payload.to_vec();
        // These are to be taken from a REQ, and not from its packet.
        packet.update(|it| match it.name {
            "tclass" | "dscp" | "flow_label" | "hop_lmt" | "ttl" => it.value ^ 0x14,
            _ => it.value,
        });
        derive(&mut packet, &self.probe.target.options).expect("it is a datagram");
        packet
    }

    pub fn frame_of(&self, message: &Draft) -> Vec<u8> {
        emit(&self.management(&message.0, false)).bytes
    }

    #[track_caller]
    pub fn say(&mut self, message: &Draft) -> Outcome {
        self.hand(self.frame_of(message))
    }

    #[track_caller]
    pub fn has(&self, message: &Draft, fields: &[(&str, u128)]) -> Outcome {
        for &(name, value) in fields {
            let what = format!("{name} of the {}", message.view().title());
            self.equal(&what, field(message, name), value)?;
        }
        Ok(())
    }

    /// Claims a message of the engine, with these among its fields.
    #[track_caller]
    pub fn hears(&mut self, name: &str, fields: &[(&str, u128)]) -> Outcome<Draft> {
        // Messages of different kinds may leave in any order.
        let served = &mut self.probe.served;
        let is_wanted =
            |it: &Sent| it.packet.as_ref().and_then(Mad::of).and_then(Mad::name) == Some(name);
        let place = served.iter().position(is_wanted).unwrap_or(0);
        if let Some(wanted) = served.remove(place) {
            served.push_front(wanted);
        }
        let packet = self.served_packet(name)?;
        let title = Mad::of(&packet)
            .map(|it| it.to_string())
            .unwrap_or_default();
        let is_right = title.split(',').next() == Some(&format!("CM {name}"));
        self.judge("the message", (!is_right).then(|| (title, name.into())))?;
        let right = self.management(&packet.payload, true);
        self.equal("its packet", addresses(&packet), addresses(&right))?;
        let message = Draft(packet.payload);
        self.equal("its length", message.0.len(), 256)?;
        self.has(
            &message,
            &[
                ("base_version", 1),
                ("class_version", 2),
                ("status", 0),
                ("modifier", 0),
            ],
        )?;
        self.has(&message, fields).map(|()| message)
    }

    /// Claims that the engine has sent this again.
    #[track_caller]
    pub fn hears_again(&mut self, message: &Draft) -> Outcome {
        let found = self.hears(message.view().name().unwrap_or_default(), &[])?;
        self.judge("the repeat", compare::bytes(0, &found.0, &message.0))
    }

    /// The header of rdma_cm, with a source port of 0.
    pub fn ip_header(&self, from_engine: bool) -> Vec<u8> {
        let (path, is_roce) = (self.path(), self.settings.link == Link::Roce);
        let own = self.wire.own.gids.get(usize::from(path.gid_index)).copied();
        let mut gids = [own, path.gid].map(|gid| gid.unwrap_or_default().0);
        gids.rotate_left(usize::from(!from_engine));
        let (version, mask) = match is_roce && path.network == Network::Ipv4 {
            true => (0x40, u32::MAX.into()),
            false => (0x60, u128::MAX),
        };
        let addresses = gids.into_iter().flat_map(|gid| (gid & mask).to_be_bytes());
        [0, version, 0, 0].into_iter().chain(addresses).collect()
    }

    /// Its REP is to be sent twice.
    pub fn req(&self, call: &Call) -> Draft {
        let (path, data) = (
            self.path(),
            [&self.ip_header(false), &call.private_data[..]].concat(),
        );
        Draft::cm("REQ", call.transaction)
            .with("local_comm_id", call.comm_id)
            .with("service_id", ServiceId::from_ip(TCP, call.port).0)
            .with("local_ca_guid", call.guid)
            .with("local_qpn", call.qpn.0)
            .with("responder_resources", 255u8)
            .with("initiator_depth", 255u8)
            .with("remote_cm_timeout", 20u8)
            .with("starting_psn", call.psn.0)
            .with("local_cm_timeout", SHORT)
            .with("retry_count", 7u8)
            .with("p_key", self.qp(JOINED).p_key.0)
            .with("mtu", 1u8)
            .with("rnr_retry_count", 7u8)
            .with("max_cm_retries", 1u8)
            .with("flow_label", path.flow_label)
            .with("tclass", path.tclass)
            .with("hop_limit", path.hop_lmt)
            .with("sl", path.sl)
            .with("ack_timeout", 16u8)
            .with_bytes("private_data", &data)
    }

    /// Learns the engine's half of a connection from its REQ or REP.
    #[track_caller]
    fn learn(&mut self, call: &mut Call, message: &Draft) -> Outcome {
        let number = self.qp(call.qp).number.0.into();
        self.has(
            message,
            &[("local_qpn", number), ("local_ca_guid", self.engine_guid())],
        )?;
        call.engine_id = field(message, "local_comm_id") as u32;
        let own = &mut self.wire.own.qps[call.qp];
        own.recv_psn = Some(Psn(field(message, "starting_psn") as u32));
        (own.send_psn, own.peer.qp) = (call.psn, call.qpn);
        self.require(call.engine_id != 0, "the communication ID", "it is 0")
    }

    /// Claims the REP for a call.
    #[track_caller]
    pub fn replies(&mut self, call: &mut Call) -> Outcome<Draft> {
        let rep = self.hears(
            "REP",
            &[("transaction_id", call.transaction.into()), call.ids()[1]],
        )?;
        self.learn(call, &rep).map(|()| rep)
    }

    /// A REQ comes, and gets its REP.
    #[track_caller]
    pub fn is_called(&mut self, qp: usize) -> Outcome<(Call, Draft)> {
        let mut call = self.call(qp);
        self.say(&self.req(&call))?;
        self.replies(&mut call).map(|rep| (call, rep))
    }

    /// Claims the event of a connection, which has so many of the peer's bytes.
    #[track_caller]
    pub fn is_connected(&mut self, call: &Call, len: usize) -> Outcome {
        let peer = self.qp(call.qp).peer;
        self.tells(EventKind::Connected, call.qp, |it| {
            (it.port, it.peer) = (call.port, peer);
            it.private_data = PrivateData::new(&call.private_data[..len]);
        })
    }

    #[track_caller]
    pub fn confirm(&mut self, call: &Call) -> Outcome {
        self.say(&call.says("RTU"))?;
        self.is_connected(call, 56)
    }

    /// A whole passive connection is made.
    #[track_caller]
    pub fn accepts(&mut self, qp: usize) -> Outcome<(Call, Draft)> {
        let (call, rep) = self.is_called(qp)?;
        self.confirm(&call).map(|()| (call, rep))
    }

    /// Claims the REJ of a REQ or a REP.
    #[track_caller]
    pub fn rejects(&mut self, message: &Draft, reason: u128) -> Outcome {
        let fields = [
            ("reason", reason),
            ("transaction_id", field(message, "transaction_id")),
            ("remote_comm_id", field(message, "local_comm_id")),
            ("message", (message.view().name() == Some("REP")).into()),
            ("info_length", 0),
        ];
        let rej = self.hears("REJ", &fields)?;
        match message.view().name() {
            Some("REQ") => self.has(&rej, &[("local_comm_id", 0)]),
            _ => Ok(()),
        }
    }

    #[track_caller]
    pub fn turns_down(&mut self, message: &Draft, reason: u128) -> Outcome {
        self.say(message)?;
        self.rejects(message, reason)
    }

    /// A command for `PORT`, with random private data.
    pub fn request(&mut self, qp: usize) -> ConnectRequest {
        let mut request = ConnectRequest::new(self.qp(qp).number, self.path(), PORT);
        self.noise.fill(&mut request.private_data);
        request
    }

    #[track_caller]
    pub fn connect(&mut self, request: &ConnectRequest) -> Outcome {
        self.check()?;
        self.probe.end.connect(request)?;
        self.settle()
    }

    #[track_caller]
    pub fn disconnect(&mut self, qp: usize) -> Outcome {
        self.check()?;
        let number = self.qp(qp).number;
        self.probe.end.disconnect(number)?;
        self.settle()
    }

    /// Claims a REQ, which has the QP's terms as the settings gave them.
    #[track_caller]
    pub fn requests(&mut self, qp: usize) -> Outcome<(Call, Draft)> {
        let (own, mut call) = (self.settings.qps[qp].clone(), self.call(qp));
        let fields = [
            ("mtu", own.mtu.unwrap_or(self.settings.mtu).code().into()),
            ("p_key", own.p_key.0.into()),
            ("ack_timeout", own.attributes.timeout.into()),
            ("retry_count", own.attributes.retry_cnt.into()),
            ("rnr_retry_count", own.attributes.rnr_retry.into()),
            ("initiator_depth", own.attributes.max_rd_atomic.into()),
            (
                "responder_resources",
                self.probe.target.config.reads as u128,
            ),
            ("service_id", ServiceId::from_ip(TCP, PORT).0.into()),
            ("transport", 0),
        ];
        let req = self.hears("REQ", &fields)?;
        call.transaction = field(&req, "transaction_id") as u64;
        self.learn(&mut call, &req).map(|()| (call, req))
    }

    /// The user connects, and a REQ leaves.
    #[track_caller]
    pub fn dials(&mut self, qp: usize) -> Outcome<(Call, Draft)> {
        let request = self.request(qp);
        self.connect(&request)?;
        self.requests(qp)
    }

    #[track_caller]
    pub fn hears_rtu(&mut self, call: &Call) -> Outcome {
        let rtu = self.hears("RTU", &call.ids())?;
        self.has(&rtu, &[("transaction_id", call.transaction.into())])
    }

    /// This REP completes an active connection.
    #[track_caller]
    pub fn is_answered(&mut self, call: &Call, rep: &Draft) -> Outcome {
        self.say(rep)?;
        self.hears_rtu(call)?;
        self.is_connected(call, 196)
    }

    #[track_caller]
    pub fn is_rejected(&mut self, qp: usize, reason: Reason, data: &[u8]) -> Outcome {
        self.tells(EventKind::Rejected, qp, |it| {
            (it.reason, it.private_data) = (reason, PrivateData::new(data));
        })
    }

    #[track_caller]
    pub fn is_disconnected(&mut self, qp: usize) -> Outcome {
        self.tells(EventKind::Disconnected, qp, |_| {})
    }

    /// The peer sends a DREQ, and gets its DREP.
    #[track_caller]
    pub fn hang_up(&mut self, call: &Call) -> Outcome {
        let (transaction, number) = (!call.transaction, self.qp(call.qp).number);
        let dreq = call.says("DREQ").with("transaction_id", transaction);
        self.say(&dreq.with("remote_qpn", number.0))?;
        let drep = self.hears("DREP", &call.ids())?;
        self.has(&drep, &[("transaction_id", transaction.into())])
    }

    /// Claims the engine's DREQ, and returns it with its answer.
    #[track_caller]
    pub fn hangs_up(&mut self, call: &Call) -> Outcome<[Draft; 2]> {
        let dreq = self.hears("DREQ", &call.ids())?;
        self.has(&dreq, &[("remote_qpn", call.qpn.0.into())])?;
        let drep = call
            .says("DREP")
            .with("transaction_id", field(&dreq, "transaction_id"));
        Ok([dreq, drep])
    }

    /// Claims the engine's DREQ, and answers it.
    #[track_caller]
    pub fn parts(&mut self, call: &Call) -> Outcome {
        let [_, drep] = self.hangs_up(call)?;
        self.say(&drep)?;
        self.is_disconnected(call.qp)
    }

    /// Data flows both ways on a new connection.
    #[track_caller]
    pub fn works(&mut self, qp: usize) -> Outcome {
        self.takes_write(qp, 0, 1)?;
        self.makes_write(qp, 0)
    }

    /// The QP neither sends nor receives.
    #[track_caller]
    pub fn is_idle(&mut self, qp: usize) -> Outcome {
        self.give(write(0, 0, &[1]).on(qp) + write(1, 0, &[1]).on(qp))?;
        let work = self.work(qp, Write, 1);
        self.post(&[work])?;
        self.completes(&[ended(&work, LocQpOpErr)])
    }

    /// The QP is idle, has no timer left, and would call with its first terms.
    #[track_caller]
    pub fn is_free(&mut self, qp: usize) -> Outcome {
        self.is_idle(qp)?;
        self.times_out()?;
        self.dials(qp)?;
        self.disconnect(qp)?;
        self.is_disconnected(qp)
    }
}
