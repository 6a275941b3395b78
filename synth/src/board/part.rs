//! Ordering codes of FPGAs.

use ibforge_hdl::App;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Part {
    pub name: String,
    /// The arguments that select the part in nextpnr. Without them it is an UltraScale+.
    pub ecp5: Option<Vec<String>>,
}

/// What differs between Alveo cards in the settings of their bitstreams.
pub struct Card {
    device: &'static str,
    /// The clock of the configuration flash: the slowest that Corundum, Taxi or OpenNIC uses.
    pub flash_mhz: f64,
    pub watts: u32,
}

#[rustfmt::skip]
const CARDS: [Card; 5] = [
    Card { device: "xcu200", flash_mhz: 63.8, watts: 160 },
    Card { device: "xcu250", flash_mhz: 63.8, watts: 160 },
    Card { device: "xcu280", flash_mhz: 85.0, watts: 160 },
    Card { device: "xcu50", flash_mhz: 63.8, watts: 63 },
    Card { device: "xcu55", flash_mhz: 63.8, watts: 100 },
];

impl Part {
    /// The Alveo card of this part. Such parts are sold on no other board.
    pub fn card(&self) -> Option<&'static Card> {
        CARDS.iter().find(|card| self.name.starts_with(card.device))
    }

    /// The memory that an application can have beside the engine, if this part holds the engine.
    pub fn app_memory_bytes(&self) -> Option<usize> {
        match self.name.split('-').nth(1)? {
            "85F" => Some(App::MEMORY_BYTES),
            "45F" => Some(App::MEMORY_BYTES / 2),
            _ => None,
        }
    }

    /// Whether this is the part of an Alveo card with HBM.
    pub fn has_hbm(&self) -> bool {
        let families = ["xcu280", "xcu50", "xcu55"];
        families.iter().any(|family| self.name.starts_with(family))
    }
}

impl TryFrom<String> for Part {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (lower, upper) = (
            text.trim().to_ascii_lowercase(),
            text.trim().to_ascii_uppercase(),
        );
        if is_ultrascale_plus(&lower) {
            // Vivado spells the low-voltage speed grades with a capital.
            let name = lower
                .replace("-1l", "-1L")
                .replace("-2l", "-2L")
                .replace("Lv-", "LV-");
            return Ok(Self { name, ecp5: None });
        }
        match nextpnr_arguments(&upper) {
            Some(arguments) => Ok(Self {
                name: upper,
                ecp5: Some(arguments),
            }),
            None => Err(format!(
                "part `{text}` is neither an ECP5 like LFE5U-85F-6BG381C \
                 nor an UltraScale+ like xcu250-figd2104-2L-e"
            )),
        }
    }
}

fn is_ultrascale_plus(code: &str) -> bool {
    let device = code.split('-').next().unwrap_or_default();
    let starts = |families: &[&str]| families.iter().any(|family| device.starts_with(family));
    let is_plus =
        starts(&["xcu", "xczu"]) || starts(&["xcau", "xcku", "xcvu"]) && device.ends_with('p');
    is_plus && code.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn nextpnr_arguments(code: &str) -> Option<Vec<String>> {
    let [family, size, rest] = code.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let size = size.strip_suffix('F')?;
    let family = match (family, size) {
        ("LFE5U", "12" | "25" | "45" | "85") => "",
        ("LFE5UM", "25" | "45" | "85") => "um-",
        ("LFE5UM5G", "25" | "45" | "85") => "um5g-",
        _ => return None,
    };
    let (speed, package) = rest.trim_end_matches(['C', 'I']).split_at_checked(1)?;
    let package = match package {
        "BG256" | "BG381" | "BG554" | "BG756" => package.replace("BG", "CABGA"),
        "MG285" => "CSFBGA285".into(),
        "TG144" => "TQFP144".into(),
        _ => return None,
    };
    let device = format!("--{family}{size}k");
    let arguments = [&device, "--speed", speed, "--package", &package];
    ["6", "7", "8"]
        .contains(&speed)
        .then(|| arguments.map(String::from).into())
}
