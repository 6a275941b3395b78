//! A short notation for traces, and what the analysis makes of one.
//!
//! Steps are parted by `;`. Each is an operation and a PSN, such as `write_first 7 dma=600`, with
//! the fields of [`Step`] as `key=value`. Requests go to QP 17 and responses to QP 18. `cm` stands
//! for a REQ, a REP and an RTU. The path MTU is 256.

use std::time::Duration;

use ibforge_capture::{Captured, Reader};
use ibforge_flows::{Analysis, Report, Settings};
use ibforge_model::header::{Bth, Ipv4, Udp};
use ibforge_model::{Format, Frame, Link, Opcode, Options, Packet, build, parse};
use serde_json::Value;

pub const MTU: u64 = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub opcode: Opcode,
    pub psn: u64,
    /// The payload's length, and each of its bytes.
    pub len: u64,
    pub fill: u64,
    pub va: u64,
    pub dma: u64,
    pub syndrome: u64,
    pub msn: u64,
    /// What an atomic found.
    pub value: u64,
    /// Microseconds since the packet before, beyond the usual one.
    pub after: u64,
    /// Connection `n` has QPs that are `2n` higher.
    pub pair: u64,
    pub port: u64,
    pub id: u64,
    pub ecn: u64,
    pub damaged: u64,
    /// Of a CM's REQ: the retry count, and the Reads that may be open.
    pub retries: u64,
    pub reads: u64,
}

impl Step {
    pub fn new(name: &str, psn: u64) -> Self {
        let (full, syndrome) = match name {
            "ack" => ("rc_acknowledge".into(), 0x1F),
            "nak" => ("rc_acknowledge".into(), 0x60),
            "atomic_ack" => ("rc_atomic_acknowledge".into(), 0x1F),
            "cm" => ("ud_send_only".into(), 0),
            _ if name == "cnp" || name.starts_with("uc_") => (name.into(), 0),
            _ => (format!("rc_{name}"), 0x1F),
        };
        let is_full = name.ends_with("first") || name.ends_with("middle");
        let has_data = name.ends_with("last") || name.ends_with("only");
        let len = if is_full {
            MTU
        } else {
            8 * u64::from(has_data)
        };
        Self {
            opcode: Opcode::from_name(&full, Link::Roce).expect(name),
            psn,
            len,
            dma: 8,
            syndrome,
            retries: 7,
            reads: 16,
            ..Self::default()
        }
    }

    fn read(text: &str) -> Self {
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).expect(text),
            None => text.parse().expect(text),
        };
        let mut words = text.split_whitespace().filter(|word| *word != "!");
        let mut step = Self::new(words.next().unwrap(), number(words.next().unwrap()));
        for (key, value) in words.map(|word| word.split_once('=').expect(word)) {
            *match key {
                "len" => &mut step.len,
                "fill" => &mut step.fill,
                "va" => &mut step.va,
                "dma" => &mut step.dma,
                "syndrome" => &mut step.syndrome,
                "msn" => &mut step.msn,
                "value" => &mut step.value,
                "after" => &mut step.after,
                "pair" => &mut step.pair,
                "port" => &mut step.port,
                "id" => &mut step.id,
                "ecn" => &mut step.ecn,
                "damaged" => &mut step.damaged,
                "retries" => &mut step.retries,
                "reads" => &mut step.reads,
                _ => panic!("{key}"),
            } = number(value);
        }
        step
    }

    fn frame(&self, is_back: bool, dest_qp: u64, payload: Vec<u8>) -> Frame {
        let mut packet = Packet::with_opcode(Format::Roce, self.opcode);
        let hosts = [0xC000_0202, 0xC000_0201];
        packet.ipv4 = Some(Ipv4 {
            src: hosts[usize::from(is_back)],
            dst: hosts[usize::from(!is_back)],
            id: self.id as u16,
            ecn: self.ecn as u8,
            ..Ipv4::default()
        });
        packet.udp = Some(Udp {
            src_port: self.port as u16,
            ..Udp::default()
        });
        packet.bth = Some(Bth {
            opcode: self.opcode,
            dest_qp: dest_qp as u32,
            psn: self.psn as u32 & 0xFF_FFFF,
            ..Bth::default()
        });
        for (header, field, value) in [
            ("reth", "va", self.va),
            ("reth", "dma_len", self.dma),
            ("atomic_eth", "va", self.va),
            ("aeth", "syndrome", self.syndrome),
            ("aeth", "msn", self.msn),
            ("atomic_ack_eth", "original", self.value),
        ] {
            if packet.has(header) {
                packet.set(header, field, value.into()).unwrap();
            }
        }
        packet.payload = payload;
        let mut frame = build(&packet, &Options::default()).unwrap();
        let last = 13 + usize::from(u16::from_be_bytes([frame.bytes[16], frame.bytes[17]]));
        frame.bytes[last] ^= self.damaged as u8;
        frame
    }

    fn frames(&self) -> Vec<Frame> {
        let qp = |is_back| 17 + u64::from(is_back) + 2 * self.pair;
        if self.opcode != Opcode::UD_SEND_ONLY {
            let is_back = self.opcode.operation().is_none_or(|own| own.is_response());
            let payload = vec![self.fill as u8; self.len as usize];
            return vec![self.frame(is_back, qp(is_back), payload)];
        }
        // Each field is its offset after the header, its width and its value.
        let message = |attribute, fields: &[(usize, usize, u64)]| {
            let mut bytes = vec![0; 256];
            bytes[..4].copy_from_slice(&[1, 7, 2, 3]);
            bytes[17] = attribute;
            for &(at, width, value) in fields {
                bytes[24 + at..][..width].copy_from_slice(&value.to_be_bytes()[8 - width..]);
            }
            self.frame(attribute == 0x13, 1, bytes)
        };
        let (own, peer) = (qp(true), qp(false));
        let req = [
            (0, 4, own),
            (32, 3, own),
            (47, 1, self.retries),
            (50, 1, 0x10),
        ];
        let rep = [
            (0, 4, peer),
            (4, 4, own),
            (12, 3, peer),
            (20, 3, self.psn),
            (24, 1, self.reads),
        ];
        vec![
            message(0x10, &req),
            message(0x13, &rep),
            message(0x14, &[(0, 4, own), (4, 4, peer)]),
        ]
    }
}

