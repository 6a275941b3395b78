"""The MAC and its DDR registers in Icarus, with cocotbext-eth's model of an RGMII PHY.

ibforge synth --board ecpix5 --app rping --no-build -o build/cocotb-mac
python examples/cocotb/test_mac.py build/cocotb-mac
"""

import logging
import random
import sys
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource
from cocotbext.eth import GmiiFrame, RgmiiPhy

TOP = """`timescale 1ns / 1ps
module top (
    input clk, rst, tx_clk, pin_rx_clk, pin_rx_ctl, input [3:0] pin_rxd,
    output pin_tx_clk, pin_tx_ctl, output [3:0] pin_txd,
    input [63:0] s_tx_axis_tdata, input [7:0] s_tx_axis_tkeep,
    input s_tx_axis_tvalid, s_tx_axis_tlast, s_tx_axis_tuser, m_rx_axis_tready,
    output [63:0] m_rx_axis_tdata, output [7:0] m_rx_axis_tkeep,
    output m_rx_axis_tvalid, m_rx_axis_tlast, m_rx_axis_tuser, s_tx_axis_tready
);
    wire [7:0] txd, rxd;
    wire [1:0] rx_ctl;
    wire tx_ctl, link, gigabit, phy_reset, mdc, mdio_out, mdio_drives;
    wire rx_good, rx_phy_error, rx_runt, rx_bad_fcs, tx_good, tx_dropped;
    // This PHY samples at the clock's edges, so the FPGA must delay that clock.
    ib_rgmii #(.TX_DELAY(80)) rgmii (.*);
    ib_mac mac (
        .rgmii_rx_clk(pin_rx_clk), .rgmii_rxd(rxd), .rgmii_rx_ctl(rx_ctl),
        .rgmii_tx_clk(tx_clk), .rgmii_txd(txd), .rgmii_tx_ctl(tx_ctl), .mdio_in(1'b1), .*
    );
endmodule
"""
LENGTHS = [*range(57, 70), 14, 1514, 4170]


@cocotb.test(timeout_time=300, timeout_unit="us")
async def frames(dut: Any) -> None:
    logging.getLogger("cocotb.top").setLevel(logging.WARNING)
    dut.rst.value = 1
    Clock(dut.clk, 40, "ns").start()
    Clock(dut.tx_clk, 8002, "ps").start()
    phy = RgmiiPhy(dut.pin_txd, dut.pin_tx_ctl, dut.pin_tx_clk, dut.pin_rxd, dut.pin_rx_ctl, dut.pin_rx_clk, dut.rst)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_tx_axis"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_rx_axis"), dut.clk, dut.rst)
    await ClockCycles(dut.clk, 8)
    dut.rst.value = 0
    await ClockCycles(dut.clk, 30)

    payloads = [random.randbytes(length) for length in LENGTHS]
    spoiled = GmiiFrame.from_payload(payloads[0])
    spoiled.data[20] ^= 1
    await phy.rx.send(spoiled)
    for payload in payloads:
        await phy.rx.send(GmiiFrame.from_payload(payload))
        await source.send(payload)
    assert (await sink.recv()).tuser[-1] == 1
    for payload in payloads:
        padded, received, sent = payload.ljust(60, b"\0"), await sink.recv(), await phy.tx.recv()
        assert (received.tdata, received.tuser) == (padded, 0)
        assert (sent.get_payload(), sent.check_fcs(), sent.error) == (padded, True, None)


def main(folder: Path) -> None:
    (folder / "cocotb_top.sv").write_text(TOP)
    sources = [folder / name for name in ("cocotb_top.sv", "ib_top.v", "ib_mac.v", "ib_bench.sv")]
    runner = get_runner("icarus")
    runner.build(sources=sources, hdl_toplevel="top", build_dir=folder / "icarus", always=True)
    tests, failed = get_results(runner.test(Path(__file__).stem, "top", seed=1))
    sys.exit(failed != 0 or tests == 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if len(sys.argv) == 2 else sys.exit(__doc__))
