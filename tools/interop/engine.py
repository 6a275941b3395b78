"""The engine as one end: `ibforge serve --json`."""

import dataclasses
import itertools
import json
import time
import zlib
from collections import deque
from typing import Any

import guest
from child import Child, Failure, Silence
from ends import Q_KEY, Completion, End, Path, Work, pattern

# It may have to compile first.
START_SECONDS = 900
ANSWER_SECONDS = 60
# Far from any local address, so that a missed translation shows.
VA = 0x7F12_3400_0000
# Each case uses these again, whatever state the one before left them in.
FIRST_QP = 0x120

Event = dict[str, Any]


class Engine(End):
    name = "engine"

    def __init__(self, serve: Child) -> None:
        self.serve = serve
        self.completions: deque[Event] = deque()
        self.transports: dict[int, str] = {}
        self.peers: dict[int, dict[str, object]] = {}
        self.keys = itertools.count(0x5A00_0001, 0x101)
        self.regions: list[int] = []
        self.expect("ready", START_SECONDS)

    def close(self) -> Event:
        """Its counters."""
        self.serve.end_input()
        counters = self.expect("counters")
        if status := self.serve.process.wait(ANSWER_SECONDS):
            raise Failure(f"serve ended with status {status}")
        return counters

    def tell(self, **command: object) -> None:
        self.serve.say(json.dumps(command))

    def hear(self, seconds: float) -> Event:
        event: Event = json.loads(self.serve.line(seconds))
        if event["event"] == "error":
            raise Failure(f"serve refused a command: {event}")
        if event["event"] == "completion":
            self.completions.append(event)
        return event

    def expect(self, kind: str, seconds: float = ANSWER_SECONDS) -> Event:
        while (event := self.hear(seconds))["event"] != kind:
            pass
        return event

    def create(self, transport: str) -> int:
        qp = FIRST_QP + len(self.transports)
        self.transports[qp] = transport
        return qp

    def join(self, qp: int, path: Path) -> None:
        transport, peer = self.transports[qp], {"peer_gid": guest.ADDRESS}
        if transport == "ud":
            self.peers[qp] = {**peer, "peer_mac": guest.MAC, "peer_qp": path.peer_qp}
            self.tell(set_qp=qp, transport=transport, q_key=Q_KEY, send_psn=path.send_psn)
        else:
            self.tell(set_qp=qp, transport=transport, **peer, **dataclasses.asdict(path))
        self.expect("qp_set")

    def clear(self) -> None:
        for qp in self.transports:
            self.tell(halt_qp=qp)
            # It is flushed after all the receives before it.
            self.post(qp, 0, Work("recv", 0, 0))
            self.tell(wait=0)
        for r_key in self.regions:
            self.tell(drop_region=r_key)
        self.tell(counters=True)
        self.expect("counters")
        for things in (self.transports, self.peers, self.regions, self.completions):
            things.clear()

    def register(self, address: int, length: int, access: list[str], revocable_by: int | None) -> tuple[int, int]:
        r_key, is_pinned = next(self.keys), revocable_by is None
        self.tell(set_region=r_key, va=VA + address, length=length, address=address, access=access, pinned=is_pinned)
        self.expect("region_set")
        self.regions.append(r_key)
        return VA + address, r_key

    def post(self, qp: int, id: int, work: Work) -> None:
        if work.post == "recv":
            self.tell(post="recv", id=id, qp=qp, local_addr=work.local_addr, length=work.length)
            # The peer must not send before the engine has it.
            self.checksum(0, 0)
        else:
            self.tell(id=id, qp=qp, **dataclasses.asdict(work), **self.peers.get(qp, {}))

    def completion(self, seconds: float) -> Completion | None:
        deadline = time.monotonic() + seconds
        try:
            while not self.completions:
                self.hear(max(deadline - time.monotonic(), 0))
        except Silence:
            return None
        event = self.completions.popleft()
        if event["status"] != "success":
            return Completion(event["id"], event["qp"], event["status"])
        if not event["opcode"].startswith(("recv", "read")):
            del event["length"]
        return Completion(**{key: event[key] for key in Completion.__annotations__ if key in event})

    def fill(self, address: int, length: int, seed: int) -> None:
        self.tell(poke=address, data=pattern(length, seed).hex())

    def checksum(self, address: int, length: int) -> int:
        self.tell(peek=address, length=length)
        return zlib.crc32(bytes.fromhex(self.expect("peek")["data"]))