pub fn steps(trace: &str) -> Vec<Step> {
    trace.split(';').map(Step::read).collect()
}

/// The numbers of the packets that are marked with `!`.
pub fn marked(trace: &str) -> Vec<u64> {
    let mut number = 0;
    let numbers = trace.split(';').filter_map(|text| {
        number += Step::read(text).frames().len() as u64;
        text.contains('!').then_some(number)
    });
    numbers.collect()
}

pub struct Outcome {
    pub report: Report,
    /// As they are printed.
    pub breaches: Vec<String>,
    pub flows: Vec<Value>,
}

impl Outcome {
    pub fn of(steps: &[Step], is_complete: bool) -> Self {
        Self::of_cut(steps, is_complete, usize::MAX)
    }

    /// The capture keeps `snap_len` bytes of each frame.
    pub fn of_cut(steps: &[Step], is_complete: bool, snap_len: usize) -> Self {
        let mut analysis = Analysis::new(Settings {
            checks: true,
            is_complete,
            plots: true,
        });
        let dump = "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081";
        let mut captured: Captured = Reader::new(dump.as_bytes())
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        (captured.index, captured.time) = (0, Duration::from_secs(1));
        let mut breaches = Vec::new();
        for step in steps {
            captured.time += Duration::from_micros(step.after + 1);
            for mut frame in step.frames() {
                frame.snapped_from = Some(frame.bytes.len()).filter(|&len| len > snap_len);
                frame.bytes.truncate(snap_len);
                (captured.index, captured.frame) = (captured.index + 1, frame);
                let parsed = parse(&captured.frame, &Options::default());
                breaches.extend(analysis.push(&captured, &parsed));
            }
        }
        let (report, last) = analysis.finish();
        let mut json = Vec::new();
        report.write_json(&mut json).unwrap();
        Self {
            report,
            breaches: breaches
                .iter()
                .chain(&last)
                .map(ToString::to_string)
                .collect(),
            flows: serde_json::Deserializer::from_slice(&json)
                .into_iter()
                .map(Result::unwrap)
                .collect(),
        }
    }

    pub fn flow(&self, dest_qp: u64) -> &Value {
        self.flows
            .iter()
            .find(|flow| flow["dest_qp"] == dest_qp)
            .unwrap()
    }

    /// Those of all flows but the CM's.
    pub fn findings(&self) -> impl Iterator<Item = &Value> {
        let flows = self.flows.iter().filter(|flow| flow["dest_qp"] != 1);
        flows.flat_map(|flow| flow["findings"].as_array().unwrap())
    }

    /// The cases of one kind of finding.
    pub fn count(&self, kind: &str) -> u64 {
        let findings = self.findings().filter(|finding| finding["kind"] == kind);
        findings
            .map(|finding| finding["count"].as_u64().unwrap())
            .sum()
    }

    pub fn text(&self) -> String {
        let mut text = Vec::new();
        self.report.write_text(&mut text, usize::MAX).unwrap();
        String::from_utf8(text).unwrap()
    }
}
