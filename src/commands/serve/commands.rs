//! Carries commands out, each when the engine has taken the one before.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use ibforge_model::address::QpNumber;
use ibforge_model::port::{Limits, Qp, Region, Settings};
use ibforge_model::rdma::{
    self, Completion, ConnectRequest, EventKind, ReceiveRequest, WorkRequest,
};
use ibforge_testbench::Error;
use ibforge_testbench::rdma::command::{Command, Refusal};
use ibforge_testbench::rdma::{Device, EngineDut};

use super::events::Event;
use super::input::{Input, Line};

/// A request that the engine has not taken for this long gets a warning.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a command has come to.
pub enum Outcome {
    Done,
    Report(Event),
    WantsCounters,
    SetsLoss(f64),
}

pub struct Commands {
    input: Option<Input>,
    limits: Limits,
    /// By entry, each with whether it has been halted.
    qps: HashMap<usize, (Qp, bool)>,
    /// The R_Key in each entry.
    regions: Vec<Option<u32>>,
    /// By id, the QP of each request that owes a completion, and whether it is a receive.
    open: HashMap<u32, Vec<(QpNumber, bool)>>,
    open_sends: usize,
    /// The QPs whose last request is not signaled, so that nothing tells when they are done.
    unconfirmed: HashSet<QpNumber>,
    awaited: Option<u32>,
    /// The QPs that owe an event for a `connect` or a `disconnect`, each with whether it is the latter.
    changing: HashMap<QpNumber, bool>,
    /// A command that waits for its QP.
    held: Option<Line>,
    /// The line of the latest command, and when it began.
    line: u64,
    since: Instant,
    has_warned: bool,
}

impl Commands {
    pub fn new(input: Option<Input>, settings: &Settings, dut: &EngineDut) -> Self {
        let limits = dut.limits();
        let entry = |qp: &Qp| (limits.qp_index(qp.number), (qp.clone(), false));
        let key = |index| settings.regions.get(index).map(|it: &Region| it.r_key);
        Self {
            input,
            limits,
            qps: settings.qps.iter().map(entry).collect(),
            regions: (0..limits.regions).map(key).collect(),
            open: HashMap::new(),
            open_sends: 0,
            unconfirmed: HashSet::new(),
            awaited: None,
            changing: HashMap::new(),
            held: None,
            line: 0,
            since: Instant::now(),
            has_warned: false,
        }
    }

    /// Those that come later wait for the next call.
    pub fn admit(&self) {
        self.input.iter().for_each(Input::admit);
    }

    /// Whether a `wait` holds the commands up.
    pub fn is_waiting(&self) -> bool {
        self.awaited.is_some_and(|id| self.open.contains_key(&id))
    }

    /// Whether the connection manager owes an answer. Its own timers bound that.
    pub fn is_connecting(&self) -> bool {
        !self.changing.is_empty()
    }

    pub fn note_event(&mut self, event: &rdma::Event) {
        if event.kind != EventKind::QpError {
            self.changing.remove(&event.qp);
        }
    }

    /// Whether an earlier command for the same QP has yet to take effect.
    fn must_wait(&self, command: &Command) -> bool {
        let mut open = self.open.values().flatten();
        match *command {
            Command::Post(WorkRequest { qp, .. }) | Command::Connect(ConnectRequest { qp, .. }) => {
                self.changing.contains_key(&qp)
            }
            // One that is posted while the QP is being freed would be flushed.
            Command::Receive(ReceiveRequest { qp, .. }) => self.changing.get(&qp) == Some(&true),
            Command::Disconnect(qp) => {
                self.changing.contains_key(&qp) || open.any(|&it| it == (qp, false))
            }
            _ => false,
        }
    }

    pub fn has_open_sends(&self) -> bool {
        self.open_sends > 0 || !self.unconfirmed.is_empty()
    }

    /// Once the input has ended, the number of commands that have not taken effect.
    pub fn left_at_end(&self, device: &Device) -> Option<usize> {
        let (work, receives) = device.queued();
        Some(
            self.input.as_ref()?.left_at_end()?
                + work
                + receives
                + usize::from(self.held.is_some()),
        )
    }

    fn holdup(&self, device: &Device) -> String {
        let most = device.dut.target.config.requests;
        format!("the engine takes no more, with up to {most} open; --requests gives it more room")
    }

    pub fn warn_if_held_up(&mut self, device: &Device) {
        if !self.has_warned && device.queued() != (0, 0) && self.since.elapsed() > PATIENCE {
            let (line, reason) = (self.line, self.holdup(device));
            eprintln!("ibforge: warning: line {line} and all after it wait: {reason}");
            self.has_warned = true;
        }
    }

    /// The error for the commands that are given up at the end.
    pub fn given_up(&self, device: &Device) -> Option<Event> {
        let left = self.left_at_end(device).filter(|&left| left > 0)?;
        let holdup = match &self.held {
            Some(_) => "a disconnect waits for its QP's sends".into(),
            None => self.holdup(device),
        };
        let line = self.held.as_ref().map_or(self.line, |held| held.number);
        let reason = format!("{left} commands from here on were not carried out: {holdup}");
        Some(Event::Error(line, Refusal::new("post", reason)))
    }

