#!/usr/bin/env python3
"""Runs the engine's Verilog, in `ibforge serve`, against Linux Soft-RoCE in QEMU.

Any other option, such as --width 64, goes to serve. Captures and the kernel's messages are kept in --output.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import guest
import services
from cases import CASES
from child import Child, Failure
from ends import End
from engine import Engine
from linux import Linux
from trial import Side, Trial

CABLES = {"clean": 0.0, "lossy": 1 / 30}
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


def run_cable(cable: str, rig: services.Rig, names: list[str], args: argparse.Namespace) -> list[str]:
    """Returns the failures."""
    options = ["--port", str(guest.HERE / "port.toml"), "--loss", str(CABLES[cable]), "--seed", str(args.seed)]
    failures = []
    with Child("serve", [*rig.serve, *options, "--capture", f"{args.output}/{cable}.pcap"]) as child:
        engine = Engine(child)
        # Linux gives a QP too little time to find its neighbour on a lossy cable.
        rig.run(f"until ping -c 1 -W 2 {services.ADDRESS}; do :; done")
        linux = Linux(rig.vm)
        for name in names:
            for requester, responder in ((linux, engine), (engine, linux)):
                start, outcome, direction = time.monotonic(), "ok", f"{requester.name} to {responder.name}"
                try:
                    run_case(name, requester, responder, cable, args)
                except Failure as failure:
                    outcome = f"FAILED: {failure}"
                    failures.append(f"{name}, {direction}, on the {cable} cable: {failure}")
                print(f"{cable:6} {name:19} {direction:16} {time.monotonic() - start:5.1f} s  {outcome}", flush=True)
        linux.close()
        counters = engine.close()
    print(f"{cable:6}", ", ".join(f"{counters[name]} {name}" for name in COUNTERS), flush=True)
    return failures


def run_services(rig: services.Rig, names: list[str]) -> None:
    """A failure may leave a program running, so it ends the run."""
    for name in names:
        start = time.monotonic()
        services.CASES[name](rig)
        print(f"{name:43} {time.monotonic() - start:5.1f} s  ok", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ibforge", default="ibforge", metavar="PROGRAM")
    parser.add_argument("--guest", type=Path, default=guest.ROOT / "build/guest", metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=guest.ROOT / "build/interop", metavar="FOLDER")
    parser.add_argument("--short", action="store_true", help="fewer messages, and every case but board")
    parser.add_argument("--case", action="append", choices=[*CASES, *services.CASES], help="only this one")
    parser.add_argument("--cable", action="append", choices=CABLES, help="only on this one")
    parser.add_argument("--seed", type=int, default=1)
    args, options = parser.parse_known_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # A whole board is slow to simulate.
    chosen = args.case or [name for name in [*CASES, *services.CASES] if name != "board" or not args.short]
    names = [name for name in CASES if name in chosen]
    args.output.mkdir(parents=True, exist_ok=True)
    failures: list[str] = []
    try:
        with tempfile.TemporaryDirectory(prefix="ibforge-interop-") as folder:
            socket = Path(folder) / "wire"
            serve = [args.ibforge, "serve", "--json", "--connect", str(socket), *options]
            with guest.boot(args.guest, socket, guest.SHELL, args.output / "console.log") as vm:
                vm.say("uname -r")
                print(f"Linux {vm.line(60)}", flush=True)
                rig = services.Rig(vm, serve, Path(folder), args.output, args.short, args.seed)
                for cable in (args.cable or CABLES) if names else []:
                    failures += run_cable(cable, rig, names, args)
                run_services(rig, [name for name in services.CASES if name in chosen])
    except (Failure, subprocess.SubprocessError) as failure:
        failures.append(str(failure))
    except KeyboardInterrupt:
        return 130
    if not failures:
        return 0
    # The end of a long log may be all that is kept.
    for line in [*failures, f"{args.output} has the captures and the kernel's messages"]:
        print(f"interop: {line}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
