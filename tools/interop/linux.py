"""Linux as one end: verbs.c in the guest."""

import ipaddress

from child import Child, Failure
from ends import Completion, End, Path, Work

ENGINE = ipaddress.IPv4Address("192.0.2.9")
ANSWER_SECONDS = 60

# The numbers of <infiniband/verbs.h>.
QP_TYPES = {"rc": 2, "uc": 3, "ud": 4}
ACCESS = {"write": 2, "read": 4, "atomic": 8}
WR_OPCODES = {"write": 0, "send": 2, "read": 4, "compare_swap": 5, "fetch_add": 6, "atomic_write": 15}
SEND_WITH_INV = 9
WC_OPCODES = {0: "send", 1: "write", 2: "read", 3: "compare_swap", 4: "fetch_add", 5: "bind", 9: "atomic_write"}
WC_OPCODES |= {128: "recv", 129: "recv_rdma_with_imm"}
STATUSES = {0: "success", 1: "loc_len_err", 2: "loc_qp_op_err", 4: "loc_prot_err", 5: "wr_flush_err"}
STATUSES |= {7: "bad_resp_err", 9: "rem_inv_req_err", 10: "rem_access_err", 11: "rem_op_err"}
STATUSES |= {12: "retry_exc_err", 13: "rnr_retry_exc_err"}
# Soft-RoCE reports an invalidation with the kernel's flag, 4, and not with that of the verbs.
WITH_IMM, WITH_INV = 2, 4 | 8


class Linux(End):
    name = "Linux"

    def __init__(self, guest: Child) -> None:
        self.guest = guest
        self.transports: dict[int, str] = {}
        guest.say("verbs")
        (self.base,) = self.ask("open")

    def close(self) -> None:
        self.guest.say("")

    def ask(self, command: str, *numbers: int) -> list[int]:
        self.guest.say(" ".join([command, *map(str, numbers)]))
        outcome, _, rest = self.guest.line(ANSWER_SECONDS).partition(" ")
        if outcome != "ok":
            raise Failure(f"Linux answered {command} with: {outcome} {rest}")
        return [int(word) for word in rest.split()]

    def create(self, transport: str) -> int:
        (qp,) = self.ask("create", QP_TYPES[transport])
        self.transports[qp] = transport
        return qp

    def join(self, qp: int, path: Path) -> None:
        psns, mtu = (path.send_psn, path.recv_psn), path.mtu.bit_length() - 8
        retries = path.timeout, path.retry_cnt, path.rnr_retry, path.min_rnr_timer
        self.ask("join", qp, int(ENGINE), path.peer_qp, *psns, mtu, *retries)

    def clear(self) -> None:
        for qp in self.transports:
            self.ask("destroy", qp)
        while self.completion(0):
            pass
        self.transports.clear()

    def register(self, address: int, length: int, access: list[str], revocable_by: int | None) -> tuple[int, int]:
        rights = sum(ACCESS[right] for right in access)
        if revocable_by is None:
            return self.base + address, self.ask("region", address, length, rights)[0]
        (r_key,) = self.ask("window", address, length, rights, revocable_by)
        bound = self.completion(ANSWER_SECONDS / 2)
        if not bound or bound.opcode != "bind":
            raise Failure(f"Linux did not bind a window: {bound}")
        return self.base + address, r_key

    def post(self, qp: int, id: int, work: Work) -> None:
        buffer = work.local_addr, work.length
        if work.post == "recv":
            self.ask("receive", qp, id, *buffer)
            return
        opcode = SEND_WITH_INV if work.invalidate else WR_OPCODES[work.post] + (work.imm is not None)
        flags = work.fence | work.signaled << 1 | work.solicited << 2
        operands = work.imm or work.invalidate or work.compare, work.swap_add
        self.ask("post", qp, id, opcode, flags, *buffer, work.remote_addr, work.r_key, *operands)

    def completion(self, seconds: float) -> Completion | None:
        answer = self.ask("completion", int(1000 * seconds))
        if not answer:
            return None
        id, qp, opcode, status, length, flags, value, source = answer
        if status:
            return Completion(id, qp, STATUSES.get(status, f"status {status}"))
        name = WC_OPCODES[opcode]
        is_receive = name.startswith("recv")
        return Completion(
            id,
            qp,
            opcode=name,
            length=length if is_receive or name == "read" else None,
            imm=value if is_receive and flags & WITH_IMM else None,
            invalidated=value if is_receive and flags & WITH_INV else None,
            peer_qp=source if is_receive and self.transports[qp] == "ud" else None,
        )

    def fill(self, address: int, length: int, seed: int) -> None:
        self.ask("fill", address, length, seed)

    def checksum(self, address: int, length: int) -> int:
        return self.ask("sum", address, length)[0]
