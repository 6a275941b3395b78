#!/usr/bin/env python3
"""Boots Linux, and lets it ping the engine's Verilog, run rping against it, and take a stream from it.

Any other option, such as --width 512, goes to serve.
"""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

import guest
from child import Failure
from services import ADDRESS, ADDRESS6, Rig, stream_file

BYTES, LOSS = 3_000_000, 0.01


def show(rig: Rig) -> None:
    print("host$ ibforge serve --app rping", flush=True)
    with rig.engine("rping", "--app", "rping") as engine:
        for address in (ADDRESS, ADDRESS6):
            rig.run(f"ping -c 1 -W 20 {address} | grep from")
        rig.run(f"rping -c -V -v -C 3 -a {ADDRESS}")
        engine.close()
    print(f"host$ ibforge serve --app stream --input data --loss {LOSS}", flush=True)
    counters = stream_file(rig, BYTES, LOSS, "")
    print(f"The sum is right. The cable lost {counters['frames_lost']} frames.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ibforge", default="ibforge", metavar="PROGRAM")
    parser.add_argument("--guest", type=Path, default=guest.ROOT / "build/guest", metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=Path("build/demo"), metavar="FOLDER")
    args, options = parser.parse_known_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    args.output.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="ibforge-demo-") as folder:
            socket = Path(folder) / "wire"
            serve = [args.ibforge, "serve", "--json", "--connect", str(socket), *options]
            with guest.boot(args.guest, socket, guest.SHELL, args.output / "console.log") as vm:
                show(Rig(vm, serve, Path(folder), args.output, is_short=False, seed=1, is_shown=True))
    except Failure as failure:
        print(f"demo: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"For Wireshark: {args.output}/rping.pcap and {args.output}/stream.pcap")
    return 0


if __name__ == "__main__":
    sys.exit(main())
