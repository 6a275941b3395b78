//! The parser's input, as it moves down the free-running pipeline.

use crate::blocks::axis::Frames;
use crate::blocks::extent::{beat_index, holes, sticky, top_lane};
use crate::blocks::timed::Timed;
use crate::config::Config;
use crate::lists::push_new;
use crate::protocol::framings::Framing;
use crate::protocol::grh;
use crate::protocol::header::Field;
use crate::protocol::layouts::{Layouts, Presence};
use crate::rtl::{Expr, Module, any, bits_for, concat, lit, one_hot};

/// What takes a parser's outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sinks {
    MayPause,
    /// The queues need no room for backpressure.
    AlwaysReady,
}

impl Sinks {
    /// The entries that may still come after a queue has said that it is full, if that takes `cycles`.
    pub fn late(self, cycles: usize) -> usize {
        if self == Self::MayPause { cycles } else { 0 }
    }
}

/// Stage 0 is the input registers. Every value belongs to the beat in its stage.
pub struct Beats<'a> {
    pub m: &'a Module,
    pub config: &'a Config,
    pub layouts: &'a Layouts,
    pub sinks: Sinks,
    /// Bytes in a beat.
    pub bytes: usize,
    pub valid: Timed,
    pub last: Timed,
    pub keep: Timed,
    /// From stage 1, with the lanes that `tkeep` masks cleared.
    pub data: Timed,
    /// The beat's place in its packet, from 0.
    pub index: Timed,
    /// On the last beat, the offset of the packet's last byte. Its top bit marks an overflow.
    pub end: Timed,
    /// Faults, as of the last beat.
    pub phy_error: Timed,
    pub bad_keep: Timed,
    /// As it was with the first beat.
    pub sideband: Option<Timed>,
    input: Expr,
    position: Expr,
}

impl<'a> Beats<'a> {
    pub fn new(
        m: &'a Module,
        config: &'a Config,
        layouts: &'a Layouts,
        sinks: Sinks,
        frames: &Frames,
    ) -> Self {
        let (stream, error) = (&frames.axis, &frames.error);
        let (bytes, offset_bits) = (config.width / 8, bits_for(layouts.max_payload));
        m.section("Input registers, and the place of each beat in its packet.");
        let valid = Timed::control(
            "valid",
            0,
            m.control("valid_s0", &stream.valid & &stream.ready),
        );
        let last = Timed::reg(m, "last", 0, &stream.last);
        let keep = Timed::reg(m, "keep", 0, &stream.keep);
        let input = m.reg("data_s0", &stream.data);
        let phy_error = Timed::reg(m, "phy_error", 0, error);
        let index = beat_index(
            m,
            "index_s0",
            offset_bits - bytes.ilog2() as usize,
            &valid.value,
            &last.value,
        );
        let places = layouts.longest() / bytes + 2;
        let position = m.state("position_s0", lit(places, 1));
        let next = concat([
            last.value.clone(),
            position.slice(0, places - 1).gate(!&last.value),
        ]);
        m.next_if(&position, &valid.value, next);

        m.section("The packet's length, and the check of tkeep.");
        let kept = (0..bytes).map(|lane| input.byte(lane).gate(keep.value.bit(lane)));
        let data = Timed::reg(m, "data", 1, concat(kept));
        let index = Timed::new("index", 0, index);
        let end = Timed::new(
            "end",
            1,
            concat([m.reg("top_lane_s1", top_lane(&keep.value)), index.at(m, 1)]),
        );
        let faults = m.reg(
            "keep_faults_s1",
            concat([holes(&keep.value, &last.value), !keep.value.bit(0)]),
        );
        let bad_keep = sticky(
            m,
            "bad_keep_s1",
            &valid.at(m, 1),
            &last.at(m, 1),
            faults.any(),
        );
        let bad_keep = Timed::new("bad_keep", 1, bad_keep);
        let mut beats = Self {
            m,
            config,
            layouts,
            sinks,
            bytes,
            valid,
            last,
            keep,
            data,
            index,
            end,
            phy_error,
            bad_keep,
            sideband: None,
            input,
            position,
        };
        beats.sideband = frames
            .sideband
            .as_ref()
            .map(|port| beats.hold("sideband", port));
        beats
    }

    /// Whether `stage` holds this beat of a packet, counted from 0.
    ///
    /// It is not reset: outside a packet it steers only what the next one does again.
    pub fn is_beat(&self, beat: usize, stage: usize) -> Expr {
        let flag = &self.valid.value & self.position.bit(beat);
        Timed::new(&format!("at_beat{beat}"), 0, flag).at(self.m, stage)
    }

