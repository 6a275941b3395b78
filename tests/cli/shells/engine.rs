//! `generate --shell --rdma`: the engine in each shell, with the model as its peer.

use std::fs;

use ibforge_hdl::{App, Config, Link};
use ibforge_model::address::QpNumber;
use ibforge_model::port::{Peer, Settings};
use ibforge_model::rdma::{
    Completion, ConnectRequest, Engine, EventKind, ReceiveRequest, Status, WcOpcode, WorkRequest,
    WrOpcode,
};
use ibforge_model::{self as model, Format};
use ibforge_sim::stream::{Frame, Pace};
use ibforge_testbench::dut::Target;
use ibforge_testbench::port::limits;
use tempfile::{TempDir, tempdir};

use super::bench::{HOST, Shell, WIRE};
use crate::support::{ibforge, run, tool};

const OPTIONS: &str = "--rdma --transports rc,ud --no-grh --no-ipv6 --vlan-tags 0 --services cm,neighbours \
    --qps 4 --gids 1 --groups 1 --p-keys 1 --requests 8 --regions 2 --reads 2";
/// The first region lies in the DDR, across a page, and the second past its end.
const PORT: &str = "
[port]\nmac = '02:00:00:00:00:09'\ngids = ['192.0.2.9']\nmtu = 1024
[[qp]]\nnumber = 17\ntransport = 'rc'\npeer_qp = 17\npeer_gid = '192.0.2.1'\nrecv_psn = 0
[[region]]\nr_key = 1\nva = 0\nlength = 0x10000\naddress = 0x100_8000_0f03\naccess = ['read', 'write']
[[region]]\nr_key = 2\nva = 0\nlength = 0x10000\naddress = 0x101_0000_0000\naccess = ['read', 'write']";
const PEER: &str = "
[port]\nmac = '02:00:00:00:00:01'\ngids = ['192.0.2.1']\nmtu = 1024
[[qp]]\nnumber = 5\ntransport = 'rc'
[[qp]]\nnumber = 17\ntransport = 'rc'\npeer_qp = 17\npeer_gid = '192.0.2.9'\nmax_rd_atomic = 2
[[region]]\nr_key = 7\nva = 0\nlength = 0x10000\naddress = 0\naccess = ['read', 'write']";
const CALLER: QpNumber = QpNumber(5);
const JOINED: QpNumber = QpNumber(17);
const INSIDE: [&str; 4] = ["ib_nic.v", "ib_rdma.v", "ib_rping.v", "ib_rdma_setup.v"];
/// The peer's text is at its address 0, and these are its other buffers.
const TEXT: usize = 5000;
const COPY: usize = 0x4000;
const MESSAGE: usize = 0x8000;

/// The folder, and the warnings.
fn generate(shell: &str) -> (TempDir, String) {
    let dir = tempdir().unwrap();
    let args = [
        "generate",
        "--no-sim",
        "--port",
        "/dev/stdin",
        "--shell",
        shell,
        "-o",
        dir.path().to_str().unwrap(),
    ];
    let args = Vec::from_iter(args.into_iter().chain(OPTIONS.split_whitespace()));
    let warnings = ibforge(&args, PORT.as_bytes()).success().stderr;
    (dir, warnings)
}

struct Rig {
    shell: Shell,
    peer: Engine<Vec<u8>>,
    cycles: u32,
}

impl Rig {
    fn start(mut shell: Shell) -> Self {
        shell.hold_reset();
        // The host's transfer waits for the set-up, and then sees what that has written.
        assert_eq!(shell.transfer(super::MTU_REGISTER, None), (0, 3));
        let mut config = Config::default();
        (config.link, config.rdma) = (Link::Roce, true);
        let target = Target::new(&config);
        let settings = Settings::from_toml(PEER, target.link, &limits(&target)).unwrap();
        let memory = (0..0x10000).map(|at| if at < TEXT { at as u8 | 1 } else { 0 });
        let peer = Engine::new(
            settings,
            limits(&target),
            target.options.clone(),
            memory.collect(),
        );
        Self {
            shell,
            peer,
            cycles: 0,
        }
    }

    #[track_caller]
    fn run_until<T>(&mut self, mut is_done: impl FnMut(&mut Engine<Vec<u8>>) -> Option<T>) -> T {
        let steps = (0..50_000).find_map(|_| {
            // The peer's time runs fast, so that a Send which has come too early is soon repeated.
            self.cycles += 1;
            self.peer.set_time(self.cycles / 4);
            if let Some(frame) = self.peer.transmit() {
                self.shell.push(WIRE, Frame::new(frame.bytes));
            }
            for frame in self.shell.step() {
                self.peer.receive(&model::Frame::new(
                    Format::from(model::Link::Roce),
                    frame.data,
                ));
            }
            is_done(&mut self.peer)
        });
        steps.expect("it hangs")
    }

    #[track_caller]
    fn access(&mut self, opcode: WrOpcode, local: usize, r_key: u32) -> Completion {
        let mut request = WorkRequest::new(0, JOINED, opcode, local as u64, TEXT as u32);
        (request.r_key, request.signaled) = (r_key, true);
        self.peer.post(request);
        self.run_until(Engine::completion)
    }

