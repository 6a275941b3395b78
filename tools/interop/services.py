"""Stock programs against the engine's services. The guest is told nothing of the engine but its address."""

import contextlib
import hashlib
import random
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import guest
from child import Child, Failure
from engine import Engine

ADDRESS, ADDRESS6 = "192.0.2.9", "2001:db8::9"
APPS = guest.ROOT / "examples/rdma/apps.toml"
PROGRAM_SECONDS = 300
# Those of services.toml.
CALLER, DATAGRAMS, R_KEY = 0x20, 0x21, 0x100


def lost_exit_race(lines: list[str]) -> bool:
    """Whether rping passed, and then closed its event channel under its own thread: rdma-core's pull request 1622."""
    said = [line for line in lines if line and not line.startswith("ping data: ")]
    return said == ["client DISCONNECT EVENT...", "rdma_get_cm_event: Bad file descriptor"]


@dataclass
class Rig:
    vm: Child
    # The start of serve's command line.
    serve: list[str]
    work: Path
    output: Path
    is_short: bool
    seed: int
    # Each command is shown with what it prints.
    is_shown: bool = False

    @contextlib.contextmanager
    def engine(self, name: str, *options: object, port: Path = APPS) -> Iterator[Engine]:
        files = ["--port", str(port), "--capture", f"{self.output}/{name}.pcap", "--seed", str(self.seed)]
        with Child("serve", [*self.serve, *files, *map(str, options)]) as child:
            yield Engine(child)

    def start(self, command: str) -> None:
        if self.is_shown:
            print(f"guest$ {command}", flush=True)
        self.vm.say(f"( {command} ) </dev/null; echo {guest.EXIT}$?")

    def finish(self, succeeds: bool = True) -> str:
        """What the command has printed."""
        lines: list[str] = []
        while guest.EXIT not in (line := self.vm.line(PROGRAM_SECONDS)):
            lines.append(line)
            if self.is_shown and line:
                print(line, flush=True)
        if (line.endswith(f"{guest.EXIT}0") or lost_exit_race(lines)) != succeeds:
            raise Failure("\n".join([f"a program ended with {line.rpartition(' ')[2]}:", *lines]))
        return "\n".join(lines)

    def run(self, command: str, succeeds: bool = True) -> str:
        self.start(command)
        return self.finish(succeeds)


CASES: dict[str, Callable[[Rig], None]] = {}


def case(function: Callable[[Rig], None]) -> Callable[[Rig], None]:
    CASES[function.__name__] = function
    return function


def require(holds: object, what: object) -> None:
    if not holds:
        raise Failure(str(what))


@case
def ping(rig: Rig) -> None:
    with rig.engine("ping", port=guest.HERE / "services.toml") as engine:
        rig.run("/usr/bin/ip neighbour flush all")
        rig.run("/usr/bin/ip link add link eth0 name tagged up type vlan id 7")
        rig.run("/usr/bin/ip address add 198.51.100.1/24 dev tagged")
        for address in (ADDRESS, ADDRESS6, "198.51.100.9"):
            for size in (0, 57, 4100):
                rig.run(f"ping -c 1 -W 20 -s {size} {address}")
        rig.run("/usr/bin/ip link delete tagged")
        counters = engine.close()
        require(counters["pings_answered"] == 9 and counters["frames_dropped"] == 0, counters)


@case
def rping(rig: Rig) -> None:
    rounds = 3 if rig.is_short else 30
    with rig.engine("rping", "--app", "rping") as engine:

        def session(command: str, succeeds: bool = True) -> None:
            rig.run(command, succeeds)
            require(engine.expect("connected")["qp"] == 2, "another QP was used")

        said = rig.run(f"rping -c -C 1 -a {ADDRESS} -p 7175", succeeds=False)
        require("RDMA_CM_EVENT_REJECTED, error 8" in said, said)
        for options in (f"-a {ADDRESS} -S 64", f"-a {ADDRESS} -S 4001", f"-a {ADDRESS6} -S 65535"):
            session(f"rping -c -V -C {rounds} {options}")
            engine.expect("disconnected")
        rig.run(f"rping -c -V -S 4001 -a {ADDRESS} >/dev/null & echo $! >pid")
        engine.expect("connected")
        time.sleep(1)
        rig.run("kill -9 $(cat pid)")
        engine.expect("disconnected")
        engine.tell(loss=1 / 25)
        session(f"rping -c -V -C {3 * rounds} -S 4001 -a {ADDRESS}")
        counters = engine.close()
        require(counters["frames_lost"] > 0 and counters["connections"] == 5, counters)