    /// Whether a lane of the beat in `stage` is in use.
    pub fn has_lane(&self, lane: usize, stage: usize) -> Expr {
        self.keep
            .map(&format!("keep{lane}"), |keep| keep.bit(lane))
            .at(self.m, stage)
    }

    /// In stage 1, `read` of some bits of the packet, which must lie in one beat. Until that beat
    /// comes, it is the value for an earlier packet.
    pub fn grab(&self, name: &str, bits: &[usize], read: impl FnOnce(Expr) -> Expr) -> Timed {
        let (beat, value) = self.lanes(bits);
        let (name_s1, comes) = (format!("{name}_s1"), self.is_beat(beat, 0));
        let held = self.m.initialised_reg_if(&name_s1, comes, read(value));
        Timed::new(name, 1, held)
    }

    /// From stage 0, the value that an input port had with the packet's first beat.
    pub fn hold(&self, name: &str, port: &Expr) -> Timed {
        let is_first = self.valid.value.mux(&self.last.value, self.position.bit(0));
        Timed::new(
            name,
            0,
            self.m.reg_if(
                &format!("{name}_s0"),
                self.m.wire("input_is_first", is_first),
                port,
            ),
        )
    }

    /// In stage 1, whether the packet has reached these bits and `test` holds for them.
    pub fn seen(&self, name: &str, bits: &[usize], test: impl FnOnce(Expr) -> Expr) -> Expr {
        let (beat, value) = self.lanes(bits);
        let top_lane = bits.iter().max().map_or(0, |bit| bit / 8 % self.bytes);
        let holds = self.position.bit(beat) & self.has_lane(top_lane, 0) & test(value);
        self.m.reg_if(
            &format!("{name}_s1"),
            self.is_beat(0, 0) | self.is_beat(beat, 0),
            holds,
        )
    }

    /// As [`Self::grab`], for a field of the header at `offset`.
    pub fn field(&self, offset: usize, field: &Field) -> Timed {
        self.grab(&field.port, &field.place(offset), |value| value)
    }

    /// As [`Self::field`], for whether the field has `value`.
    pub fn field_is(&self, offset: usize, field: &Field, value: &Expr) -> Timed {
        self.grab(
            &format!("{}_ok", field.port),
            &field.place(offset),
            |read| read.equals(value),
        )
    }

    /// In stage 1, whether the GRH at `offset` has the wrong version or next header.
    pub fn grh_is_foreign(&self, offset: usize) -> Expr {
        grh::is_foreign(|field, value| self.field_is(offset, field, value).value)
    }

    /// The beat that holds these bits of a packet, and their lanes in stage 0.
    pub fn lanes(&self, bits: &[usize]) -> (usize, Expr) {
        let width = self.config.width;
        assert!(
            bits.iter().all(|bit| bit / width == bits[0] / width),
            "a field across two beats"
        );
        (
            bits[0] / width,
            concat(bits.iter().map(|bit| self.input.bit(bit % width))),
        )
    }
}

/// Header flags, and the stage that they belong to.
#[derive(Clone)]
pub struct Flags {
    pub has: Presence,
    pub stage: usize,
    /// On a link with so many framings that the flags are slow to tell them apart, one bit for each.
    pub framings: Option<Vec<Expr>>,
}

impl Flags {
    pub fn new(has: Presence, stage: usize) -> Self {
        Self {
            has,
            stage,
            framings: None,
        }
    }

    pub fn at(&self, m: &Module, stage: usize) -> Presence {
        self.has
            .map(|name, flag| Timed::new(&format!("has_{name}"), self.stage, flag).at(m, stage))
    }

    /// As [`Layouts::choose`].
    pub fn choose(
        &self,
        layouts: &Layouts,
        value: impl Fn(&Framing) -> Option<Expr>,
    ) -> Option<Expr> {
        let Some(flags) = &self.framings else {
            return layouts.choose(&self.has, value);
        };
        let (mut options, mut users) = (Vec::new(), Vec::new());
        for (framing, flag) in layouts.framings.iter().zip(flags) {
            users.extend(value(framing).map(|value| (push_new(&mut options, value), flag)));
        }
        if let [only] = &options[..] {
            return Some(only.clone());
        }
        let case = |(index, option): (usize, &Expr)| {
            let own = users.iter().filter(|(used, _)| *used == index);
            (any(own.map(|(_, flag)| *flag)), option.clone())
        };
        let cases = options.iter().enumerate().map(case);
        Some(one_hot(options.first()?.width(), cases))
    }
}
