//! What the data sheet takes from simulating the port.

use ibforge_hdl::Transport::{Rc, Rd, Uc, Ud, Xrc};
use ibforge_model::port::{Message, Settings};
use ibforge_model::{Link, Opcode, Operation};
use ibforge_sim::Simulator;
use ibforge_sim::stream::{Frame, Pace, Sink, Source, Timing};
use ibforge_testbench::Error;
use ibforge_testbench::port::{PortDut, PortTraffic, Rig, limits, program, request};
use ibforge_testbench::scoreboard::Setup;

use super::probe::{Beat, Probe};
use super::trace::Trace;

/// A way has no trace if the port lacks it, or has no transport for it.
pub struct PortTraces {
    /// Its latency counts from a packet's last beat.
    pub receiving: Option<Trace>,
    pub sending: Option<Trace>,
    /// The latency of sending counts from a message's last beat too, and not from its first.
    pub is_buffered: bool,
}

/// One way through the port.
struct Way<'a> {
    source: for<'r> fn(&'r mut Rig<'a>) -> &'r mut Source,
    sink: for<'r> fn(&'r mut Rig<'a>) -> &'r mut Sink,
    probes: fn(&Simulator) -> [Probe; 3],
    /// The cycle from which a packet's latency counts.
    start: fn(&Timing) -> u64,
}

pub fn port_traces(dut: &PortDut) -> Result<PortTraces, Error> {
    let config = &dut.target.config;
    let transports = [Ud, Uc, Rc, Xrc, Rd];
    let mut traces = PortTraces {
        receiving: None,
        sending: None,
        is_buffered: dut.address("count", 0, "tx_oversize").is_some(),
    };
    let Some(transport) = transports.iter().find(|it| config.transports.contains(it)) else {
        return Ok(traces);
    };
    let settings = settings(dut, *transport)?;
    let qp = &settings.qps[0];
    if dut.receives() {
        let mut traffic = PortTraffic::new(&dut.target, &settings, 1);
        let opcode = Opcode::new(qp.transport, Operation::SendOnly).expect("each of them sends");
        traces.receiving = Some(Way::receiving().trace(dut, &settings, |bytes| {
            let packet = traffic.for_qp(0, opcode, Some(bytes));
            traffic.wire(&packet.expect("the port has this transport and this address"))
        })?);
    }
    if dut.sends() && [Ud, Uc].contains(transport) {
        traces.sending = Some(
            Way::sending(traces.is_buffered).trace(dut, &settings, |bytes| {
                let mut message = Message::new(qp.number, vec![0; bytes]);
                message.peer = qp.peer;
                request(&message)
            })?,
        );
    }
    Ok(traces)
}

/// A port with one QP, whose peer it can reach.
fn settings(dut: &PortDut, transport: ibforge_hdl::Transport) -> Result<Settings, Error> {
    let (target, config) = (&dut.target, &dut.target.config);
    let prefix = if config.ipv4 { "10.0.0." } else { "fe80::" };
    let network = if config.ipv4 || config.ipv6 {
        "v2"
    } else {
        "v1"
    };
    let (own, peer) = match target.link {
        Link::Roce => (
            format!("mac = '02:00:00:00:00:02'\ngids = '{prefix}2'"),
            format!(
                "peer_mac = '02:00:00:00:00:01'\npeer_gid = '{prefix}1'\npeer_network = '{network}'"
            ),
        ),
        _ => ("lid = 2".into(), "peer_lid = 1".into()),
    };
    // Only a connected QP has a peer in a port file. A datagram borrows it.
    let text = format!("[port]\n{own}\n[[qp]]\nnumber = 2\ntransport = 'uc'\npeer_qp = 3\n{peer}");
    let mut settings = Settings::from_toml(&text, target.link, &limits(target))
        .map_err(|error| Error::Input(error.to_string()))?;
    let name = transport.to_string();
    settings.qps[0].transport = name.parse().expect("the model has the same transports");
    Ok(settings)
}

impl<'a> Way<'a> {
    fn receiving() -> Self {
        const FIELDS: [(&str, Beat); 2] =
            [("bth_opcode", Beat::Every), ("payload_len", Beat::Every)];
        Self {
            source: Rig::rx,
            sink: Rig::recv,
            probes: |sim| {
                [
                    Probe::stream(sim, "s_rx", &[]),
                    Probe::pulse(sim, "m_status_valid", "m_status_verdict"),
                    Probe::stream(sim, "m_recv", &FIELDS),
                ]
            },
            start: |timing| timing.last,
        }
    }

    fn sending(is_buffered: bool) -> Self {
        Self {
            source: Rig::send,
            sink: Rig::tx,
            probes: |sim| {
                [
                    Probe::stream(sim, "s_send", &[("length", Beat::First)]),
                    Probe::pulse(sim, "m_send_result_valid", "m_send_result"),
                    Probe::stream(sim, "m_tx", &[]),
                ]
            },
            start: match is_buffered {
                true => |timing| timing.last,
                false => |timing| timing.offered,
            },
        }
    }

    /// `input` gives what goes in for a payload of so many bytes.
    fn trace(
        &self,
        dut: &'a PortDut,
        settings: &Settings,
        mut input: impl FnMut(usize) -> Frame,
    ) -> Result<Trace, Error> {
        let setup = Setup {
            seed: 1,
            source: Pace::FULL,
            sink: Pace::FULL,
        };
        let rig = &mut Rig::start(dut, setup, None)?;
        rig.write(&program(&dut.registers, &limits(&dut.target), settings)?)?;
        let beat = dut.target.bus_bytes();
        let (mut least, mut most) = (u64::MAX, 0);
        for bytes in (0..=8 * beat).step_by(4).chain([settings.mtu.bytes()]) {
            rig.bench.settle()?;
            let latency = self.pass(rig, vec![input(bytes)])?;
            (least, most) = (least.min(latency), most.max(latency));
        }
        rig.bench.settle()?;
        let probes = (self.probes)(&rig.bench.sim).map(|probe| rig.bench.attach(probe));
        rig.bench.run(1)?;
        self.pass(rig, [beat * 5 / 2, 4].map(input).into())?;
        rig.bench.run(1)?;
        let lanes = probes.into_iter().flat_map(|probe| rig.bench[probe].take());
        Ok(Trace {
            latency: (least, most),
            lanes: lanes.collect(),
        })
    }

    /// Sends frames back to back, and returns the first one's latency.
    fn pass(&self, rig: &mut Rig<'a>, frames: Vec<Frame>) -> Result<u64, Error> {
        let expected = frames.len();
        (self.source)(rig).sent.clear();
        (self.sink)(rig).received.clear();
        for frame in frames {
            (self.source)(rig).push(frame);
        }
        while (self.sink)(rig).received.len() < expected {
            rig.bench
                .step_awaiting(Some("a packet does not come out"))?;
        }
        let start = (self.start)(&(self.source)(rig).sent[0]);
        Ok((self.sink)(rig).received[0].1.offered - start)
    }
}
