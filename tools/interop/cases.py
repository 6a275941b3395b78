"""What one end asks of the other. Each case runs in both directions, and then all memory is compared."""

import itertools
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from child import Failure
from ends import Completion, Work
from trial import HEADER_ROOM, Connection, Region, Trial

CASES: dict[str, Callable[[Trial], None]] = {}


def case(run: Callable[[Trial], None]) -> Callable[[Trial], None]:
    CASES[run.__name__] = run
    return run


def lengths(t: Trial, mtu: int) -> list[int]:
    """Those at which the packets change, and others."""
    edges = [0, 1, 2, 3, 64, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 5]
    return edges + [t.random.randrange(1, 8 * mtu) for _ in range(2 * t.rounds)]


def read_behind_write(t: Trial, on: Connection, length: int) -> int:
    """As much of `length` as a Read may have behind an open Send or Write.

    If the ACK for a duplicate of those comes amid the responses, Soft-RoCE may report success with bytes missing.
    """
    return min(length, on.mtu) if t.linux_resends else length


def send(t: Trial, on: Connection, length: int, **more: Any) -> None:
    work = Work("send", t.buffer(t.requester, length), length, **more)
    room = length + t.random.choice([0, 1, 300])
    target = t.buffer(t.responder, room)
    t.expect_arrival(on, t.receive(on, target, room), work)
    t.post(on, work)
    t.carry(work, target)


def access(t: Trial, on: Connection, post: str, region: Region, offset: int, length: int, **more: Any) -> Work:
    local = t.buffer(t.requester, length, 1 if post in ("read", "write") else 8)
    work = Work(post, local, length, region.va + offset, region.r_key, **more)
    if work.imm is not None:
        t.expect_arrival(on, t.receive(on, 0, 0), work)
    t.post(on, work)
    t.carry(work, region.address + offset)
    return work


def spread(t: Trial, post: str, mtu: int = 1024, has_imm: bool = False) -> None:
    """Messages of many lengths, end to end from the first byte of a region to its last."""
    on, sizes = t.connect(mtu=mtu), lengths(t, mtu)
    if post == "read" and t.linux_answers_losses:
        # Soft-RoCE answers a Read of no bytes only once.
        sizes.remove(0)
    region, offset = t.region(sum(sizes)), 0
    for length in sizes:
        access(t, on, post, region, offset, length, imm=t.random.getrandbits(32) if has_imm else None)
        offset += length


@case
def write(t: Trial) -> None:
    spread(t, "write")


@case
def write_imm(t: Trial) -> None:
    spread(t, "write", has_imm=True)


@case
def read(t: Trial) -> None:
    spread(t, "read")


@case
def sends(t: Trial) -> None:
    on = t.connect()
    for length in lengths(t, on.mtu):
        send(t, on, length, solicited=length % 2 == 0)


@case
def send_imm(t: Trial) -> None:
    on = t.connect()
    for length in lengths(t, on.mtu):
        send(t, on, length, imm=t.random.getrandbits(32))


@case
def other_mtus(t: Trial) -> None:
    for mtu in (256, 4096):
        spread(replace(t, rounds=1), "write", mtu)
        spread(replace(t, rounds=1), "read", mtu)


@case
def long_messages(t: Trial) -> None:
    on, length = t.connect(), min(75_001 * t.rounds, 300_001)
    access(t, on, "write", t.region(length), 0, length)
    if t.linux_resends:
        # See `read_behind_write`.
        t.collect()
    access(t, on, "read", t.region(length), 0, length)
    send(t, on, length)


@case
def atomics(t: Trial) -> None:
    """Each result depends on all before it, so one that was repeated would show."""
    on, region = t.connect(), t.region(16)
    for _ in range(24 * t.rounds):
        offset, operand = t.random.choice([0, 8]), t.random.getrandbits(64)
        compare = t.responder.word(region.address + offset) ^ t.random.choice([0, 0, 1, 1 << 63])
        if t.random.random() < 0.5:
            access(t, on, "fetch_add", region, offset, 8, swap_add=operand)
        else:
            access(t, on, "compare_swap", region, offset, 8, compare=compare, swap_add=operand)
        if len(t.requester.due[on.requester, False]) > 100:
            t.collect()