@case
def caller(rig: Rig) -> None:
    """The engine calls, and is refused until the server listens."""
    with rig.engine("caller", port=guest.HERE / "services.toml") as engine:
        engine.tell(connect="192.0.2.77", port=7471, qp=CALLER)
        require(engine.expect("rejected")["reason"] == 0x100, "a missing neighbour was found")
        engine.tell(post="recv", id=1, qp=CALLER, local_addr=0, length=16)
        engine.tell(connect=guest.ADDRESS, port=7471, qp=CALLER)
        require(engine.expect("rejected")["reason"] == 8, "a closed port gave another reason")
        rig.start("rdma_server")
        for _ in range(100):
            engine.tell(connect=guest.ADDRESS, port=7471, qp=CALLER)
            if engine.hear(PROGRAM_SECONDS)["event"] == "connected":
                break
            time.sleep(0.1)
        engine.tell(post="send", id=2, qp=CALLER, local_addr=64, length=16)
        done = [engine.completion(PROGRAM_SECONDS) for _ in range(2)]
        require(all(it and it.status == "success" for it in done), done)
        engine.tell(disconnect=CALLER)
        engine.expect("disconnected")
        require("rdma_server: end 0" in (said := rig.finish()), said)
        engine.close()


@case
def sidr(rig: Rig) -> None:
    """udaddy finds the engine's UD QP, and has its one datagram sent back."""
    with rig.engine("sidr", port=guest.HERE / "services.toml") as engine:
        engine.tell(post="recv", id=1, qp=DATAGRAMS, local_addr=0, length=1024)
        rig.start(f"udaddy -s {ADDRESS} -C 1")
        done = engine.expect("completion")
        sender = {key: value for key, value in done.items() if key.startswith("peer_")}
        engine.tell(post="send", id=2, qp=DATAGRAMS, local_addr=40, length=done["length"] - 40, **sender)
        require("return status 0" in (said := rig.finish()), said)
        engine.close()


def answer_perftest(engine: Engine) -> None:
    """Each message of the client's gets the server's in kind. Those of 56 bytes describe a buffer."""
    control = engine.expect("connected")["qp"]
    engine.tell(post="recv", id=1, qp=control, local_addr=0, length=256)
    while (event := engine.hear(PROGRAM_SECONDS))["event"] != "disconnected" or event["qp"] != control:
        if event.get("opcode") == "recv" and event["status"] == "success":
            engine.tell(peek=0, length=event["length"])
            message = bytearray.fromhex(engine.expect("peek")["data"])
            if len(message) == 56 and any(message):
                struct.pack_into(">I4xQ", message, 16, R_KEY, 0x10000)
            engine.tell(poke=256, data=message.hex())
            engine.tell(post="recv", id=1, qp=control, local_addr=0, length=256)
            engine.tell(post="send", id=2, qp=control, local_addr=256, length=len(message))


@case
def perftest(rig: Rig) -> None:
    count = 20 if rig.is_short else 500
    for program in ("ib_write_bw", "ib_read_bw")[: 1 if rig.is_short else 2]:
        with rig.engine(program, port=guest.HERE / "services.toml") as engine:
            rig.start(f"{program} -R -F -s 4096 -n {count} -t 8 {ADDRESS}")
            answer_perftest(engine)
            rows = [line.split() for line in rig.finish().splitlines()]
            require(any(row[:2] == ["4096", str(count)] for row in rows), rows)
            require(engine.close()["delivered"] > count, "the traffic did not reach the engine")


def stream_file(rig: Rig, size: int, loss: float, options: str) -> dict[str, int]:
    """Returns the engine's counters."""
    data = random.Random(rig.seed).randbytes(size)
    (rig.work / "data").write_bytes(data)
    with rig.engine("stream", "--app", "stream", "--input", rig.work / "data") as engine:
        # A lost ARP would cost rdma_cm all its patience.
        rig.run(f"ping -c 1 -W 20 {ADDRESS} >/dev/null")
        engine.tell(loss=loss)
        said = rig.run(f"sink {options}-o data {ADDRESS} && sha256sum data")
        require(f"{size} bytes" in said and hashlib.sha256(data).hexdigest() in said, said)
        return engine.close()


@case
def stream(rig: Rig) -> None:
    # Some 300 packets at least: with fewer, too many seeds lose none of them.
    counters = stream_file(rig, 1_200_001 if rig.is_short else 5_000_001, 1 / 30, "-p 500 ")
    require(counters["resends"] > 0, counters)
    with rig.engine("counter", "--app", "stream") as engine:
        for _ in range(2):
            require("all in order" in (said := rig.run(f"sink -c -n 100000 {ADDRESS}")), said)
            engine.expect("disconnected")
        engine.close()


def ping_board(rig: Rig, name: str, most_bytes: int) -> None:
    options = ["--board", name, "--app", "rping", "--capture", f"{rig.output}/{name}.pcap"]
    with Child("serve", [*rig.serve, *options]) as child:
        engine = Engine(child)
        rig.run("/usr/bin/ip neighbour flush all")
        for size in (56, 4100):
            rig.run(f"ping -c 1 -W 20 -s {size} {ADDRESS}")
        for size in (64, 4001, most_bytes):
            rig.run(f"rping -c -V -C {2 if rig.is_short else 10} -S {size} -a {ADDRESS}")
        while (status := engine.expect("status"))["conn"] < 3 or status["state"] != "link":
            pass
        require(not any(status[counter] for counter in ("runt", "fcs", "phy", "drop", "err")), status)
        engine.close()


@case
def board(rig: Rig) -> None:
    """The Verilog of a bitstream, from its pins and at its default address."""
    ping_board(rig, "ecpix5", 65535)
    ping_board(rig, "colorlight-i9", 32768)
