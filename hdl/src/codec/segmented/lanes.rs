//! A pipeline with one lane for each segment. It runs free: a cycle without a beat is a bubble.

use crate::rtl::{Expr, Module, concat};

/// Values up to this wide share one register across the lanes, which keeps the Verilog short.
const NARROW: usize = 4;

/// One value for each segment, or for each group of segments, as it stands in one stage.
#[derive(Clone)]
pub struct Lanes {
    name: String,
    pub stage: usize,
    pub values: Vec<Expr>,
    is_control: bool,
}

impl Lanes {
    pub fn new(name: &str, stage: usize, values: Vec<Expr>) -> Self {
        Self {
            name: name.into(),
            stage,
            values,
            is_control: false,
        }
    }

    /// The same values, of which reset clears what [`Lane::back`] remembers.
    pub fn control(self) -> Self {
        Self {
            is_control: true,
            ..self
        }
    }

    /// `count` equal parts of a vector.
    pub fn split(name: &str, stage: usize, vector: &Expr, count: usize) -> Self {
        Self::new(name, stage, vector.chunks(vector.width() / count))
    }

    pub fn width(&self) -> usize {
        self.values[0].width()
    }

    pub fn joined(&self) -> Expr {
        concat(&self.values)
    }

    /// Some bits of each value, under a name of their own.
    fn part(&self, name: &str, from: usize, width: usize) -> Self {
        let values = self.values.iter().map(|value| value.slice(from, width));
        Self::new(name, self.stage, values.collect())
    }

    /// The values cut into parts of these names and widths, from the bottom up.
    pub fn parts<const COUNT: usize>(&self, parts: [(&str, usize); COUNT]) -> [Self; COUNT] {
        let mut end = 0;
        parts.map(|(name, width)| {
            end += width;
            self.part(name, end - width, width)
        })
    }

    /// The values after `through`, which is given a name for what it makes.
    fn each(&self, name: &str, through: impl Fn(&str, &Expr) -> Expr) -> Vec<Expr> {
        match self.width() {
            0 => self.values.clone(),
            1..=NARROW => through(name, &self.joined()).chunks(self.width()),
            _ => {
                let named = |(lane, value)| through(&format!("{name}_{lane}"), value);
                self.values.iter().enumerate().map(named).collect()
            }
        }
    }
}

/// The stages behind one source of beats.
pub struct Pipe<'a> {
    pub m: &'a Module,
    name: &'static str,
    pub lanes: usize,
    valid: Expr,
    shows_history: bool,
}

impl<'a> Pipe<'a> {
    /// `valid` says that stage 0 holds a beat.
    pub fn new(m: &'a Module, name: &'static str, lanes: usize, valid: Expr) -> Self {
        Self {
            m,
            name,
            lanes,
            valid,
            shows_history: false,
        }
    }

    /// For a pipeline whose undefined outputs may show the beats before the first.
    pub fn showing_history(self) -> Self {
        Self {
            shows_history: true,
            ..self
        }
    }

    pub fn valid(&self, stage: usize) -> Expr {
        let name = format!("{}_valid", self.name);
        let _home = self.m.beside(&self.valid);
        self.m.delay_control(&name, &self.valid, stage)
    }

