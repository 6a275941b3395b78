//! A terminal that reads a board's status line.

use std::ops::Index;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// `DOWN`, `SLOW`, `LINK` or `CONN`.
    pub state: String,
    pub counters: Vec<(String, u64)>,
}

impl Status {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(line).ok()?.split(' ');
        let counter = |word: &str| {
            let (name, digits) = word.split_once('=')?;
            Some((name.into(), u64::from_str_radix(digits, 16).ok()?))
        };
        Some(Self {
            state: words.next()?.into(),
            counters: words.map(counter).collect::<Option<_>>()?,
        })
    }
}

impl Index<&str> for Status {
    type Output = u64;

    fn index(&self, name: &str) -> &u64 {
        let found = self.counters.iter().find(|(own, _)| own == name);
        &found
            .unwrap_or_else(|| panic!("there is no counter {name}"))
            .1
    }
}

pub struct Uart {
    cycles_per_bit: u64,
    /// The cycles since the start bit began, or else those for which the line has been idle.
    age: Result<u64, u64>,
    character: u8,
    line: Vec<u8>,
    pub status: Option<Status>,
}

impl Uart {
    pub fn new(cycles_per_bit: u64) -> Self {
        Self {
            cycles_per_bit,
            age: Err(0),
            character: 0,
            line: Vec::new(),
            status: None,
        }
    }

    pub fn watch(&mut self, level: bool) {
        let age = match self.age {
            Ok(age) => age + 1,
            Err(idle) if level => {
                // A pause comes between lines, so what has come before it was cut by a reset.
                if idle == 10 * self.cycles_per_bit {
                    self.line.clear();
                }
                self.age = Err(idle + 1);
                return;
            }
            Err(_) => 0,
        };
        self.age = Ok(age);
        if age % self.cycles_per_bit != self.cycles_per_bit / 2 {
            return;
        }
        if age / self.cycles_per_bit < 9 {
            self.character = self.character >> 1 | u8::from(level) << 7;
            return;
        }
        self.age = Err(0);
        match self.character {
            b'\r' => self.status = Status::parse(&std::mem::take(&mut self.line)),
            character => self.line.push(character),
        }
    }
}