@case
def atomic_write(t: Trial) -> None:
    count, failures = 8 * t.rounds, 0
    # Each try has a word of its own, which a refused one must leave as it was.
    on, region = t.connect(may_fail=True), t.region(16 * count)
    for index in itertools.count():
        if index - failures == count:
            return
        if not t.linux_resends:
            access(t, on, "atomic_write", region, 8 * index, 8)
            continue
        # Soft-RoCE sends an Atomic Write again with the address 0, which must be refused unless it is a duplicate.
        work = Work("atomic_write", t.buffer(t.requester, 8, 8), 8, region.va + 8 * index, region.r_key)
        id, found = t.post(on, work, None), t.requester.next_completion()
        if found == Completion(id, on.requester, opcode=work.post):
            t.carry(work, region.address + 8 * index)
        elif found.status in ("rem_access_err", "retry_exc_err") and (failures := failures + 1) <= count:
            on = t.connect(may_fail=True)
        else:
            raise Failure(f"Linux gave {found}")


@case
def mixed(t: Trial) -> None:
    """Several QPs at once, with fences and requests that are not signaled."""
    connections = [t.connect() for _ in range(4)]
    count, most = 24 * t.rounds, 3000
    region = t.region(count * most)
    for index in range(count):
        on, length = t.random.choice(connections), t.random.randrange(1, most)
        flags = {"signaled": t.random.random() < 0.7, "fence": t.random.random() < 0.2}
        # Soft-RoCE never sends a fenced request again if that, or a later one, is an open Read or atomic.
        flags["fence"] &= not t.linux_resends
        match t.random.choice(["send", "write", "read", "fetch_add"]):
            case "send":
                send(t, on, length, **flags)
            case "fetch_add":
                access(t, on, "fetch_add", region, index * most, 8, swap_add=index, **flags)
            case "read":
                access(t, on, "read", region, index * most, read_behind_write(t, on, length), **flags)
            case "write":
                access(t, on, "write", region, index * most, length, **flags)
    # Not a Write: after one of no bytes, Soft-RoCE refuses a duplicate Read.
    for on in connections:
        send(t, on, 0)


@case
def ordering(t: Trial) -> None:
    """A Read sees the Write before it, and a fenced Write sends what that Read brought."""
    on = t.connect()
    length = read_behind_write(t, on, 5000)
    for _ in range(t.rounds):
        region = t.region(2 * length)
        access(t, on, "write", region, 0, length)
        fetched = access(t, on, "read", region, 0, length)
        back = replace(fetched, post="write", remote_addr=region.va + length, fence=True)
        t.post(on, back)
        t.carry(back, region.address + length)
        if t.linux_resends:
            # As in `mixed`.
            t.collect()


def refused(t: Trial, on: Connection, work: Work, status: str) -> None:
    """`work` fails, and what comes after it is flushed."""
    id = t.post(on, work, None)
    found = t.requester.next_completion()
    # A responder in error is silent, so its NAK is the only one.
    statuses = [status, "retry_exc_err"] if t.is_lossy else [status]
    if found not in [Completion(id, on.requester, status) for status in statuses]:
        raise Failure(f"{t.requester.end.name} gave {found} for {work},\n  and not {status}")
    t.post(on, Work("send", 0, 1), "wr_flush_err")
    t.collect()


@case
def invalidation(t: Trial) -> None:
    on = t.connect(may_fail=True)
    region = t.region(100, revocable_by=on.responder)
    work = access(t, on, "write", region, 0, 100)
    send(t, on, 1500, invalidate=region.r_key)
    t.collect()
    refused(t, on, replace(work, local_addr=0), "rem_access_err")


@case
def access_errors(t: Trial) -> None:
    whole, readable, writable = t.region(2048), t.region(64, ["read"]), t.region(64, ["write"])
    for work, status in [
        (Work("write", 0, 64, whole.va, whole.r_key ^ 0x10), "rem_access_err"),
        (Work("write", 0, 64, whole.va + 1985, whole.r_key), "rem_access_err"),
        (Work("read", 0, 2048, whole.va - 1, whole.r_key), "rem_access_err"),
        (Work("write", 0, 64, readable.va, readable.r_key), "rem_access_err"),
        (Work("read", 0, 64, writable.va, writable.r_key), "rem_access_err"),
        (Work("fetch_add", 0, 8, writable.va, writable.r_key, swap_add=1), "rem_access_err"),
        (Work("fetch_add", 0, 8, whole.va + 4, whole.r_key, swap_add=1), "rem_inv_req_err"),
    ]:
        refused(t, t.connect(may_fail=True), work, status)


