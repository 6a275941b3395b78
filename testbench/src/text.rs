//! Putting other people's text into commands, markup and files.

use std::path::Path;

use crate::Error;

/// A path as one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let text = path.to_string_lossy();
    quoter.quote(&text).expect("only NUL is refused").into()
}

/// Replaces the characters that XML has no way to spell.
pub fn fit_for_xml(text: &str) -> String {
    let is_barred = |c| matches!(c, '\0'..' ' | '\u{fffe}' | '\u{ffff}') && c != '\n' && c != '\t';
    text.replace(is_barred, "\u{fffd}")
}

/// Text that stays text in HTML and XML, in attributes too.
pub fn escape_markup(text: &str) -> String {
    quick_xml::escape::escape(fit_for_xml(text)).into()
}

/// Writes a file so that it is never seen half written.
pub fn write_whole(path: &Path, text: &str) -> Result<(), Error> {
    ibforge_host::write_whole(path, text).map_err(Error::io(path))
}

/// One line of JSON, with its line end.
pub fn json_line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings") + "\n"
}

/// As a port file has it.
pub fn mac_address(mac: u64) -> String {
    let bytes = mac.to_be_bytes().map(|byte| format!("{byte:02x}"));
    bytes[2..].join(":")
}
