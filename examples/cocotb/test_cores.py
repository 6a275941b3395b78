"""The InfiniBand parser and builder in Icarus, driven by cocotbext-axi.

ibforge conform --export build/cocotb --width 64 --test random --packets 300
python examples/cocotb/test_cores.py build/cocotb
"""

import ipaddress
import json
import logging
import os
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

VERDICTS = ["ok", "phy_error", "bad_keep", "bad_vcrc", "bad_icrc"]
VERDICTS += ["bad_lver", "bad_length", "bad_grh", "bad_tver", "bad_opcode"]

Record = dict[str, Any]


def read_capture(path: Path) -> Iterator[bytes]:
    """The packets of a pcap file of ERF records, as ibforge writes it."""
    data, at = path.read_bytes(), 24
    while at < len(data):
        (captured,) = struct.unpack_from("<I", data, at + 8)
        (on_wire,) = struct.unpack_from(">H", data, at + 30)
        yield data[at + 32 : at + 32 + on_wire]
        at += 16 + captured


def exported(core: str) -> list[tuple[bytes, Record]]:
    """Each exported packet of a core, as bytes on the wire and as the model's record."""
    packets: list[tuple[bytes, Record]] = []
    for path in sorted((Path(os.environ["EXPORT"]) / core).glob("*.jsonl")):
        records = map(json.loads, path.read_text().splitlines())
        packets += zip(read_capture(path.with_suffix(".pcap")), records, strict=True)
    assert packets, "the export is empty"
    return packets


def header_ports(record: Record) -> dict[str, int]:
    """A record's header fields, by the names of their ports without `s_` or `m_`."""

    def number(value: int | str) -> int:
        if isinstance(value, int):
            return value
        return int(value, 16) if value.startswith("0x") else int(ipaddress.IPv6Address(value))

    headers = {key: fields for key, fields in record.items() if isinstance(fields, dict)}
    ports = {f"{key}_{name}": number(value) for key, fields in headers.items() for name, value in fields.items()}
    return ports | {"payload_len": len(record["payload"]) // 2}


def pauses(percent: int) -> Iterator[bool]:
    while True:
        yield random.randrange(100) < percent


async def start(dut: Any, pause_percent: int) -> tuple[AxiStreamSource, AxiStreamSink]:
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, dut.rst)
    for stream in (source, sink):
        stream.log.setLevel(logging.WARNING)
        stream.set_pause_generator(pauses(pause_percent))
    dut.rst.value = 1
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0
    return source, sink


async def next_beat(dut: Any, stream: str) -> bool:
    """Waits until a beat moves, and says whether it is its packet's last."""
    valid, ready, last = (getattr(dut, f"{stream}_{name}") for name in ("tvalid", "tready", "tlast"))
    while True:
        await RisingEdge(dut.clk)
        if valid.value and ready.value:
            return bool(last.value)


@cocotb.test()
@cocotb.parametrize(pause_percent=[0, 30])
async def parser(dut: Any, pause_percent: int) -> None:
    packets = exported("rx")
    source, sink = await start(dut, pause_percent)
    for wire, record in packets:
        source.send_nowait(AxiStreamFrame(wire, tuser=int(record["verdict"] == "phy_error")))

    for _, record in packets:
        # The header ports are valid with the first beat, and the verdict with the last.
        expected = header_ports(record) if record["verdict"] == "ok" else {}
        is_last = await with_timeout(next_beat(dut, "m_axis"), 1, "ms")
        assert {name: int(getattr(dut, f"m_{name}").value) for name in expected} == expected, record
        while not is_last:
            is_last = await with_timeout(next_beat(dut, "m_axis"), 1, "ms")
        assert VERDICTS[int(dut.m_verdict.value)] == record["verdict"], record

    for _, record in packets:
        payload = await sink.recv()
        assert record["verdict"] != "ok" or payload.tdata.hex() == record["payload"], record


async def drive_headers(dut: Any, records: list[Record]) -> None:
    """Holds each packet's fields on the ports until its payload has gone in."""
    ports = [port for port in dut if port._name.startswith("s_") and not port._name.startswith("s_axis_")]
    for record in records:
        values = header_ports(record)
        for port in ports:
            port.value = values.get(port._name.removeprefix("s_"), 0)
        while not await next_beat(dut, "s_axis"):
            pass


@cocotb.test()
@cocotb.parametrize(pause_percent=[0, 30])
async def builder(dut: Any, pause_percent: int) -> None:
    packets = [(wire, record) for wire, record in exported("tx") if record["verdict"] == "ok"]
    source, sink = await start(dut, pause_percent)
    cocotb.start_soon(drive_headers(dut, [record for _, record in packets]))
    for _, record in packets:
        # An empty payload is one beat with tkeep zero.
        payload = bytes.fromhex(record["payload"])
        source.send_nowait(AxiStreamFrame(payload) if payload else AxiStreamFrame(b"\0", tkeep=[0]))

    for wire, record in packets:
        packet = await with_timeout(sink.recv(), 1, "ms")
        assert (packet.tdata.hex(), packet.tuser) == (wire.hex(), 0), record


def main(export: Path) -> None:
    failures = 0
    for module, test in [("ib_rx", "parser"), ("ib_tx", "builder")]:
        runner = get_runner("icarus")
        runner.build(sources=[export / f"{module}.v"], hdl_toplevel=module, build_dir=export / module, always=True)
        results = runner.test(Path(__file__).stem, module, test_filter=test, seed=1, extra_env={"EXPORT": str(export)})
        tests, failed = get_results(results)
        failures += failed if tests else 1
    sys.exit(failures != 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if len(sys.argv) == 2 else sys.exit(__doc__))