    pub fn completed(&mut self, completion: &Completion) {
        let (id, is_receive) = (completion.id, completion.opcode.is_receive());
        let Some(open) = self.open.get_mut(&id) else {
            return;
        };
        if let Some(index) = open
            .iter()
            .position(|&it| it == (completion.qp, is_receive))
        {
            open.swap_remove(index);
            self.open_sends -= usize::from(!is_receive);
        }
        if open.is_empty() {
            self.open.remove(&id);
        }
    }

    /// Carries out the next command, if there is one whose turn has come.
    pub fn advance(&mut self, device: &mut Device) -> Result<Option<Outcome>, Error> {
        let is_free = device.queued() == (0, 0) && !self.is_waiting();
        let input = self.input.as_ref().filter(|_| is_free);
        self.held = self.held.take().or_else(|| input.and_then(Input::pop));
        let waits = |line: &Line| line.command.as_ref().is_ok_and(|it| self.must_wait(it));
        let is_due = self.held.as_ref().is_some_and(|line| !waits(line));
        let Some(Line { number, command }) = self.held.take_if(|_| is_due) else {
            return Ok(None);
        };
        (self.line, self.since, self.awaited) = (number, Instant::now(), None);
        Ok(Some(match command {
            Ok(command) => self.carry_out(command, device)?,
            Err(refusal) => Outcome::Report(Event::Error(number, refusal)),
        }))
    }

    fn refuse(&self, key: &str, reason: String) -> Result<Outcome, Error> {
        let refusal = Refusal::new(key, reason);
        Ok(Outcome::Report(Event::Error(self.line, refusal)))
    }

    fn carry_out(&mut self, command: Command, device: &mut Device) -> Result<Outcome, Error> {
        let entry_of = |r_key| self.regions.iter().position(|&key| key == r_key);
        match command {
            Command::Post(_) | Command::Receive(_) if device.has_app() => {
                return self.refuse(
                    "post",
                    "with --app, the application makes all requests".into(),
                );
            }
            Command::Poke { .. } | Command::Peek { .. } if device.has_app() => {
                let key = if matches!(command, Command::Poke { .. }) {
                    "poke"
                } else {
                    "peek"
                };
                return self.refuse(key, "with --app, the memory is the application's".into());
            }
            Command::Connect(request) => {
                device.connect(&request)?;
                self.changing.insert(request.qp, false);
            }
            Command::Disconnect(qp) => {
                device.disconnect(qp)?;
                self.changing.insert(qp, true);
                self.unconfirmed.remove(&qp);
            }
            Command::Post(request) => {
                device.post(&request)?;
                if request.signaled {
                    let open = self.open.entry(request.id).or_default();
                    open.push((request.qp, false));
                    self.open_sends += 1;
                    self.unconfirmed.remove(&request.qp);
                } else {
                    self.unconfirmed.insert(request.qp);
                }
            }
            Command::Receive(request) => {
                device.post_receive(&request)?;
                let open = self.open.entry(request.id).or_default();
                open.push((request.qp, true));
            }
            Command::Poke { address, data } => device.poke(address, &data),
            Command::Peek { address, length } => {
                return Ok(Outcome::Report(Event::Peek(device.peek(address, length))));
            }
            Command::Wait(id) => self.awaited = Some(id),
            Command::Counters => return Ok(Outcome::WantsCounters),
            Command::Loss(loss) => return Ok(Outcome::SetsLoss(loss)),
            Command::SetQp(qp) => return self.set_qp(qp, device),
            Command::HaltQp(number) => {
                let entry = self.qps.get_mut(&self.limits.qp_index(number));
                let Some((qp, is_halted)) = entry.filter(|(qp, _)| qp.number == number) else {
                    return self.refuse("halt_qp", format!("there is no QP {}", number.0));
                };
                *is_halted = true;
                device.halt_qp(qp)?;
            }
            Command::SetRegion(region) => {
                let Some(index) = entry_of(Some(region.r_key)).or(entry_of(None)) else {
                    let most = self.regions.len();
                    let reason = format!("the table is full at {most}; --regions makes it larger");
                    return self.refuse("set_region", reason);
                };
                self.regions[index] = Some(region.r_key);
                device.set_region(index, Some(&region))?;
                return Ok(Outcome::Report(Event::RegionSet(region.r_key)));
            }
            Command::DropRegion(r_key) => {
                let Some(index) = entry_of(Some(r_key)) else {
                    return self.refuse("drop_region", format!("no region has the key {r_key:#x}"));
                };
                self.regions[index] = None;
                device.set_region(index, None)?;
            }
        }
        Ok(Outcome::Done)
    }

    fn set_qp(&mut self, qp: Qp, device: &mut Device) -> Result<Outcome, Error> {
        let (number, index) = (qp.number, self.limits.qp_index(qp.number));
        if let Some((other, false)) = self.qps.get(&index)
            && other.number != number
        {
            let (other, entries) = (other.number.0, self.limits.qps);
            let reason = format!(
                "QP {other} has the same one of the {entries} entries; halt it, or give more with --qps"
            );
            return self.refuse("set_qp", reason);
        }
        device.set_qp(&qp)?;
        self.qps.insert(index, (qp, false));
        Ok(Outcome::Report(Event::QpSet(number)))
    }
}
