#!/usr/bin/env python3
"""A subnet for OpenSM and infiniband-diags: a host, a switch, and a cable to each engine.

It takes the place of ibsim behind Debian's libumad2sim, so those programs run unchanged:

    subnet.py NAME wire &
    ibforge serve --port FILE --connect wire &
    IBSIM_SOCKNAME=NAME build/opensm/run opensm -f osm.log
"""

import argparse
import contextlib
import itertools
import select
import socket
import struct
import time
from pathlib import Path

from cable import HEADERS, PERMISSIVE, Cable, management_packet
from nodes import DIRECTED, P_KEYS, Node

# The library's messages: magic, client, kind, length and data; and DLID, SLID, both QPs, status, length and MAD.
CONTROL = struct.Struct("=IIII64s")
DATAGRAM = struct.Struct("!H2xH2xIII4xQ256s")
CONNECT, DISCONNECT, GET_NODE, GET_PORT, SET_IS_SM, GET_KEYS = 1, 2, 7, 8, 9, 10
TIMED_OUT = 110
# The library has no timers. A simulation on a busy host needs long.
PATIENCE_SECONDS = 10
HOST_PORT, FIRST_CABLE_PORT = 1, 2


class Subnet:
    def __init__(self, name: str, paths: list[Path]) -> None:
        self.name = name
        self.host, self.switch = Node("host", 0x10_0000, 1), Node("switch", 0x20_0000, 1 + len(paths))
        self.cables = {number: Cable(path) for number, path in enumerate(paths, FIRST_CABLE_PORT)}
        for number in self.cables:
            self.switch.train(number, False)
        self.control = self.bind("ctl")
        self.numbers = itertools.count()
        # Each program's socket, and the address of its own.
        self.clients: dict[int, tuple[socket.socket, bytes]] = {}
        self.manager: int | None = None
        # By transaction ID: when a request is given up, and its QP and MAD.
        self.unanswered: dict[bytes, tuple[float, int, bytes]] = {}

    def address(self, part: str) -> bytes:
        return f"\0{self.name}:{part}\0".encode()

    def bind(self, part: str) -> socket.socket:
        end = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        end.bind(self.address(part))
        return end

    def serve_control(self) -> None:
        message, sender = self.control.recvfrom(CONTROL.size)
        magic, number, kind, length, data = CONTROL.unpack(message)
        if kind == CONNECT:
            process, qp, is_sm = struct.unpack_from("=III", data)
            number = next(self.numbers)
            self.clients[number] = self.bind(f"out{number}"), self.address(f"in{process}")
            data = struct.pack("=III32s", number, qp, is_sm, b"host")
        elif kind == DISCONNECT:
            self.clients.pop(number)[0].close()
        elif kind == SET_IS_SM:
            self.manager = number if any(data[:4]) else None
            self.host.ports[0][23] = 0x40 | 2 * any(data[:4])
        else:
            known = {GET_NODE: self.host.node_info, GET_PORT: self.host.ports[0], GET_KEYS: self.host.tables[P_KEYS, 0]}
            data = bytes(known.get(kind, b""))
        self.control.sendto(CONTROL.pack(magic, number, kind, length, data), sender)

    def deliver(self, slid: int, qp: int, mad: bytes, status: int = 0) -> None:
        """To the program that has asked, which the top of the transaction ID names, or else to the manager."""
        is_answer = mad[3] & 0x80 or status
        number = int.from_bytes(mad[8:10], "big") if is_answer else self.manager
        if is_answer:
            self.unanswered.pop(mad[8:16], None)
        if number is not None and number in self.clients:
            end, address = self.clients[number]
            with contextlib.suppress(ConnectionError):
                end.sendto(DATAGRAM.pack(self.host.lid, slid, qp, qp, status, len(mad), mad), address)

    def direct(self, mad: bytes) -> bool:
        """Returns whether the route leads anywhere."""
        route = list(mad[129 : 129 + mad[7]])
        if node := {(): self.host, (1,): self.switch, (1, HOST_PORT): self.host}.get(tuple(route)):
            self.deliver(PERMISSIVE, 0, node.answer(mad))
            return True
        if len(route) != 2 or not (cable := self.cables.get(route[1])) or not cable.stream:
            return False
        forwarded = bytearray(mad)
        forwarded[6], forwarded[193] = 2, HOST_PORT
        cable.send(management_packet(PERMISSIVE, PERMISSIVE, 0, bytes(forwarded)))
        return True

    def route(self, dlid: int, qp: int, mad: bytes) -> bool:
        """The same for a LID."""
        if node := {self.switch.lid: self.switch, self.host.lid: self.host}.get(dlid):
            is_for_programs = node is self.host and (qp == 1 or mad[3] & 0x80)
            self.deliver(dlid, qp, mad if is_for_programs else node.answer(mad))
            return True
        return self.forward(management_packet(dlid, self.host.lid, qp, mad))

    def forward(self, packet: bytes) -> bool:
        cable = self.cables.get(self.switch.way_to(int.from_bytes(packet[2:4], "big")) or 0)
        if cable and cable.stream:
            cable.send(packet)
        return bool(cable and cable.stream)

    def serve_client(self, number: int) -> None:
        dlid, _, qp, _, _, _, mad = DATAGRAM.unpack(self.clients[number][0].recv(DATAGRAM.size))
        if is_request := not mad[3] & 0x80:
            mad = mad[:8] + number.to_bytes(2, "big") + mad[10:]
            self.unanswered[mad[8:16]] = time.monotonic() + PATIENCE_SECONDS, qp, mad
        if not (self.direct(mad) if mad[1] == DIRECTED else self.route(dlid, qp, mad)) and is_request:
            self.deliver(dlid, qp, mad, TIMED_OUT)

    def serve_cable(self, cable: Cable) -> None:
        for packet in cable.read():
            dlid, slid = struct.unpack_from("!H2xH", packet, 2)
            if dlid not in (PERMISSIVE, self.host.lid):
                self.forward(packet)
                continue
            mad = bytearray(packet[HEADERS.size : HEADERS.size + 256])
            if mad[1] == DIRECTED:
                if (mad[6], mad[193], mad[194]) != (2, HOST_PORT, 1):
                    cable.faults.append(f"a directed reply has no way back: {mad.hex()}")
                mad[6] = 0
            self.deliver(slid, HEADERS.unpack_from(packet)[-1], bytes(mad))

    def step(self) -> None:
        """Waits a moment for anything to come, and carries it."""
        sockets = [end for end, _ in self.clients.values()]
        sockets += [cable.stream or cable.listener for cable in self.cables.values() if not cable.is_pulled]
        ready = select.select([self.control, *sockets], [], [], 0.05)[0]
        for number, (end, _) in self.clients.items():
            if end in ready:
                self.serve_client(number)
        for number, cable in self.cables.items():
            was_up = bool(cable.stream)
            if cable.is_pulled:
                cable.hang_up()
            elif cable.listener in ready:
                cable.accept()
            elif cable.stream in ready:
                self.serve_cable(cable)
            if was_up != bool(cable.stream):
                self.switch.train(number, not was_up)
        if self.control in ready:
            self.serve_control()
        for deadline, qp, mad in list(self.unanswered.values()):
            if deadline < time.monotonic():
                self.deliver(0, qp, mad, TIMED_OUT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="what IBSIM_SOCKNAME is set to")
    parser.add_argument("cables", nargs="+", type=Path, metavar="socket", help="is made, for serve's --connect")
    args = parser.parse_args()
    try:
        subnet = Subnet(args.name, args.cables)
    except OSError as error:
        parser.error(f"the name or a socket cannot be used: {error}")
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            subnet.step()
    for path in args.cables:
        path.unlink()


if __name__ == "__main__":
    main()
