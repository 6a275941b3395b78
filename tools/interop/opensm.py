#!/usr/bin/env python3
"""Lets OpenSM set up two engines, in `ibforge serve`, and checks them with infiniband-diags and with traffic.

Any other option, such as --width 64, goes to serve. Captures and OpenSM's log are kept in --output.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path

import guest
from child import Child, Failure
from ends import pattern
from engine import Engine, Event
from subnet import Subnet

GUID = 0x0002_C903_0000_0002
# The first engine's port file is just `[port]`. This is the second's.
LISTENER = f"""
[port]
guid = {GUID:#x}
description = "listener"
[[listen]]
port = 7174
qps = [20, 21]
[[region]]
r_key = 0x100
va = 0
length = 0x100000
address = 0
access = ["read", "write"]
"""
# Even SLs are on VL 0 and odd ones on VL 1. Paths from the administrator have SL 1.
OPTIONS = """
qos TRUE
qos_max_vls 2
qos_high_limit 4
qos_vlarb_high 1:8
qos_vlarb_low 0:32,1:16
qos_sl2vl 0,1,0,1,0,1,0,1,0,1,0,1,0,1,0,1
transaction_timeout 10000
sweep_interval 1
"""
POLICY = "qos-ulps\n default : 1\nend-qos-ulps\n"
LENGTH = 100_000


class Rig:
    def __init__(self, launcher: Path, work: Path, output: Path) -> None:
        self.launcher, self.work, self.output = str(launcher), work, output
        self.subnet = Subnet(work.name, [work / "caller", work / "listener"])
        folders = dict.fromkeys(["OSM_TMP_DIR", "OSM_CACHE_DIR"], str(work))
        self.environment = {**os.environ, **folders, "IBSIM_SOCKNAME": work.name}
        threading.Thread(target=self.carry, daemon=True).start()

    def carry(self) -> None:
        while True:
            self.subnet.step()

    def engine(self, serve: list[str], name: str, port_file: str) -> Child:
        (port := self.work / f"{name}.toml").write_text(port_file)
        files = ["--port", port, "--connect", self.work / name, "--capture", self.output / f"{name}.pcap"]
        return Child("serve", [*serve, *map(str, files)])

    @contextlib.contextmanager
    def manager(self) -> Iterator[None]:
        (self.work / "opensm.conf").write_text(OPTIONS)
        (self.work / "policy").write_text(POLICY)
        command = [self.launcher, "opensm", "-F", "opensm.conf", "-Y", "policy", "-f", str(self.output / "opensm.log")]
        # The library leaves a folder wherever it runs.
        with (
            open(self.output / "opensm.out", "w") as out,
            subprocess.Popen(command, cwd=self.work, env=self.environment, stdout=out, stderr=out) as opensm,
        ):
            try:
                yield
            finally:
                opensm.kill()

    def shows(self, command: str, *patterns: str) -> str:
        """What a program prints, which must match each of the patterns."""
        words, environment = [self.launcher, *command.split()], self.environment
        done = subprocess.run(words, cwd=self.work, env=environment, capture_output=True, text=True, timeout=120)
        text = re.sub(r":\.+", ": ", done.stdout)
        for wanted in patterns:
            if done.returncode or not re.search(wanted, text, re.MULTILINE):
                raise Failure(f"`{command}` does not show {wanted}:\n{text}{done.stderr}")
        return text


def require(holds: object, what: str) -> None:
    if not holds:
        raise Failure(f"it is not so that {what}")


def active_lid(engine: Engine) -> int:
    while (event := engine.expect("link"))["state"] != "active":
        pass
    return int(event["lid"])


def counters(engine: Engine) -> Event:
    engine.tell(counters=True)
    return engine.expect("counters")


def diagnose(rig: Rig, caller: Engine, lids: list[int]) -> None:
    own, other = lids
    rig.shows("ibnetdiscover", rf'"ibforge" lid {own} 4xSDR', rf'H-{GUID:016x}".*"listener" lid {other} ')
    rig.shows(f"smpquery nodeinfo {other}", "NodeType: Channel Adapter", f"PortGuid: {GUID:#018x}", "PartCap: 8$")
    state = [f"^Lid: {own}$", f"SMLid: {rig.subnet.host.lid}$", "LinkState: Active", "PhysLinkState: LinkUp"]
    settings = ["GidPrefix: 0xfe80000000000000", "NeighborMTU: 4096", "OperVLs: VL0-1", "VLHighLimit: 4$"]
    rig.shows("smpquery -D portinfo 0,1,2", *state, *settings)
    rig.shows(f"smpquery pkeys {own}", "0: 0xffff 0x0000")
    rig.shows(f"smpquery sl2vl {own}", r"(\| 0\| 1){8}")
    rig.shows(f"smpquery vlarb {own}", r"WEIGHT: \|0x20\|0x10\|0x0 ", r"WEIGHT: \|0x8 \|0x0 ")
    rig.shows(f"ibping -c 1 {other}", "Pong from listener")
    # A query counts as received, and its reply does not yet count as sent.
    for options in ("", "-x"):
        text = rig.shows(f"perfquery {options} {own} 1", "PortRcvPkts")
        found = [int(re.findall(rf"^Port{name}Pkts: (\d+)", text, re.MULTILINE)[0]) for name in ("Rcv", "Xmit")]
        real = counters(caller)
        require(found == [real["port_rcv_pkts"], real["port_xmit_pkts"] - 1], f"{found} are the packets of {real}")
    rig.shows(f"perfquery -R {own} 1")
    rig.shows(f"perfquery {own} 1", "PortRcvPkts: 2$", "PortRcvErrors: 0$")


def exchange(rig: Rig, caller: Engine, listener: Engine, lid: int, seed: int) -> None:
    """One connection has its path from the user, on VL 0, and the other from the administrator, on VL 1."""
    before = rig.subnet.cables[2].carried.copy()
    for qp, address, sl in (10, lid, 0), (11, f"fe80::{GUID >> 48:x}:{GUID >> 32 & 0xFFFF:x}:0:2", 1):
        caller.tell(set_qp=qp, timeout=19)
        caller.tell(connect=address, port=7174, qp=qp)
        while (event := caller.hear(60))["event"] not in ("connected", "rejected"):
            pass
        require((event.get("peer_lid"), event.get("peer_sl")) == (lid, sl), f"{event} is to LID {lid} with SL {sl}")
        listener.expect("connected")
    caller.fill(0, 2 * LENGTH, seed)
    for qp, at in (10, 0), (11, LENGTH):
        place = {"qp": qp, "length": LENGTH, "remote_addr": at, "r_key": 0x100}
        caller.tell(post="write", id=qp, local_addr=at, **place)
        caller.tell(post="read", id=qp, local_addr=at + 2 * LENGTH, **place)
    completions = [caller.completion(120) for _ in range(4)]
    require(all(it and it.status == "success" for it in completions), f"all of {completions} have succeeded")
    sums = {listener.checksum(0, 2 * LENGTH), caller.checksum(2 * LENGTH, 2 * LENGTH)}
    require(sums == {zlib.crc32(pattern(2 * LENGTH, seed))}, "the data has arrived, and come back")
    carried = rig.subnet.cables[2].carried - before
    require(min(carried[0], carried[1]) > LENGTH // 4096, f"both VLs have carried data: {carried}")
    for qp in 10, 11:
        caller.tell(disconnect=qp)
        caller.expect("disconnected")
        listener.expect("disconnected")


def run(rig: Rig, caller: Engine, listener: Engine) -> Generator[str, None, None]:
    """Names each step that has passed."""
    with rig.manager():
        lids = [active_lid(caller), active_lid(listener)]
        yield "OpenSM brings both to Active"
        diagnose(rig, caller, lids)
        yield "the diagnostics show the real state"
        exchange(rig, caller, listener, lids[1], 1)
        yield "RC on two VLs"

    (rig.work / "guid2lid").write_text(f"{GUID:#018x} 0x0040 0x0040\n\n")
    with rig.manager():
        deadline = time.monotonic() + 60
        while "Lid: 64\n" not in rig.shows("smpquery -D portinfo 0,1,3") or rig.subnet.switch.way_to(0x40) != 3:
            require(time.monotonic() < deadline, "the new manager gives the listener another LID")
        exchange(rig, caller, listener, 0x40, 2)
        yield "another manager changes a LID"

        for cable in rig.subnet.cables.values():
            cable.is_pulled = True
        require(all(it.expect("link")["state"] != "active" for it in (caller, listener)), "the links fall")
        for cable in rig.subnet.cables.values():
            cable.is_pulled = False
        lids = [active_lid(caller), active_lid(listener)]
        rig.shows(f"perfquery {lids[0]} 1", "LinkDownedCounter: 1$")
        exchange(rig, caller, listener, lids[1], 3)
        yield "the links go down and up"
    for cable in rig.subnet.cables.values():
        require(not cable.faults, f"the cable has no faults: {cable.faults[:3]}")
    for engine in caller, listener:
        counts = engine.close()
        require(not any(counts[it] for it in ("overflows", "credit_overruns", "link_errors")), f"{counts} has no loss")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ibforge", default="ibforge", metavar="PROGRAM")
    parser.add_argument("--opensm", type=Path, default=guest.ROOT / "build/opensm", metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=guest.ROOT / "build/interop", metavar="FOLDER")
    args, options = parser.parse_known_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "opensm.log").unlink(missing_ok=True)
    serve = [args.ibforge, "serve", "--json", "--link", "ib", *options]
    try:
        with contextlib.ExitStack() as stack:
            work = stack.enter_context(tempfile.TemporaryDirectory(prefix="ibforge-opensm-"))
            rig = Rig(args.opensm.resolve() / "run", Path(work), args.output.resolve())
            # In turn, so that the Verilog is compiled once.
            files = {"caller": "[port]", "listener": LISTENER}
            engines = [Engine(stack.enter_context(rig.engine(serve, *it))) for it in files.items()]
            start = time.monotonic()
            for step in stack.enter_context(contextlib.closing(run(rig, *engines))):
                print(f"{step:43} {time.monotonic() - start:5.1f} s  ok", flush=True)
                start = time.monotonic()
    except (Failure, OSError, subprocess.SubprocessError) as failure:
        print(f"interop: {failure}; {args.output} has the captures and OpenSM's log", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
