"""One case's view of the two ends, with what their memories and completions ought to be."""

import itertools
import random
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass, field

from child import Failure
from ends import Completion, End, Path, Work, pattern

ARENA = 1 << 20
# A datagram lands behind this much room for its network header.
HEADER_ROOM = 40
COMPLETION_SECONDS = 40
ALL_RIGHTS = ["read", "write", "atomic"]


class Side:
    """An end, and what is expected of it."""

    def __init__(self, end: End, seed: int) -> None:
        self.end, self.seed = end, seed
        self.memory = bytearray(pattern(ARENA, seed))
        self.used = 0
        # By QP, and by whether they are receives.
        self.due: dict[tuple[int, bool], deque[Completion]] = defaultdict(deque)
        self.receives: set[int] = set()
        end.fill(0, ARENA, seed)

    def allocate(self, length: int, alignment: int, gap: int) -> int:
        address = -(-(self.used + gap) // alignment) * alignment
        self.used = address + length
        assert self.used <= ARENA, "the case needs more memory"
        return address

    def word(self, address: int) -> int:
        return int.from_bytes(self.memory[address : address + 8], "little")

    def store(self, address: int, data: bytes | bytearray) -> None:
        self.memory[address : address + len(data)] = data

    def next_completion(self) -> Completion:
        completion = self.end.completion(COMPLETION_SECONDS)
        if not completion:
            owed = [due[0] for due in self.due.values() if due]
            raise Failure(f"{self.end.name} gave no completion in {COMPLETION_SECONDS} s; it owes {owed}")
        return completion

    def collect(self) -> None:
        while any(self.due.values()):
            found = self.next_completion()
            due = self.due[found.qp, found.id in self.receives]
            if found != (expected := due.popleft() if due else None):
                raise Failure(f"{self.end.name} gave {found},\n  and not {expected}")

    def holds(self, start: int, end: int) -> bool:
        return self.end.checksum(start, end - start) == zlib.crc32(self.memory[start:end])

    def check_memory(self) -> None:
        """All of it, so also that nothing beside a buffer has changed."""
        start, end = 0, ARENA
        if self.holds(start, end):
            return
        while end - start > 1:
            middle = (start + end) // 2
            start, end = (middle, end) if self.holds(start, middle) else (start, middle)
        raise Failure(f"{self.end.name} has a wrong byte at {start:#x}")


@dataclass
class Connection:
    transport: str
    requester: int
    responder: int
    mtu: int


@dataclass
class Region:
    """Of the responder."""

    address: int
    va: int
    r_key: int


@dataclass
class Trial:
    requester: Side
    responder: Side
    is_lossy: bool
    # How many times over a case does its work.
    rounds: int
    random: random.Random
    ids: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    @property
    def linux_resends(self) -> bool:
        return self.is_lossy and self.requester.end.name == "Linux"

    @property
    def linux_answers_losses(self) -> bool:
        return self.is_lossy and self.responder.end.name == "Linux"

    def connect(self, transport: str = "rc", mtu: int = 1024, rnr_retry: int = 7, may_fail: bool = False) -> Connection:
        """Its PSNs soon wrap."""
        ends = self.requester.end, self.responder.end
        qps = [end.create(transport) for end in ends]
        psns = [(1 << 24) - self.random.randrange(1, 20) for _ in ends]
        # 268 ms, or 2 s where nothing is lost: a busy host can hold either end up for long.
        timeout = 16 if self.is_lossy else 19
        # Soft-RoCE takes 7 as "for ever". A long message needs that, since progress by NAKs reloads no retry there.
        retry_cnt = 6 if may_fail else 7
        for own, other in ((0, 1), (1, 0)):
            # An RNR NAK asks for 20 ms.
            ends[own].join(qps[own], Path(qps[other], psns[own], psns[other], mtu, timeout, retry_cnt, rnr_retry, 22))
        return Connection(transport, qps[0], qps[1], mtu)

    def buffer(self, side: Side, length: int, alignment: int = 1) -> int:
        return side.allocate(length, alignment, gap=self.random.randrange(1, 130))

    def region(self, length: int, access: list[str] = ALL_RIGHTS, revocable_by: int | None = None) -> Region:
        address = self.buffer(self.responder, length, 8)
        return Region(address, *self.responder.end.register(address, length, access, revocable_by))

    def post(self, on: Connection, work: Work, status: str | None = "success") -> int:
        """With no status, its completion is the caller's to check."""
        id = next(self.ids)
        self.requester.end.post(on.requester, id, work)
        due = self.requester.due[on.requester, False]
        if status == "success" and work.signaled:
            length = work.length if work.post == "read" else None
            due.append(Completion(id, on.requester, opcode=work.post, length=length))
        elif status and status != "success":
            due.append(Completion(id, on.requester, status))
        return id

    def receive(self, on: Connection, address: int, length: int) -> int:
        id = next(self.ids)
        self.responder.receives.add(id)
        self.responder.end.post(on.responder, id, Work("recv", address, length))
        return id

    def arrival(self, on: Connection, id: int, work: Work) -> Completion:
        """The completion that `work` gives the receive `id`."""
        is_datagram = on.transport == "ud"
        return Completion(
            id,
            on.responder,
            opcode="recv" if work.post == "send" else "recv_rdma_with_imm",
            length=work.length + HEADER_ROOM * is_datagram,
            imm=work.imm,
            invalidated=work.invalidate,
            peer_qp=on.requester if is_datagram else None,
        )

    def expect_arrival(self, on: Connection, id: int, work: Work) -> None:
        self.responder.due[on.responder, True].append(self.arrival(on, id, work))

    def carry(self, work: Work, target: int) -> None:
        """Notes what `work` does to memory, where `target` is the responder's own address."""
        near, far, local = self.requester, self.responder, work.local_addr
        if work.post in ("send", "write", "atomic_write"):
            far.store(target, near.memory[local : local + work.length])
            return
        near.store(local, far.memory[target : target + work.length])
        if work.post == "fetch_add":
            far.store(target, ((far.word(target) + work.swap_add) % (1 << 64)).to_bytes(8, "little"))
        elif work.post == "compare_swap" and far.word(target) == work.compare:
            far.store(target, work.swap_add.to_bytes(8, "little"))

    def collect(self) -> None:
        self.requester.collect()
        self.responder.collect()

    def check(self) -> None:
        self.collect()
        for side in (self.requester, self.responder):
            side.check_memory()
            if extra := side.end.completion(0):
                raise Failure(f"{side.end.name} gave a completion too many: {extra}")
