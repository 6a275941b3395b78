//! `flows` on many packets and on many flows.

use std::io::{BufWriter, Write};
use std::process::{Child, Command, Stdio};

use ibforge_model::header::Ipv4;
use ibforge_model::{Format, Opcode, Options, Packet, build};

use crate::support::capture_of;

/// The command, reading a capture as it is made.
struct Feed {
    child: Child,
    packets: u32,
}

impl Feed {
    fn new(flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ibforge"));
        command.args(["flows", "-", "--check"]).args(flags);
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { child, packets: 0 }
    }

    /// Each connection sends two Sends, loses the first, and mends that after a NAK.
    fn rounds(&mut self, connections: u32, rounds: std::ops::Range<u32>) {
        let mut pipe = BufWriter::new(self.child.stdin.as_mut().unwrap());
        let exchange = [
            (0, None),
            (1, None),
            (0, Some(0x60)),
            (0, None),
            (1, None),
            (1, Some(0x1F)),
        ];
        for (round, (offset, syndrome)) in rounds.flat_map(|round| exchange.map(|own| (round, own)))
        {
            let opcode = Opcode(if syndrome.is_some() { 0x11 } else { 4 });
            let mut packet = Packet::with_opcode(Format::Roce, opcode);
            let (src, dst) = if syndrome.is_some() { (1, 2) } else { (2, 1) };
            packet.ipv4 = Some(Ipv4 {
                src,
                dst,
                ..Ipv4::default()
            });
            if let Some((aeth, syndrome)) = packet.aeth.as_mut().zip(syndrome) {
                (aeth.syndrome, aeth.msn) = (syndrome, 2 * (round + offset));
            }
            for connection in 0..connections {
                let bth = packet.bth.as_mut().unwrap();
                (bth.dest_qp, bth.psn) = (2 + connection, 100 * connection + 2 * round + offset);
                let frame = build(&packet, &Options::default()).unwrap();
                if self.packets == 0 {
                    pipe.write_all(&capture_of([frame.clone()])[..24]).unwrap();
                }
                self.packets += 1;
                let len = frame.bytes.len() as u32;
                let header = [
                    1 + self.packets / 1_000_000,
                    self.packets % 1_000_000,
                    len,
                    len,
                ];
                pipe.write_all(header.map(u32::to_le_bytes).as_flattened())
                    .unwrap();
                pipe.write_all(&frame.bytes).unwrap();
            }
        }
        pipe.flush().unwrap();
    }

    /// The most that it has held so far, in kB.
    fn peak(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM:"))
            .unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    fn output(self) -> String {
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
#[cfg(target_os = "linux")]
fn memory_and_the_page_do_not_grow_with_the_packets() {
    let mut feed = Feed::new(&["--html", "-"]);
    feed.rounds(2, 0..3000);
    let early = feed.peak();
    feed.rounds(2, 3000..30_000);
    // That is two bytes for each further packet.
    assert!(
        feed.peak() < early + 650,
        "{early} kB, then {} kB",
        feed.peak()
    );
    let page = feed.output();
    assert_eq!(
        page.matches("30000 losses, each mended by a NAK").count(),
        2
    );
    assert!(page.len() < 200_000, "{}", page.len());
}

#[test]
#[cfg(target_os = "linux")]
fn a_hundred_thousand_flows_are_each_followed() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let mut feed = Feed::new(&["--all", "--html", page.to_str().unwrap()]);
    feed.rounds(50_000, 0..1);
    assert!(feed.peak() < 250_000, "{} kB", feed.peak());
    let text = feed.output();
    assert!(text.contains("300000 in 100000 flows"));
    assert_eq!(text.matches("by the PSNs").count(), 100_000);
    assert_eq!(text.matches("1 loss, mended by a NAK").count(), 50_000);
    assert!(std::fs::metadata(page).unwrap().len() < 200_000);
}
