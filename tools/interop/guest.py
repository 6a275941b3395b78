#!/usr/bin/env python3
"""Boots a Linux guest with Soft-RoCE, runs a shell command in it, and exits with its status.

The guest is 192.0.2.1 and 2001:db8::1, and has rping, perftest and `sink`. Its only network is a Unix stream
socket, on which it listens for `ibforge serve --connect`. `make guest` builds it.
"""

import argparse
import contextlib
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from child import Child, Failure

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAMS = [HERE / "verbs.c", ROOT / "examples/rdma/sink.c"]
LIBRARIES = "usr/lib/x86_64-linux-gnu"
ADDRESS, MAC = "192.0.2.1", "02:00:00:00:00:01"
READY, EXIT = "@@guest ready", "@@guest exit "
BOOT_SECONDS = 180
# Each line is a command, and what it reads comes from the lines after it.
SHELL = 'while read -r line; do eval "$line"; done'


def archive(entries: list[tuple[str, int, bytes]]) -> bytes:
    """Names, modes and contents as cpio's "newc". The kernel unpacks archives that follow each other."""
    out = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = [inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0", data):
            out += part
            out += bytes(-len(out) % 4)
    return bytes(out)


def compiled(source: Path, folder: Path, work: Path) -> bytes:
    sdk, program = folder / "sdk", work / source.stem
    paths = ["-isystem", f"{sdk}/usr/include", f"-L{sdk}/{LIBRARIES}", f"-Wl,-rpath-link,{sdk}/{LIBRARIES}"]
    subprocess.run(
        ["cc", "-O2", "-Wall", "-Werror", *paths, "-o", program, source, "-lrdmacm", "-libverbs"], check=True
    )
    return program.read_bytes()


def initramfs(folder: Path, work: Path, command: str) -> Path:
    directory, program = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o755
    job = [
        ("init", program, (HERE / "init.sh").read_bytes()),
        ("job", directory, b""),
        ("job/bin", directory, b""),
        ("job/command", program, command.encode() + b"\n"),
        *((f"job/bin/{source.stem}", program, compiled(source, folder, work)) for source in PROGRAMS),
    ]
    base, whole = (folder / "initramfs").read_bytes(), work / "initramfs"
    whole.write_bytes(base + bytes(-len(base) % 4) + archive(job))
    return whole


def qemu(folder: Path) -> tuple[list[str], dict[str, str]]:
    """The start of QEMU's command line, and what its environment needs."""
    if shutil.which("qemu-system-x86_64"):
        return ["qemu-system-x86_64"], {}
    own = folder / "qemu"
    command = [f"{own}/usr/bin/qemu-system-x86_64", "-L", f"{own}/usr/share/qemu", "-L", f"{own}/usr/share/seabios"]
    return command, {"LD_LIBRARY_PATH": f"{own}/{LIBRARIES}", "QEMU_MODULE_DIR": f"{own}/{LIBRARIES}/qemu"}


@contextlib.contextmanager
def boot(folder: Path, socket: Path, command: str, console: Path) -> Iterator[Child]:
    """A guest that has begun to run `command`, whose input and output are the child's."""
    if not (folder / "initramfs").is_file():
        raise Failure(f"there is no guest in {folder}; `make guest` builds it")
    if socket.exists() and not socket.is_socket():
        raise Failure(f"{socket} exists, and is no socket")
    with tempfile.TemporaryDirectory(prefix="ibforge-guest-") as work:
        line, environment = qemu(folder.resolve())
        line += [
            *("-accel", "tcg", "-cpu", "qemu64", "-m", "512"),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
            *("-kernel", f"{folder}/vmlinuz", "-initrd", str(initramfs(folder, Path(work), command))),
            *("-append", "console=ttyS0 loglevel=5 panic=-1 mitigations=off cryptomgr.notests no_timer_check"),
            *("-serial", f"file:{console}", "-chardev", "stdio,id=job,signal=off", "-serial", "chardev:job"),
            *("-netdev", f"stream,id=wire,server=on,addr.type=unix,addr.path={str(socket).replace(',', ',,')}"),
            # Without `status`, the guest's link stays up while no peer is connected.
            *("-device", f"virtio-net-pci,netdev=wire,romfile=,status=off,mac={MAC}"),
        ]
        with Child("the guest", line, os.environ | environment) as guest:
            said = [guest.line(BOOT_SECONDS)]
            while said[-1] != READY:
                if EXIT in said[-1]:
                    raise Failure("\n".join(["the guest could not set Soft-RoCE up:", *said[:-1]]))
                said.append(guest.line(BOOT_SECONDS))
            try:
                yield guest
            finally:
                guest.process.kill()
                socket.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("socket", type=Path)
    parser.add_argument("command")
    parser.add_argument("--guest", type=Path, default=ROOT / "build/guest", metavar="FOLDER")
    parser.add_argument("--console", type=Path, default=Path(os.devnull), metavar="FILE", help="the kernel's messages")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with boot(args.guest, args.socket, args.command, args.console) as guest:
            while EXIT not in (line := guest.line(None)):
                print(line, flush=True)
            rest, _, status = line.partition(EXIT)
            print(rest, end="")
            return int(status)
    except Failure as failure:
        print(f"guest: {failure}", file=sys.stderr)
        return 125
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