    fn has_copy(&mut self) -> bool {
        let (text, copy) = self.peer.memory_mut().split_at_mut(COPY);
        let is_same = text[..TEXT] == copy[..TEXT];
        copy.fill(0);
        is_same
    }

    fn rping(&mut self) {
        let mut peer = Peer::default();
        (peer.gid, peer.hop_lmt) = (Some("192.0.2.9".parse().unwrap()), 64);
        self.peer
            .connect(ConnectRequest::new(CALLER, peer, App::Rping.port()));
        self.run_until(|peer| peer.event().filter(|it| it.kind == EventKind::Connected));
        for buffer in [0, COPY as u64] {
            let description =
                [buffer.to_be_bytes(), (7 << 32 | TEXT as u64).to_be_bytes()].concat();
            self.peer.memory_mut()[MESSAGE..][..16].copy_from_slice(&description);
            self.peer
                .post_receive(ReceiveRequest::new(0, CALLER, MESSAGE as u64 + 16, 16));
            self.peer.post(WorkRequest::new(
                0,
                CALLER,
                WrOpcode::Send,
                MESSAGE as u64,
                16,
            ));
            let answer =
                self.run_until(|peer| peer.completion().filter(|it| it.opcode == WcOpcode::Recv));
            assert_eq!(answer.status, Status::Success);
        }
        assert!(self.has_copy());
    }

    fn passes_other_frames(&mut self) {
        self.shell.drain();
        let frames = [0x11, 0x22].map(|byte| Frame::new(vec![byte; 100]));
        self.shell.push(WIRE, frames[0].clone());
        self.shell.push(HOST, frames[1].clone());
        let [to_wire, to_host] = self.shell.drain();
        assert_eq!(
            (&to_host[0].data, &to_wire[0].data),
            (&frames[0].data, &frames[1].data)
        );
    }
}

#[test]
#[ignore = "slow: make test-all"]
fn in_corundum_it_answers_rping_and_lends_the_ddr_to_its_peers() {
    let (dir, warnings) = generate("corundum");
    assert_eq!(warnings, "");
    let files = [&INSIDE[..], &["mqnic_app_block.v"]].concat();
    let bench = format!("`define DDR\n{}", include_str!("corundum.v"));
    let mut shell = Shell::new(dir.path(), &files, ("bench.v", &bench), Pace::FULL);
    let ddr = shell.ddr();
    let mut rig = Rig::start(shell);
    assert_eq!(rig.access(WrOpcode::Write, 0, 1).status, Status::Success);
    rig.rping();
    assert_eq!(rig.access(WrOpcode::Read, COPY, 1).status, Status::Success);
    assert!(rig.has_copy());
    assert!(rig.shell.stored(ddr, 0x8000_0f03, TEXT) == rig.peer.memory()[..TEXT]);
    rig.passes_other_frames();
    assert_eq!(rig.access(WrOpcode::Write, 0, 2).status, Status::RemOpErr);

    // While the DDR is not calibrated, it is refused like an address that it lacks.
    rig.shell.set("ddr_status", 0);
    let mut rig = Rig::start(rig.shell);
    assert_eq!(rig.access(WrOpcode::Read, COPY, 1).status, Status::RemOpErr);
    rig.rping();
}

#[test]
#[ignore = "slow: make test-all"]
fn in_opennic_it_answers_rping() {
    let (dir, _) = generate("opennic");
    // The reset takes some cycles to cross, in which the assertions would see the registers' random start.
    fs::write(dir.path().join("quiet.v"), "`undef IBFORGE_ASSERT").unwrap();
    let own = [
        "quiet.v",
        "box_322mhz/user_plugin_322mhz_inst.vh",
        "box_322mhz/box_322mhz_address_map_inst.vh",
        "ib_axil_host.v",
        "ib_axil_core.v",
    ];
    let bench = ("bench.sv", include_str!("opennic.sv"));
    let mut shell = Shell::new(dir.path(), &[&own[..], &INSIDE].concat(), bench, Pace::FULL);
    shell.set("mac_clock_runs", 1);
    let mut rig = Rig::start(shell);
    rig.rping();
    rig.passes_other_frames();
}

#[test]
fn the_opennic_script_reads_the_engine_which_has_no_memory_for_regions() {
    let (dir, warnings) = generate("opennic");
    assert!(warnings.contains("[[region]] is left out"), "{warnings}");
    let script = "proc read_verilog {files} { foreach name $files { open $name; puts $name } }\n\
                  proc read_xdc {name} {}\nsource build_box_322mhz.tcl";
    fs::write(dir.path().join("check.tcl"), script).unwrap();
    let Some(mut tclsh) = tool("tclsh") else {
        return;
    };
    let log = run(tclsh.current_dir(&dir).arg("check.tcl"), b"")
        .success()
        .text();
    assert!(INSIDE.iter().all(|name| log.contains(name)), "{log}");
}
