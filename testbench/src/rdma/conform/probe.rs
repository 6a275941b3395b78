//! An end under watch: its outputs are collected, parsed and counted.

use std::collections::VecDeque;
use std::fmt::{self, Display};

use ibforge_model::mad::Mad;
use ibforge_model::rdma::{Completion, Event};
use ibforge_model::{Frame, Opcode, Packet, Verdict, parse};
use ibforge_sim::axi::Access;

use super::coverage::Hits;
use super::end::{End, Outcome, Output, Subject};
use crate::dut::Target;
use crate::{Disagreement, Error};

/// No step of a scripted test keeps an engine busy for so many cycles.
const LONGEST_RUN: u64 = 200_000;

pub struct Sent {
    pub bytes: Vec<u8>,
    /// `None` if it is spoiled, or is not RoCE.
    pub packet: Option<Packet>,
}

impl Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.packet.as_ref().and_then(Mad::of) {
            Some(mad) => mad.fmt(f),
            None => f.write_str(&hex::encode(&self.bytes[..self.bytes.len().min(96)])),
        }
    }
}

pub struct Probe<'a> {
    pub end: Box<dyn End + 'a>,
    pub target: &'a Target,
    module: &'a str,
    pub hits: Hits,
    pub sent: VecDeque<Sent>,
    /// The frames of the services, and those for the bypass, if they are expected.
    pub served: VecDeque<Sent>,
    pub bypassed: Vec<Vec<u8>>,
    is_serving: bool,
    pub completions: Vec<Completion>,
    pub events: Vec<Event>,
    pub accesses: Vec<Access>,
}

impl<'a> Probe<'a> {
    pub fn new(subject: &'a dyn Subject, mut end: Box<dyn End + 'a>) -> Self {
        end.memory().log = Some(Vec::new());
        Self {
            end,
            target: subject.target(),
            module: subject.module(),
            hits: Hits::default(),
            sent: VecDeque::new(),
            served: VecDeque::new(),
            bypassed: Vec::new(),
            is_serving: false,
            completions: Vec::new(),
            events: Vec::new(),
            accesses: Vec::new(),
        }
    }

    /// Expects the services to be at work.
    pub fn serving(mut self) -> Self {
        self.is_serving = true;
        self
    }

    pub fn differs(
        &self,
        what: impl Display,
        found: impl Display,
        expected: impl Display,
    ) -> Error {
        Error::Disagreement(Box::new(Disagreement {
            module: self.module.into(),
            packet: None,
            cycle: self.end.cycle(),
            field: what.to_string(),
            hardware: found.to_string(),
            model: expected.to_string(),
        }))
    }

    pub fn breach(&self, rule: impl Display, what: impl Display) -> Error {
        self.differs(rule, what, "")
    }

    /// One cycle.
    pub fn step(&mut self) -> Outcome {
        self.end.step()?;
        self.hits.cycles = self.end.cycle();
        if let Some(log) = &mut self.end.memory().log {
            log.iter().for_each(|it| self.hits.access(self.target, it));
            self.accesses.append(log);
        }
        while let Some(output) = self.end.output() {
            match output {
                Output::Frame { bytes, is_spoiled } => self.collect(bytes, is_spoiled)?,
                Output::Completion(completion) => {
                    self.hits.completion(&completion);
                    self.completions.push(completion);
                }
                Output::Bypassed(bytes) => self.bypassed.extend(self.is_serving.then_some(bytes)),
                Output::Event(event) => self.events.push(*event),
            }
        }
        Ok(())
    }

    fn collect(&mut self, bytes: Vec<u8>, is_spoiled: bool) -> Outcome {
        let frame = Frame::new(self.target.link.into(), bytes);
        let parsed = parse(&frame, &self.target.options);
        let is_served = match parsed.packet.bth {
            _ if !self.is_serving || is_spoiled => false,
            Some(bth) if parsed.verdict == Verdict::Ok => {
                bth.dest_qp == 1 || bth.opcode == Opcode::cnp(self.target.link)
            }
            _ => parsed.verdict == Verdict::NotRdma,
        };
        if is_served {
            let (bytes, packet) = (frame.bytes, parsed.packet.bth.map(|_| parsed.packet));
            self.hits.packets += 1;
            self.served.push_back(Sent { bytes, packet });
            return Ok(());
        }
        // Whatever else is wrong with a spoiled frame, its CRC must be.
        let is_right = match is_spoiled {
            true => parsed.verdict != Verdict::Ok && parsed.icrc_ok != Some(true),
            false => parsed.verdict == Verdict::Ok,
        };
        if !is_right {
            let what = format!("a frame with tuser {}", u8::from(is_spoiled));
            let expected = if is_spoiled { "a wrong CRC" } else { "ok" };
            return Err(self.differs(what, parsed.verdict, expected));
        }
        let packet = (!is_spoiled).then_some(parsed.packet);
        packet.iter().for_each(|it| self.hits.packet(it, true));
        let bytes = frame.bytes;
        self.sent.push_back(Sent { bytes, packet });
        Ok(())
    }

    /// Runs until it is quiet, or `is_done`.
    pub fn run(&mut self, is_done: impl Fn(&Self) -> bool) -> Outcome {
        for _ in 0..LONGEST_RUN {
            self.step()?;
            if self.end.is_quiet() || is_done(self) {
                return Ok(());
            }
        }
        Err(self.breach(
            "hang",
            format!("it is still busy after {LONGEST_RUN} cycles"),
        ))
    }
}
