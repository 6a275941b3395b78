"""What the two ends of the cable have in common, so that each case runs in both directions."""

import abc
import functools
from dataclasses import dataclass

Q_KEY = 0x11111111


@dataclass(frozen=True)
class Work:
    """A request, with the names of `ibforge serve`."""

    post: str
    local_addr: int
    length: int
    remote_addr: int = 0
    r_key: int = 0
    imm: int | None = None
    invalidate: int | None = None
    compare: int = 0
    swap_add: int = 0
    signaled: bool = True
    fence: bool = False
    solicited: bool = False


@dataclass(frozen=True)
class Completion:
    """The verbs define only `id`, `qp` and `status` after an error, and `length` only where data came in."""

    id: int
    qp: int
    status: str = "success"
    opcode: str | None = None
    length: int | None = None
    imm: int | None = None
    invalidated: int | None = None
    peer_qp: int | None = None


@dataclass(frozen=True)
class Path:
    """What one end of a connection is told."""

    peer_qp: int
    send_psn: int
    recv_psn: int
    mtu: int
    timeout: int
    retry_cnt: int
    rnr_retry: int
    min_rnr_timer: int


@functools.lru_cache(maxsize=4)
def pattern(length: int, seed: int) -> bytes:
    """The bytes that `fill` of verbs.c makes."""
    words = ((seed + at) * 2654435761 & 0xFFFFFFFF for at in range(length))
    return bytes((x ^ x >> 15) * 2246822519 >> 24 & 0xFF for x in words)


class End(abc.ABC):
    name: str

    @abc.abstractmethod
    def create(self, transport: str) -> int:
        """The number of a new QP."""

    @abc.abstractmethod
    def join(self, qp: int, path: Path) -> None: ...

    @abc.abstractmethod
    def clear(self) -> None:
        """Ends every QP, and forgets their completions."""

    @abc.abstractmethod
    def register(self, address: int, length: int, access: list[str], revocable_by: int | None) -> tuple[int, int]:
        """The peer's address of the first byte, and the key, which may be invalidated through that QP."""

    @abc.abstractmethod
    def post(self, qp: int, id: int, work: Work) -> None: ...

    @abc.abstractmethod
    def completion(self, seconds: float) -> Completion | None: ...

    @abc.abstractmethod
    def fill(self, address: int, length: int, seed: int) -> None:
        """Stores a `pattern`."""

    @abc.abstractmethod
    def checksum(self, address: int, length: int) -> int:
        """Their CRC-32."""
