//! A JSON object that is read key by key, with errors that name the key.

use std::fmt::{self, Display};

use ibforge_model::address::QpNumber;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::Value;

/// No command has this many, and the search for repeats is quadratic.
const MAX_KEYS: usize = 64;
const QUOTED_CHARS: usize = 48;

/// What is wrong with a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// None if it is the line as a whole.
    pub key: Option<String>,
    pub reason: String,
}

impl Refusal {
    pub fn new(key: &str, reason: impl Display) -> Self {
        Self {
            key: Some(shortened(key)),
            reason: reason.to_string(),
        }
    }

    pub fn of_line(reason: impl Display) -> Self {
        Self {
            key: None,
            reason: reason.to_string(),
        }
    }
}

pub fn shortened(text: impl Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text,
    }
}

/// Keeps the keys that are repeated, which a map would not.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            if members.len() == MAX_KEYS {
                return Err(de::Error::custom(format!("more than {MAX_KEYS} keys")));
            }
            members.push((key.to_ascii_lowercase(), value));
        }
        Ok(members)
    }
}

fn number(value: &Value) -> Option<u64> {
    let Some(text) = value.as_str().map(str::trim) else {
        // Data frames write whole numbers as 4.0. Larger ones may have been rounded on the way.
        let real = value.as_f64().filter(|&it| f64::from(it as u32) == it);
        return value.as_u64().or(real.map(|real| real as u64));
    };
    let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => (hex, 16),
        // Leading zeros suggest hex without its prefix.
        None if text.len() > 1 && text.starts_with('0') => return None,
        None => (text, 10),
    };
    let number = u64::from_str_radix(digits, radix).ok();
    number.filter(|_| !digits.starts_with('+'))
}

/// The members that have not been read. Keys are in lower case, and `null` is as good as no key.
pub struct Object {
    members: Vec<(String, Value)>,
    asked: Vec<&'static str>,
}

impl Object {
    pub fn parse(line: &str) -> Result<Self, Refusal> {
        if line == "{" || !line.starts_with('{') {
            let reason = "expected a JSON object, whole on one line, as `jq -c` prints it";
            return Err(Refusal::of_line(reason));
        }
        let mut json = serde_json::Deserializer::from_str(line);
        let members = json.deserialize_map(Members);
        let mut members = members
            .and_then(|members| json.end().map(|()| members))
            .map_err(|error| Refusal::of_line(error.to_string().replace(" line 1 ", " ")))?;
        for (index, (key, _)) in members.iter().enumerate() {
            if members[..index].iter().any(|(earlier, _)| earlier == key) {
                return Err(Refusal::new(key, "it is given twice"));
            }
        }
        members.retain(|(_, value)| !value.is_null());
        Ok(Self {
            members,
            asked: Vec::new(),
        })
    }

    /// The one of `verbs` that is a key.
    pub fn verb(&self, verbs: &[&'static str]) -> Result<&'static str, Refusal> {
        let is_verb = |(key, _): &(String, _)| verbs.iter().find(|verb| *verb == key);
        let mut found = self.members.iter().filter_map(is_verb);
        match (found.next(), found.next()) {
            (Some(verb), None) => Ok(verb),
            (Some(verb), Some(other)) => Err(Refusal::new(
                other,
                format!("a line has one command, and this one has {verb} already"),
            )),
            (None, _) => Err(Refusal {
                key: self.members.first().map(|(key, _)| shortened(key)),
                reason: format!("a command has one of the keys {}", verbs.join(", ")),
            }),
        }
    }

    /// Either way, the key is one that the command may have.
    pub fn has(&mut self, key: &'static str) -> bool {
        self.asked.push(key);
        self.members.iter().any(|(name, _)| name == key)
    }

    pub fn take(&mut self, key: &'static str) -> Option<Value> {
        self.asked.push(key);
        let index = self.members.iter().position(|(name, _)| name == key)?;
        Some(self.members.remove(index).1)
    }

    /// All the members whose keys start with `prefix`.
    pub fn take_all(&mut self, prefix: &str) -> Vec<(String, Value)> {
        let chosen = self
            .members
            .extract_if(.., |(key, _)| key.starts_with(prefix));
        chosen.collect()
    }

    /// Any number that fits `T`.
    pub fn number<T: TryFrom<u64>>(&mut self, key: &'static str) -> Result<Option<T>, Refusal> {
        let read = |value: Value| {
            let fitting = number(&value).and_then(|number| number.try_into().ok());
            fitting.ok_or_else(|| {
                let (value, bits) = (shortened(value), 8 * size_of::<T>());
                let expected = "an unsigned integer or a \"0x...\" string";
                Refusal::new(key, format!("{value} is not {expected} of {bits} bits"))
            })
        };
        self.take(key).map(read).transpose()
    }

    pub fn need<T: TryFrom<u64>>(&mut self, key: &'static str) -> Result<T, Refusal> {
        self.number(key)?.ok_or_else(|| missing(key))
    }

    pub fn qp(&mut self, key: &'static str) -> Result<QpNumber, Refusal> {
        match self.need::<u32>(key)? {
            number @ ..=0xff_ffff => Ok(QpNumber(number)),
            number => Err(Refusal::new(key, format!("{number} has more than 24 bits"))),
        }
    }

    pub fn flag(&mut self, key: &'static str) -> Result<Option<bool>, Refusal> {
        let read = |value: Value| {
            let bit = value.as_u64().filter(|&bit| bit < 2).map(|bit| bit == 1);
            let reason = || format!("{} is not true or false", shortened(&value));
            let flag = value.as_bool().or(bit);
            flag.ok_or_else(|| Refusal::new(key, reason()))
        };
        self.take(key).map(read).transpose()
    }

    pub fn text(&mut self, key: &'static str) -> Result<String, Refusal> {
        match self.take(key).ok_or_else(|| missing(key))? {
            Value::String(text) => Ok(text),
            other => Err(Refusal::new(
                key,
                format!("{} is not a string", shortened(other)),
            )),
        }
    }

    /// Hex digits, with or without `0x`, and with spaces or colons between bytes.
    pub fn bytes(&mut self, key: &'static str) -> Result<Vec<u8>, Refusal> {
        let text = self.text(key)?;
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        let digits = digits.unwrap_or(&text);
        let is_stray = |c: &char| !c.is_ascii_hexdigit() && !matches!(c, ' ' | ':');
        if let Some(stray) = digits.chars().find(is_stray) {
            return Err(Refusal::new(key, format!("{stray:?} is not a hex digit")));
        }
        let mut bytes = Vec::with_capacity(digits.len() / 2);
        for group in digits.split([' ', ':']) {
            let odd = |_| Refusal::new(key, "the number of hex digits is odd");
            bytes.extend(hex::decode(group).map_err(odd)?);
        }
        Ok(bytes)
    }

    /// Fails if a key has not been read.
    pub fn finish(&self) -> Result<(), Refusal> {
        let Some((key, _)) = self.members.first() else {
            return Ok(());
        };
        let reason = format!("unknown key; expected one of {}", self.asked.join(", "));
        Err(Refusal::new(key, reason))
    }
}

pub fn missing(key: &str) -> Refusal {
    Refusal::new(key, "it is missing")
}
