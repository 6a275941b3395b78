//! Putting other people's text into commands, markup and files.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::Error;

/// A path as one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./+=,:@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text;
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Text that stays text in HTML and XML, in attributes too.
pub fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&#39;",
            '\n' | '\t' => escaped.push(c),
            // XML has no way to spell these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Writes a file so that it is never seen half written. `-` is standard output.
pub fn write_whole(path: &Path, text: &str) -> Result<(), Error> {
    if path == Path::new("-") {
        return std::io::stdout()
            .write_all(text.as_bytes())
            .map_err(Error::io(path));
    }
    // A rename would replace a device, a pipe or a link, where the text should go through it.
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, text).map_err(Error::io(path));
    }
    let draft = path.with_extension(format!("{}.draft", std::process::id()));
    let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.map_err(Error::io(path))
}

/// One line of JSON, with its line end.
pub fn json_line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings") + "\n"
}
