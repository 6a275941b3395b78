//! A failure on disk: the scenario as JSON, its packets as a capture, and its waves.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ibforge_hdl::Config;
use ibforge_model as model;
use ibforge_sim::stream::{Frame, Pace};
use serde::{Deserialize, Serialize};

use crate::case::Stimulus;
use crate::dut::{Dut, Side};
use crate::scenario::Scenario;
use crate::scoreboard::Setup;
use crate::traffic::wire_frame;
use crate::{Disagreement, Error, fields};

const VERSION: u32 = 1;

/// The JSON file. Later releases must read it, so new keys need defaults.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    ibforge_failure: u32,
    pub test: String,
    pub core: Config,
    pub side: Side,
    /// What went wrong when it was saved.
    pub fault: String,
    seed: u64,
    source: SavedPace,
    sink: SavedPace,
    packets: Vec<SavedPacket>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedPace {
    percent: u8,
    longest: u8,
    #[serde(default)]
    waits_for_valid: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SavedPacket {
    data: String,
    #[serde(skip_serializing_if = "is_default")]
    fields: BTreeMap<String, String>,
    /// Low byte first.
    #[serde(skip_serializing_if = "is_default")]
    sideband: String,
    #[serde(skip_serializing_if = "is_default")]
    error: bool,
    #[serde(skip_serializing_if = "is_default")]
    holes: Vec<usize>,
    #[serde(skip_serializing_if = "is_default")]
    empty_beat: bool,
    #[serde(skip_serializing_if = "is_default")]
    bypass: bool,
    #[serde(skip_serializing_if = "is_default")]
    reset_after: Option<u16>,
    #[serde(skip_serializing_if = "is_default")]
    verdict: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Pace> for SavedPace {
    fn from(pace: Pace) -> Self {
        Self {
            percent: pace.percent,
            longest: pace.longest.try_into().unwrap_or(u8::MAX),
            waits_for_valid: pace.waits_for_valid,
        }
    }
}

impl SavedPace {
    fn pace(&self) -> Pace {
        Pace {
            waits_for_valid: self.waits_for_valid,
            ..Pace::pausing(self.percent, self.longest.into())
        }
    }
}

impl SavedPacket {
    fn new(stimulus: &Stimulus) -> Self {
        let frame = &stimulus.frame;
        let fields = frame.fields.iter();
        Self {
            data: hex::encode(&frame.data),
            fields: fields
                .map(|(name, value)| (name.to_string(), format!("{value:#x}")))
                .collect(),
            sideband: hex::encode(&frame.sideband),
            error: frame.error,
            holes: frame.holes.clone(),
            empty_beat: frame.empty_beat,
            bypass: stimulus.bypass,
            reset_after: stimulus.reset_after,
            verdict: stimulus.intent.map(|verdict| verdict.to_string()),
        }
    }

    fn stimulus(&self) -> Result<Stimulus, String> {
        let bytes = |key, text| hex::decode(text).map_err(|error| format!("{key}: {error}"));
        let mut frame = Frame::new(bytes("data", &self.data)?);
        for (name, text) in &self.fields {
            let digits = text.strip_prefix("0x");
            let value = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
            let value = value.ok_or(format!("{name}: `{text}` is not a 0x number"))?;
            frame.fields.insert(name.as_str().into(), value);
        }
        if self
            .holes
            .iter()
            .any(|&at| at.saturating_add(1) >= frame.data.len())
        {
            return Err("holes: an offset must lie before the last byte".into());
        }
        frame.sideband = bytes("sideband", &self.sideband)?;
        (frame.error, frame.empty_beat) = (self.error, self.empty_beat);
        frame.holes = self.holes.clone();
        let intent = self.verdict.as_deref().map(str::parse).transpose();
        Ok(Stimulus {
            frame,
            bypass: self.bypass,
            reset_after: self.reset_after,
            intent: intent.map_err(|error: model::Error| error.to_string())?,
        })
    }
}

impl Saved {
    pub fn from_json(path: &Path, text: &str) -> Result<(Self, Scenario), Error> {
        let refuse = |reason: String| Error::Input(format!("{}: {reason}", path.display()));
        let saved: Self = serde_json::from_str(text)
            .map_err(|error| refuse(format!("not a saved failure: {error}")))?;
        if saved.ibforge_failure > VERSION {
            return Err(refuse("saved by a later release of ibforge".into()));
        }
        saved
            .core
            .check()
            .map_err(|error| refuse(error.to_string()))?;
        if saved.packets.is_empty() {
            return Err(refuse("it has no packets, so nothing would run".into()));
        }
        let mut packets = Vec::new();
        for (packet, index) in saved.packets.iter().zip(1..) {
            let stimulus = packet.stimulus();
            packets.push(stimulus.map_err(|reason| refuse(format!("packet {index}: {reason}")))?);
        }
        let setup = Setup {
            seed: saved.seed,
            source: saved.source.pace(),
            sink: saved.sink.pace(),
        };
        Ok((saved, Scenario { setup, packets }))
    }
}

pub fn file_names(test: &str) -> [String; 3] {
    ["json", "pcap", "vcd"].map(|kind| format!("{test}.{kind}"))
}

/// Writes the files of a failure into `dir` and returns their paths: JSON first, waves last.
pub fn save(
    dir: &Path,
    test: &str,
    dut: &Dut,
    scenario: &Scenario,
    fault: &Disagreement,
) -> Result<Vec<PathBuf>, Error> {
    fs::create_dir_all(dir).map_err(Error::io(dir))?;
    let [json, capture, waves] = file_names(test).map(|name| dir.join(name));
    let saved = Saved {
        ibforge_failure: VERSION,
        test: test.into(),
        core: dut.target.config.clone(),
        side: dut.side,
        fault: fault.to_string(),
        seed: scenario.setup.seed,
        source: scenario.setup.source.into(),
        sink: scenario.setup.sink.into(),
        packets: scenario.packets.iter().map(SavedPacket::new).collect(),
    };
    let text = serde_json::to_string_pretty(&saved).expect("all keys are strings");
    crate::write_whole(&json, &(text + "\n"))?;

    // For the builder, the capture holds the packets that were asked for.
    let link = dut.target.link;
    let frames = scenario.packets.iter().map(|stimulus| match dut.side {
        Side::Tx if !stimulus.bypass => {
            wire_frame(&fields::to_packet(&dut.target, &stimulus.frame))
        }
        _ => fields::from_wire(link, &stimulus.frame),
    });
    // ERF cannot hold the longest packets of some tests; the JSON file always does.
    let captured = ibforge_capture::save(&capture, frames).is_ok();

    match scenario.run(dut, Some(&waves), drop) {
        Ok(_) | Err(Error::Disagreement(_)) => {}
        Err(error) => return Err(error),
    }
    let files = [Some(json), captured.then_some(capture), Some(waves)];
    Ok(files.into_iter().flatten().collect())
}
