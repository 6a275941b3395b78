//! A board file: the part, its clock and its pins.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::ethernet::Ethernet;
use super::part::Part;
use super::role::{RGMII, Role};
use crate::Error;

const BUILT_IN: &[(&str, &str)] = &[
    ("ecpix5", include_str!("../../boards/ecpix5.toml")),
    ("versa-ecp5", include_str!("../../boards/versa-ecp5.toml")),
    (
        "colorlight-i9",
        include_str!("../../boards/colorlight-i9.toml"),
    ),
    ("ulx3s", include_str!("../../boards/ulx3s.toml")),
    ("u250", include_str!("../../boards/u250.toml")),
    ("u280", include_str!("../../boards/u280.toml")),
    ("u55c", include_str!("../../boards/u55c.toml")),
    ("u50", include_str!("../../boards/u50.toml")),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// Names the constraints and the bitstream.
    pub name: String,
    #[serde(default)]
    pub title: String,
    pub part: Part,
    /// The I/O standard of pins that name none.
    io: String,
    /// The oscillator.
    pub clock_mhz: f64,
    /// The clock that the self-test runs at.
    pub core_mhz: f64,
    /// The bus width that the self-test has by default.
    #[serde(default = "default_width")]
    pub width: usize,
    #[serde(default = "default_baud")]
    pub baud: u32,
    /// Arguments for openFPGALoader.
    pub loader: Option<String>,
    pub pins: BTreeMap<Role, Pin>,
    #[serde(default)]
    pub ethernet: Ethernet,
}

fn default_width() -> usize {
    64
}

fn default_baud() -> u32 {
    115_200
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub pin: String,
    #[serde(default)]
    pub io: String,
    #[serde(default)]
    pub active_low: bool,
    pub pull: Option<Pull>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pull {
    #[serde(alias = "UP", alias = "Up")]
    Up,
    #[serde(alias = "DOWN", alias = "Down")]
    Down,
}

impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Up => "UP",
            Self::Down => "DOWN",
        })
    }
}

impl Board {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// The file of a built-in board.
    pub fn built_in_file(name: &str) -> Option<&'static str> {
        let found = BUILT_IN.iter().find(|row| row.0.eq_ignore_ascii_case(name));
        found.map(|&(_, text)| text)
    }

    /// Reads and checks a board file.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let refuse = |error: toml::de::Error| Error::Board(error.to_string().trim_end().into());
        let mut board: Self = toml::from_str(text).map_err(refuse)?;
        board.name = board.name.trim().into();
        board.title = one_line("title", &board.title)?;
        if let Some(loader) = &mut board.loader {
            *loader = one_line("loader", loader)?;
        }
        if board.title.is_empty() {
            board.title = board.name.clone();
        }
        for pin in board.pins.values_mut() {
            let io = if pin.io.is_empty() {
                &board.io
            } else {
                &pin.io
            };
            pin.io = io.trim().to_ascii_uppercase();
            pin.pin = pin.pin.trim().to_ascii_uppercase();
        }
        board.check().map_err(Error::Board)?;
        Ok(board)
    }

    pub fn has(&self, role: Role) -> bool {
        self.pins.contains_key(&role)
    }

    /// Whether it has a gigabit port.
    pub fn has_ethernet(&self) -> bool {
        self.has(Role::EthTxClk)
    }

    /// The pins of an application, or else of the self-test.
    pub(super) fn used_pins(&self, by_app: bool) -> impl Iterator<Item = (Role, &Pin)> {
        let pins = self.pins.iter().map(|(&role, pin)| (role, pin));
        pins.filter(move |(role, _)| role.is_used(by_app))
    }

    fn check_ethernet(&self) -> Result<(), String> {
        if self.pins.keys().any(|&role| role >= Role::EthTxClk) {
            if let Some(role) = RGMII.iter().find(|&&role| !self.has(role)) {
                return Err(format!("pins.{role} is missing, which RGMII needs"));
            }
            if self.part.ecp5.is_none() {
                return Err("only an ECP5 takes Ethernet pins".into());
            }
        }
        if self.has(Role::EthMdc) != self.has(Role::EthMdio) {
            return Err("give both of pins.eth_mdc and pins.eth_mdio, or neither".into());
        }
        self.ethernet.check(self.has(Role::EthMdio))
    }

    fn check(&self) -> Result<(), String> {
        check_word("name", &self.name)?;
        let mut users = BTreeMap::new();
        for (&role, pin) in &self.pins {
            check_word(&format!("pins.{role}.pin"), &pin.pin)?;
            check_word(&format!("pins.{role}.io"), &pin.io)?;
            if let Some(other) = users.insert(&pin.pin, role) {
                return Err(format!("pin {} is both {other} and {role}", pin.pin));
            }
            if pin.active_low && !role.may_be_active_low() {
                return Err(format!("pins.{role} cannot be active_low"));
            }
        }
        if !self.has(Role::Clk) {
            return Err("pins.clk is missing".into());
        }
        if ![Role::UartTx, Role::LedPass, Role::LedFail]
            .iter()
            .any(|&role| self.has(role))
        {
            return Err("no pin shows the result: give uart_tx, led_pass or led_fail".into());
        }
        if self.part.ecp5.is_some() && self.has(Role::ClkN) {
            return Err("an ECP5 takes no pins.clk_n: give pins.clk a differential io".into());
        }
        if self.part.has_hbm() && !self.has(Role::HbmCattrip) {
            let part = &self.part.name;
            return Err(format!(
                "{part} has HBM, so pins.hbm_cattrip is needed: left floating, it can shut the card down"
            ));
        }
        self.check_ethernet()
    }
}

/// These words go into scripts and file names as they are.
fn check_word(key: &str, word: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if word.starts_with(|c: char| c.is_ascii_alphanumeric()) && word.chars().all(is_plain) {
        return Ok(());
    }
    Err(format!(
        "{key} {word:?} is not a word of letters, digits, - and _"
    ))
}

/// Free text goes into comments, which a line break would end, and to the terminal.
fn one_line(key: &str, text: &str) -> Result<String, Error> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        let reason = format!("{key} has a byte that is not UTF-8: save the file as UTF-8");
        return Err(Error::Board(reason));
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    Ok(words.join(" "))
}
