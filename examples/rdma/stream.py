#!/usr/bin/env python3
"""Stands in for your logic: prints the commands with which `ibforge serve --json` streams a file to `sink`."""

import argparse
import itertools
import json
from pathlib import Path

# As in engine.toml and sink.c.
QP, BLOCK, SLOTS = 17, 64 << 10, 8
# Blocks in the engine's own memory.
BUFFERS = 4


def tell(**command: object) -> None:
    print(json.dumps(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("address", type=lambda text: int(text, 0), help="as sink prints it")
    parser.add_argument("r_key", type=lambda text: int(text, 0), help="as sink prints it")
    args = parser.parse_args()
    try:
        file = args.file.open("rb")
    except OSError as error:
        parser.error(f"{args.file}: {error.strerror}")
    for number in itertools.count():
        block, buffer = file.read(BLOCK), number % BUFFERS
        local, remote = buffer * BLOCK, args.address + number % SLOTS * BLOCK
        # A resend reads the buffer again, so it is ours only after its completion.
        tell(wait=buffer)
        tell(poke=local, data=block.hex())
        place = {"local_addr": local, "length": len(block), "remote_addr": hex(remote), "r_key": args.r_key}
        tell(post="write", id=buffer, qp=QP, imm=number, **place)
        if not block:
            break
    for buffer in range(BUFFERS):
        tell(wait=buffer)


if __name__ == "__main__":
    main()
