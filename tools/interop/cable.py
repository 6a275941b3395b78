"""An InfiniBand cable to `ibforge serve`: its framing, its CRCs and its credits."""

import socket
import struct
import zlib
from collections import Counter, defaultdict, deque
from pathlib import Path

PERMISSIVE = 0xFFFF
MANAGEMENT_VL = 15
# Credits are in blocks of 64 bytes, and wrap.
WRAP, WINDOW = 4096, 512
# The headers of a management packet with no GRH.
HEADERS = struct.Struct("!BBHHHBBHIIII")


def vcrc(data: bytes) -> bytes:
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xD008 * (crc & 1)
    return struct.pack("<H", crc ^ 0xFFFF)


def management_packet(dlid: int, slid: int, qp: int, mad: bytes) -> bytes:
    words = (HEADERS.size + len(mad) + 4) // 4
    lane, q_key = (MANAGEMENT_VL, 0) if qp == 0 else (0, 0x8001_0000)
    packet = HEADERS.pack(lane << 4, 2, dlid, words, slid, 0x64, 0, 0xFFFF, qp, 0, q_key, qp) + mad
    masked = bytes([packet[0] | 0xF0]) + packet[1:12] + b"\xff" + packet[13:]
    packet += struct.pack("<I", zlib.crc32(masked))
    return packet + vcrc(packet)


def blocks(packet: bytes) -> int:
    return -(-len(packet) // 64)


class Cable:
    """It listens for one engine at a time. It always has room, and notes whoever sends more than was offered."""

    def __init__(self, path: Path) -> None:
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.stream: socket.socket | None = None
        self.is_pulled = False
        # The data packets that have come on each VL, and what was wrong with any packet.
        self.carried: Counter[int] = Counter()
        self.faults: list[str] = []
        self.reset()

    def reset(self) -> None:
        self.incoming = b""
        self.queues: dict[int, deque[bytes]] = defaultdict(deque)
        self.sent: Counter[int] = Counter()
        self.limit: Counter[int] = Counter()
        self.received: Counter[int] = Counter()
        self.offered: Counter[int] = Counter()

    def accept(self) -> None:
        self.stream = self.listener.accept()[0]
        self.reset()

    def hang_up(self) -> None:
        if self.stream:
            self.stream.close()
        self.stream = None

    def write(self, frame: bytes) -> None:
        try:
            if self.stream:
                self.stream.sendall(struct.pack("!I", len(frame)) + frame)
        except ConnectionError:
            pass  # The next read finds that it has ended.

    def send(self, packet: bytes) -> None:
        if (lane := packet[0] >> 4) == MANAGEMENT_VL:
            self.write(packet)
        else:
            self.queues[lane].append(packet)
            self.drain(lane)

    def drain(self, lane: int) -> None:
        queue = self.queues[lane]
        while queue and (self.limit[lane] - self.sent[lane] - blocks(queue[0])) % WRAP <= WRAP // 2:
            self.sent[lane] += blocks(queue[0])
            self.write(queue.popleft())

    def offer(self, lane: int) -> None:
        self.offered[lane] = (self.received[lane] + WINDOW) % WRAP
        body = struct.pack("!HH", self.sent[lane] % WRAP, lane << 12 | self.offered[lane])
        self.write(body + vcrc(body))

    def obey(self, frame: bytes) -> None:
        fctbs, fccl = struct.unpack_from("!HH", frame)
        lane = fccl >> 12
        if frame[4:] != vcrc(frame[:4]) or (fctbs - self.received[lane]) % WRAP:
            self.faults.append(f"the flow-control packet {frame.hex()} has a wrong LPCRC or FCTBS")
        self.limit[lane] = fccl % WRAP
        self.drain(lane)
        self.offer(lane)

    def count(self, packet: bytes) -> None:
        if (lane := packet[0] >> 4) == MANAGEMENT_VL:
            return
        self.carried[lane] += 1
        self.received[lane] += blocks(packet)
        left = (self.offered[lane] - self.received[lane]) % WRAP
        if left > WINDOW:
            self.faults.append(f"a packet on VL {lane} had no credits")
        if left < WINDOW // 2:
            self.offer(lane)

    def read(self) -> list[bytes]:
        """The packets that have come. At the end of the stream, the cable is hung up."""
        try:
            data = self.stream.recv(1 << 16) if self.stream else b""
        except ConnectionError:
            data = b""
        if not data:
            self.hang_up()
        self.incoming += data
        packets = []
        while len(self.incoming) >= (end := 4 + int.from_bytes(self.incoming[:4], "big")):
            frame, self.incoming = self.incoming[4:end], self.incoming[end:]
            if len(frame) == 6:
                self.obey(frame)
            else:
                self.count(frame)
                packets.append(frame)
        return packets
