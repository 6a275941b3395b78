#!/usr/bin/env python3
"""Runs the engine's Verilog, in `ibforge serve`, against Linux Soft-RoCE in QEMU.

Any other option, such as --width 64, goes to serve. Captures and the kernel's messages are kept in --output.
"""

import argparse
import hashlib
import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import guest
from cases import CASES
from child import Child, Failure
from ends import End
from engine import Engine
from linux import Linux
from trial import Side, Trial

EXAMPLE = guest.ROOT / "examples/rdma"
CABLES = {"clean": 0.0, "lossy": 1 / 30}
# Each line is a command, and what it reads comes from the lines after it.
SHELL = 'while read -r line; do eval "$line"; done'
COUNTERS = ["frames_in", "frames_out", "frames_lost", "resends", "timeouts", "duplicates", "naks_sent"]


def run_case(name: str, requester: End, responder: End, cable: str, args: argparse.Namespace) -> None:
    chance = random.Random(f"{args.seed} {name} {requester.name} {cable}")
    sides = Side(requester, 0), Side(responder, 1 << 30)
    trial = Trial(*sides, is_lossy=CABLES[cable] > 0, rounds=1 if args.short else 6, random=chance)
    try:
        CASES[name](trial)
        trial.check()
    finally:
        requester.clear()
        responder.clear()


def run_cable(cable: str, vm: Child, serve: list[str], names: list[str], args: argparse.Namespace) -> int:
    """Returns the number of failures."""
    options = ["--port", str(guest.HERE / "port.toml"), "--loss", str(CABLES[cable]), "--seed", str(args.seed)]
    failures = 0
    with Child("serve", [*serve, *options, "--capture", f"{args.output}/{cable}.pcap"]) as child:
        engine, linux = Engine(child), Linux(vm)
        for name in names:
            for requester, responder in ((linux, engine), (engine, linux)):
                start, outcome = time.monotonic(), "ok"
                try:
                    run_case(name, requester, responder, cable, args)
                except Failure as failure:
                    outcome, failures = f"FAILED: {failure}", failures + 1
                direction, seconds = f"{requester.name} to {responder.name}", time.monotonic() - start
                print(f"{cable:6} {name:19} {direction:16} {seconds:5.1f} s  {outcome}", flush=True)
        linux.close()
        counters = engine.close()
    print(f"{cable:6}", ", ".join(f"{counters[name]} {name}" for name in COUNTERS), flush=True)
    return failures


def run_example(vm: Child, serve: list[str], work: Path, args: argparse.Namespace) -> None:
    """Does what docs/streaming.md says."""
    data = random.Random(args.seed).randbytes(700_001 if args.short else 5_000_001)
    (work / "data").write_bytes(data)
    vm.say("sink 192.0.2.9 data && sha256sum data")
    if not (told := re.fullmatch(r"peer_qp (\d+), address (\w+), r_key (\w+)", line := vm.line(60))):
        raise Failure(f"sink said: {line}")
    port = re.sub(r"(?m)^peer_qp = \d+", f"peer_qp = {told[1]}", (EXAMPLE / "engine.toml").read_text())
    (work / "engine.toml").write_text(port)
    commands = subprocess.check_output([sys.executable, EXAMPLE / "stream.py", work / "data", told[2], told[3]])
    options = ["--port", f"{work}/engine.toml", "--capture", f"{args.output}/example.pcap"]
    events = subprocess.check_output([*serve, *options], input=commands, timeout=900)
    for event in map(json.loads, events.splitlines()):
        if event["event"] == "error" or event.get("status", "success") != "success":
            raise Failure(f"serve said: {event}")
    for expected in (f"{len(data)} bytes", f"{hashlib.sha256(data).hexdigest()}  data"):
        if (line := vm.line(60)) != expected:
            raise Failure(f"the guest said {line!r}, and not {expected!r}")
    print(f"example: {len(data)} bytes streamed into the host's buffer", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ibforge", default="ibforge", metavar="PROGRAM")
    parser.add_argument("--guest", type=Path, default=guest.ROOT / "build/guest", metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=guest.ROOT / "build/interop", metavar="FOLDER")
    parser.add_argument("--short", action="store_true", help="every case, with fewer messages")
    parser.add_argument("--case", action="append", choices=[*CASES, "example"], help="only this one")
    parser.add_argument("--cable", action="append", choices=CABLES, help="only on this one")
    parser.add_argument("--seed", type=int, default=1)
    args, options = parser.parse_known_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    chosen = args.case or [*CASES, "example"]
    names = [name for name in CASES if name in chosen]
    args.output.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="ibforge-interop-") as folder:
            socket = Path(folder) / "wire"
            serve = [args.ibforge, "serve", "--json", "--connect", str(socket), *options]
            with guest.boot(args.guest, socket, SHELL, args.output / "console.log") as vm:
                vm.say("uname -r")
                print(f"Linux {vm.line(60)}", flush=True)
                failures = sum(run_cable(cable, vm, serve, names, args) for cable in args.cable or CABLES if names)
                if "example" in chosen:
                    run_example(vm, serve, Path(folder), args)
        if failures:
            raise Failure(f"{failures} cases failed")
    except (Failure, subprocess.SubprocessError) as failure:
        print(f"interop: {failure}; {args.output} has the captures and the kernel's messages", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
