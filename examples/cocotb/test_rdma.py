"""The RDMA engine in Icarus, with cocotbext-axi's RAM as its memory and its wire looped back.

ibforge generate --rdma --no-sim --width 64 --port examples/cocotb/loopback.toml -o build/cocotb-rdma
python examples/cocotb/test_rdma.py build/cocotb-rdma
"""

import json
import logging
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from cocotbext.axi import AxiBus, AxiRam

# As in loopback.toml.
REQUESTER, RESPONDER, R_KEY, VA, REGION = 17, 18, 0x100, 0x7F00_0000_0000, 0x8000
MEMORY = 0x10000
# As ibv_wr_opcode, ibv_wc_opcode and ibv_wc_status.
WRITE, SEND, READ, FETCH_ADD = 0, 2, 4, 6
WC_SEND, WC_WRITE, WC_READ, WC_FETCH_ADD, WC_RECV = 0, 1, 2, 4, 128
SUCCESS, REM_ACCESS_ERR = 0, 10


def top_module(ports: list[dict[str, Any]]) -> str:
    """The engine with its setup module and its wire looped back. Its other ports are the top's."""
    outer, body = ["output done"], []
    engine, setup = [], [".clk(clk)", ".rst(rst)", ".done(done)"]
    for port in ports:
        name, bits = port["name"], f"[{port['width'] - 1}:0]" * (port["width"] > 1)
        engine.append(f".{name}({name.replace('s_rx_', 'm_tx_')})")
        if name.startswith(("s_axil_", "m_tx_")):
            body.append(f"wire {bits} {name};")
        elif not name.startswith("s_rx_"):
            outer.append(f"{port['direction']} {bits} {name}")
        if name.startswith("s_axil_"):
            setup.append(f".m{name[1:]}({name})")
    body += [f"ib_rdma engine ({', '.join(engine)});", f"ib_rdma_setup setup ({', '.join(setup)});"]
    return "\n".join(["`timescale 1ns / 1ps", f"module top ({', '.join(outer)});", *body, "endmodule\n"])


def pauses(percent: int) -> Iterator[bool]:
    while True:
        yield random.randrange(100) < percent


async def start(dut: Any) -> AxiRam:
    logging.getLogger("cocotb.top.m_axi").setLevel(logging.WARNING)
    ram = AxiRam(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, size=MEMORY)
    ram.write(0, random.randbytes(MEMORY))
    writes, reads = ram.write_if, ram.read_if
    for channel in (writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel):
        channel.set_pause_generator(pauses(30))
    for port in dut:
        if port._name.startswith(("s_wr_", "s_rr_", "s_cm_", "s_bypass_")) and not port._name.endswith("ready"):
            port.value = 0
    dut.m_wc_ready.value = dut.m_event_ready.value = dut.m_bypass_axis_tready.value = dut.rst.value = 1
    # Nothing is lost, so no timer has to run.
    dut.time_us.value = 0
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0
    await RisingEdge(dut.done)
    return ram


async def offer(dut: Any, prefix: str, **fields: int) -> None:
    for name, value in (fields | {"valid": 1}).items():
        dut[prefix + name].value = value
    await RisingEdge(dut.clk)
    while not dut[prefix + "ready"].value:
        await RisingEdge(dut.clk)
    dut[prefix + "valid"].value = 0


async def post(dut: Any, opcode: int, local: int, length: int, offset: int = 0, **more: int) -> None:
    place = {"local_addr": local, "length": length, "remote_addr": VA + offset, "r_key": R_KEY}
    await offer(dut, "s_wr_", id=local, qp=REQUESTER, opcode=opcode, signaled=1, **place, **more)


async def completion(dut: Any) -> tuple[int, ...]:
    """Reading a bit that is X fails the test."""
    await RisingEdge(dut.clk)
    while not dut.m_wc_valid.value:
        await RisingEdge(dut.clk)
    return tuple(int(dut[f"m_wc_{name}"].value) for name in ("id", "opcode", "status", "length"))


@cocotb.test(timeout_time=200, timeout_unit="us")
async def messages(dut: Any) -> None:
    ram = await start(dut)
    expected = bytearray(ram.read(0, MEMORY))

    def copy(source: int, target: int, length: int) -> None:
        expected[target : target + length] = expected[source : source + length]

    # Both buffers are unaligned, and cross a 4 KiB boundary.
    await post(dut, WRITE, 0x0F03, 700, offset=0xE55)
    assert await completion(dut) == (0x0F03, WC_WRITE, SUCCESS, 700)
    copy(0x0F03, REGION + 0xE55, 700)

    await post(dut, READ, 0x2FF9, 300, offset=0xE00)
    assert await completion(dut) == (0x2FF9, WC_READ, SUCCESS, 300)
    copy(REGION + 0xE00, 0x2FF9, 300)

    await offer(dut, "s_rr_", id=1, qp=RESPONDER, local_addr=0x4001, length=100)
    await post(dut, SEND, 0x5002, 33)
    assert [await completion(dut) for _ in range(2)] == [(1, WC_RECV, SUCCESS, 33), (0x5002, WC_SEND, SUCCESS, 33)]
    copy(0x5002, 0x4001, 33)

    await post(dut, FETCH_ADD, 0x6000, 8, swap_add=5)
    assert await completion(dut) == (0x6000, WC_FETCH_ADD, SUCCESS, 8)
    copy(REGION, 0x6000, 8)
    total = int.from_bytes(expected[REGION : REGION + 8], "little") + 5
    expected[REGION : REGION + 8] = (total % 2**64).to_bytes(8, "little")

    # Its last byte is outside the region.
    await post(dut, WRITE, 0x7000, 2, offset=0x3FFF)
    assert await completion(dut) == (0x7000, WC_WRITE, REM_ACCESS_ERR, 0)
    assert ram.read(0, MEMORY) == expected


def main(folder: Path) -> None:
    modules = json.loads((folder / "ib_ports.json").read_text())["modules"]
    (folder / "top.v").write_text(top_module(next(it["ports"] for it in modules if it["module"] == "ib_rdma")))
    sources = [folder / f"{name}.v" for name in ("top", "ib_rdma", "ib_rdma_setup")]
    runner = get_runner("icarus")
    runner.build(sources=sources, hdl_toplevel="top", build_dir=folder / "icarus", always=True)
    tests, failed = get_results(runner.test(Path(__file__).stem, "top", seed=1))
    sys.exit(failed != 0 or tests == 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if len(sys.argv) == 2 else sys.exit(__doc__))
