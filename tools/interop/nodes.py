"""The subnet agents of a host's adapter and of a switch: just enough for OpenSM to set them up."""

import struct
from collections import defaultdict

DESCRIPTION, NODE_INFO, SWITCH_INFO, PORT_INFO, P_KEYS, FORWARDING = 0x10, 0x11, 0x12, 0x15, 0x16, 0x19
# GUIDInfo, P_KeyTable, SLtoVL, VLArbitration and the forwarding tables hold whatever they are given.
TABLES = (0x14, P_KEYS, 0x17, 0x18, FORWARDING, 0x1B)
DIRECTED, SET = 0x81, 2
DOWN, INITIALIZE = 1, 2
HAS_CHANGED = 0x04


def port_info() -> bytearray:
    """Of a 4x SDR port with two VLs and an MTU of 4096."""
    port = bytearray(64)
    port[20:24] = struct.pack("!I", 0x40)
    port[28:38] = 1, 2, 2, 2, 0x10 | INITIALIZE, 0x52, 0, 0x11, 0x50, 0x20
    port[39:44] = 8, 8, 5, 0, 0x20
    port[50], port[52] = 1, 18
    return port


class Node:
    """An adapter has one port. A switch has more, and its port 0."""

    def __init__(self, name: str, guid: int, ports: int) -> None:
        self.name, self.is_switch = name, ports > 1
        kind = 2 if self.is_switch else 1
        self.node_info = struct.pack("!BBBBQQQHHIB3x", 1, 1, kind, ports, guid, guid, guid, 32, 0, 0, 1)
        self.ports = [port_info() for _ in range(ports + 1 if self.is_switch else 1)]
        self.switch_info = bytearray(struct.pack("!H", 0x1000).ljust(64, b"\0"))
        self.tables: dict[tuple[int, int], bytes] = defaultdict(bytes, {(P_KEYS, 0): b"\xff\xff"})

    @property
    def lid(self) -> int:
        return int.from_bytes(self.ports[0][16:18], "big")

    def way_to(self, lid: int) -> int | None:
        """The port that the manager has chosen."""
        block = self.tables[FORWARDING, lid // 64]
        return block[lid % 64] if block and block[lid % 64] < len(self.ports) else None

    def train(self, number: int, is_up: bool) -> None:
        self.ports[number][32:34] = (0x10 | INITIALIZE, 0x52) if is_up else (0x10 | DOWN, 0x22)
        self.switch_info[11] |= HAS_CHANGED

    def set_port(self, port: bytearray, new: bytes) -> None:
        for start, end in (8, 20), (34, 35), (36, 37), (38, 39), (42, 43), (51, 52):
            port[start:end] = new[start:end]
        port[43] = new[43] if new[43] >> 4 else port[43]
        if (state := new[32] & 15) and port[32] & 15 != DOWN:
            port[32] = 0x10 | max(state, INITIALIZE)

    def attribute(self, number: int, modifier: int, new: bytes | None) -> bytes | None:
        if number == PORT_INFO:
            port = self.ports[min(modifier & 0xFF, len(self.ports) - 1)]
            if new:
                self.set_port(port, new)
            return bytes(port)
        if number == SWITCH_INFO and self.is_switch:
            if new:
                has_changed = self.switch_info[11] & HAS_CHANGED & ~new[11]
                self.switch_info[6:12] = new[6:11] + bytes([new[11] & 0xF8 | has_changed])
            return bytes(self.switch_info)
        if number in TABLES:
            if new:
                self.tables[number, modifier] = new
            return self.tables[number, modifier]
        return {DESCRIPTION: self.name.encode(), NODE_INFO: self.node_info}.get(number)

    def answer(self, mad: bytes) -> bytes:
        number, modifier = struct.unpack_from("!H2xI", mad, 16)
        is_smp = mad[1] & 0x7F == 1
        data = self.attribute(number, modifier, mad[64:128] if mad[3] == SET else None) if is_smp else None
        status = (mad[1] == DIRECTED) << 15 | (0x0C if data is None else 0)
        return mad[:3] + struct.pack("!BH", 0x81, status) + mad[6:64] + (data or b"").ljust(64, b"\0") + mad[128:]
