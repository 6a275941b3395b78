//! Every kind of text file, as editors and shells save it.

use std::fs;

use crate::support::{Run, ibforge};

const ACK: &str = "0002000400070001 1140ffff0087040800d40a55 1f000001 a8035550 3081\n";

/// A kind of file, and a command whose output shows that it was read.
struct Kind {
    /// `@` stands in a comment, and `%` in a value.
    text: &'static str,
    /// `FILE` is the file and `DIR` an empty folder. Standard input has an acknowledgement.
    command: &'static str,
    shows: &'static str,
}

const KINDS: &[Kind] = &[
    Kind {
        text: "# caf@\ntransports = ['u%d']\n",
        command: "decode - --config FILE",
        shows: "bad_opcode",
    },
    Kind {
        text: "[port] # caf@\nlid = '4%5'\n",
        command: "decode - --port FILE",
        shows: "bad_dlid",
    },
    Kind {
        text: "name = 'mine' # caf@\ntitle = 'M%ine'\npart = 'LFE5U-85F-6BG381C'\nio = 'LVCMOS33'\n\
               clock_mhz = 25\ncore_mhz = 100\n[pins]\nclk.pin = 'G2'\nled_pass.pin = 'C1'\n",
        command: "synth --board FILE --no-build -o DIR --transports ud --no-grh",
        shows: "mine.lpf",
    },
    Kind {
        text: "# caf@\n// and\n{\"bth\":{}}\n{\"bth\":{},\"payload\":\"68%656c6c6f\"}\n",
        command: "build FILE -o -",
        shows: "hello",
    },
    Kind {
        text: "# caf@\n0000  00 02 00 04 00 07 00 01 11 40 ff ff 00 87 04 08   .........@......\n\
               0010  00 d4% 0a 55 1f 00 00 01 a8 03 55 50 30 81         ...U......UP0.\n",
        command: "decode FILE",
        shows: "1 packet: 1 ok",
    },
];

impl Kind {
    fn run_on_path(&self, path: &str) -> Run {
        let folder = tempfile::tempdir().unwrap();
        let fill = |word| match word {
            "FILE" => path,
            "DIR" => folder.path().to_str().unwrap(),
            word => word,
        };
        let words: Vec<_> = self.command.split(' ').map(fill).collect();
        ibforge(&words, ACK.as_bytes())
    }

    fn run(&self, bytes: &[u8]) -> Run {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        self.run_on_path(file.path().to_str().unwrap())
    }

    fn with(&self, in_value: &str) -> String {
        self.text.replace('@', "é").replace('%', in_value)
    }
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn utf_16_and_a_latin_1_comment_are_read() {
    for kind in KINDS {
        let windows = format!("\u{feff}{}", kind.with("").replace('\n', "\r\n"));
        for bytes in [
            latin1(&kind.with("")),
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
            windows.into_bytes(),
        ] {
            let output = kind.run(&bytes).success().text();
            assert!(output.contains(kind.shows), "{}: {output}", kind.command);
        }
    }
}

#[test]
fn a_byte_that_cannot_be_decoded_never_changes_a_value() {
    for kind in KINDS {
        kind.run(&latin1(&kind.with("é"))).refused(&[]);
        kind.run(&utf16(&kind.with(""), u16::to_le_bytes))
            .refused(&["UTF-16"]);
    }
}

#[test]
fn a_character_that_only_looks_right_is_named_and_never_replaced() {
    // A hex dump has no quotes, and any space will do in it.
    for kind in KINDS.iter().filter(|kind| kind.command != "decode FILE") {
        let text = kind.with("");
        for (plain, pasted, name) in [
            (['=', ':'], "\u{a0}$", "has a no-break space"),
            (['=', ':'], "$\u{200b}", "has a zero-width space"),
            (['\'', '"'], "”", "has a curly quote"),
        ] {
            let found = plain.into_iter().find(|&c| text.contains(c)).unwrap();
            let text = text.replace(found, &pasted.replace('$', &found.to_string()));
            kind.run(text.as_bytes()).refused(&[name]);
        }
        let in_comment = kind.text.replace('@', "\u{a0}’");
        kind.run(in_comment.replace('%', "").as_bytes()).success();
        let other_fault = kind.run(in_comment.replace('%', "\x07").as_bytes());
        assert!(!other_fault.refused(&[]).stderr.contains("type a"));
    }
}

#[test]
fn an_endless_file_is_refused() {
    for kind in KINDS {
        kind.run_on_path("/dev/zero").refused(&["/dev/zero"]);
        kind.run(&vec![b' '; 9 << 20]).refused(&["limit of"]);
    }
}

#[test]
fn an_error_is_short_and_has_no_control_characters() {
    let long = "x".repeat(400_000);
    for kind in KINDS {
        for text in [
            kind.with(&format!("'\"{long}")),
            kind.with("'\"\x1b[2J\u{9b}\x07"),
            format!("\"\\u001b[2J{long}\" = 1"),
            format!("\"{}\" = 1", "\\n".repeat(100_000)),
            format!("{{\"\\u001b[2J{long}\":1}}"),
        ] {
            let message = kind.run(text.as_bytes()).refused(&[]).stderr;
            assert!(message.len() < 4000, "{}", kind.command);
            let is_raw = |c: char| c.is_control() && c != '\n';
            assert!(!message.contains(is_raw), "{message:?}");
        }
    }
}

#[test]
fn a_configuration_may_come_from_a_pipe() {
    let dump = tempfile::NamedTempFile::new().unwrap();
    fs::write(&dump, ACK).unwrap();
    let dump = dump.path().to_str().unwrap();
    let command = ["decode", dump, "--config", "/dev/stdin"];
    let table = ibforge(&command, b"transports = ['ud']").success().text();
    assert!(table.contains("bad_opcode"), "{table}");
}

#[test]
fn generate_warns_of_a_sending_uc_qp_that_lacks_its_peer() {
    let roce = "[port]\nmac = '02:00:00:00:00:02'\ngids = '10.0.0.2'\n";
    let peer = "peer_qp = 3\npeer_gid = '10.0.0.1'\n";
    let qp = |number, more: &str| format!("[[qp]]\nnumber = {number}\ntransport = 'uc'\n{more}\n");
    let on_roce = [
        roce.into(),
        qp(2, peer),
        qp(3, "send = false"),
        qp(4, &format!("{peer}peer_mac = '02:00:00:00:00:01'")),
    ];
    let on_ib = [
        "[port]\nlid = 1\n".into(),
        qp(2, ""),
        qp(3, "peer_qp = 2\npeer_lid = 2"),
    ];
    for (link, file, lacking) in [
        ("roce", on_roce.concat(), "has no peer_mac,"),
        ("ib", on_ib.concat(), "has no peer_qp or peer_lid,"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = vec!["generate", "--no-sim", "--width", "64", "--link", link];
        command.extend([
            "--port",
            "/dev/stdin",
            "-o",
            folder.path().to_str().unwrap(),
        ]);
        let warning = ibforge(&command, file.as_bytes()).success().stderr;
        assert_eq!(warning.lines().count(), 1, "{warning}");
        assert!(
            warning.contains(&format!("QP 0x000002 {lacking}")),
            "{warning}"
        );
    }
}