    pub fn lane(&self, stage: usize, index: usize) -> Lane<'_> {
        Lane {
            pipe: self,
            stage,
            index,
        }
    }

    /// A value for every `stride` segments, each worked out in the first lane of its group.
    pub fn groups(
        &self,
        name: &str,
        stage: usize,
        stride: usize,
        value: impl Fn(Lane) -> Expr,
    ) -> Lanes {
        let firsts = (0..self.lanes).step_by(stride);
        let values = firsts.map(|index| value(self.lane(stage, index)));
        Lanes::new(name, stage, values.collect())
    }

    /// A combinational value in each lane.
    pub fn wire(&self, name: &str, stage: usize, value: impl Fn(Lane) -> Expr) -> Lanes {
        let lanes = self.groups(name, stage, 1, value);
        let values = lanes.each(name, |name, value| self.m.wire(name, value));
        Lanes::new(name, stage, values)
    }

    /// A value in each lane, worked out in `stage` and ready in the next.
    pub fn reg(&self, name: &str, stage: usize, value: impl Fn(Lane) -> Expr) -> Lanes {
        self.reg_per(name, stage, 1, value)
    }

    /// As [`Pipe::reg`], once for every `stride` segments.
    pub fn reg_per(
        &self,
        name: &str,
        stage: usize,
        stride: usize,
        value: impl Fn(Lane) -> Expr,
    ) -> Lanes {
        self.register(&self.groups(name, stage, stride, value))
    }

    pub fn register(&self, lanes: &Lanes) -> Lanes {
        let values = lanes.each(&lanes.name, |name, value| self.m.reg(name, value));
        Lanes::new(&lanes.name, lanes.stage + 1, values)
    }

    /// Registers values from ahead of the pipeline into stage 0, in the cycles with `enable`.
    pub fn capture(&self, lanes: &Lanes, enable: &Expr) -> Lanes {
        let values = lanes.each(&lanes.name, |name, value| {
            self.m.reg_if(name, enable, value)
        });
        Lanes::new(&lanes.name, 0, values)
    }

    /// The values as they stand in a later stage.
    pub fn at(&self, lanes: &Lanes, stage: usize) -> Lanes {
        assert!(lanes.stage <= stage, "{} is not ready", lanes.name);
        (lanes.stage + 1..=stage).fold(lanes.clone(), |lanes, stage| {
            let name = format!("{}_s{stage}", lanes.name);
            let values = lanes.each(&name, |name, value| {
                let _home = self.m.beside(value);
                self.m.hand_on(name, value.clone())
            });
            Lanes {
                stage,
                values,
                ..lanes
            }
        })
    }
}

/// One lane in one stage, from which the others can be seen.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pipe: &'a Pipe<'a>,
    pub stage: usize,
    pub index: usize,
}

impl Lane<'_> {
    pub fn valid(self) -> Expr {
        self.pipe.valid(self.stage)
    }

    /// A later lane of the same beat.
    pub fn on(self, lanes: usize) -> Self {
        Self {
            index: self.index + lanes,
            ..self
        }
    }

    /// The value of this lane, or of the group that it is in.
    pub fn get(self, lanes: &Lanes) -> Expr {
        self.back(lanes, 0)
    }

    /// The value `distance` segments before this one, which may be in an earlier beat.
    pub fn back(self, lanes: &Lanes, distance: usize) -> Expr {
        let pipe = self.pipe;
        let beats = distance.saturating_sub(self.index).div_ceil(pipe.lanes);
        let index = self.index + beats * pipe.lanes - distance;
        let group = index * lanes.values.len() / pipe.lanes;
        let now = pipe.at(lanes, self.stage).values.swap_remove(group);
        (1..=beats).fold(now, |value, beat| {
            let name = format!("{}_{group}_back{beat}", lanes.name);
            let _home = pipe.m.beside(&value);
            match lanes.is_control {
                true => pipe.m.control_if(&name, self.valid(), value),
                false if pipe.shows_history => {
                    pipe.m.initialised_reg_if(&name, self.valid(), value)
                }
                false => pipe.m.reg_if(&name, self.valid(), value),
            }
        })
    }

    /// `bytes` bytes of a bus from `offset` on, counted from the start of this lane.
    pub fn window(self, bus: &Lanes, offset: isize, bytes: usize) -> Expr {
        let segment = (bus.width() / 8) as isize;
        concat((offset..offset + bytes as isize).map(|at| {
            let distance = -at.div_euclid(segment);
            let distance = usize::try_from(distance).expect("a lane sees no later one");
            self.back(bus, distance)
                .byte(at.rem_euclid(segment) as usize)
        }))
    }
}