@case
def receive_too_short(t: Trial) -> None:
    on = t.connect(may_fail=True)
    id = t.receive(on, t.buffer(t.responder, 0), 0)
    # For a Send that does not fit, Soft-RoCE's NAK is 0x63 where the specification has 0x61.
    is_linux = t.responder.end.name == "Linux"
    refused(t, on, Work("send", 0, 100), "rem_op_err" if is_linux else "rem_inv_req_err")
    found = t.responder.next_completion()
    if (found.id, found.status) != (id, "loc_qp_op_err" if is_linux else "rem_inv_req_err"):
        raise Failure(f"{t.responder.end.name} gave {found}")


@case
def receiver_not_ready(t: Trial) -> None:
    on, region = t.connect(), t.region(2500)
    target = t.buffer(t.responder, 2500)
    for work, address in [
        (Work("send", t.buffer(t.requester, 2500), 2500), target),
        (Work("write", t.buffer(t.requester, 2500), 2500, region.va, region.r_key, imm=7), region.address),
    ]:
        t.post(on, work)
        time.sleep(0.2)
        if early := t.requester.end.completion(0):
            raise Failure(f"{t.requester.end.name} gave {early} before there was a receive")
        t.expect_arrival(on, t.receive(on, target, 2500), work)
        t.carry(work, address)
        t.collect()
    refused(t, t.connect(rnr_retry=2), Work("send", 0, 1), "rnr_retry_exc_err")


def unreliable(t: Trial, on: Connection, post: str, sizes: list[int]) -> None:
    """Messages that are numbered in their immediate data. Those that arrive are whole and in order."""
    near, far, skip = t.requester, t.responder, HEADER_ROOM * (on.transport == "ud")
    room = skip + max(sizes)
    region = t.region(len(sizes) * room)
    slots = [region.address + index * room for index in range(len(sizes))]
    receives = [t.receive(on, slot, room) for slot in slots]
    works = []
    for index, length in enumerate(sizes):
        works.append(Work(post, t.buffer(near, length), length, region.va + index * room, region.r_key, imm=index))
        t.post(on, works[-1])
    near.collect()
    arrived: list[int] = []
    while len(arrived) < len(works) and (found := far.end.completion(1 if t.is_lossy and arrived else 20)):
        number = found.imm if found.imm is not None else -1
        is_later = max(arrived, default=-1) < number < len(works)
        if not is_later or found != t.arrival(on, receives[len(arrived)], works[number]):
            raise Failure(f"{far.end.name} gave {found} after the messages {arrived}")
        work, slot = works[number], slots[number if post == "write" else len(arrived)]
        sent = near.memory[work.local_addr : work.local_addr + work.length]
        if far.end.checksum(slot + skip, work.length) != zlib.crc32(sent):
            raise Failure(f"{far.end.name} has wrong bytes for message {number}")
        arrived.append(number)
    if len(arrived) < (len(works) / 2 if t.is_lossy else len(works)):
        raise Failure(f"only the messages {arrived} of {len(works)} reached {far.end.name}")
    # Lost messages and network headers leave bytes behind, but only in these buffers.
    far.end.fill(region.address, len(slots) * room, far.seed + region.address)


@case
def uc(t: Trial) -> None:
    for post in ("send", "write"):
        on = t.connect("uc")
        # Once Soft-RoCE has lost the end of a UC Write, it takes no later message.
        bound = on.mtu + 1 if post == "write" and t.linux_answers_losses else 3500
        unreliable(t, on, post, [length % bound for length in lengths(t, on.mtu)])


@case
def ud(t: Trial) -> None:
    on = t.connect("ud")
    unreliable(t, on, "send", [length % 4097 for length in lengths(t, 4096)])
