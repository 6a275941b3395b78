// What OpenNIC's 322 MHz box gives a plugin, with two MACs, under the bench's names. The second is on `other_*`.
`timescale 1ns / 1ps
module bench (
    input wire clk,
    input wire rst,
    input wire [511:0] wire_in_tdata, input wire [63:0] wire_in_tkeep, input wire wire_in_tvalid, wire_in_tlast, wire_in_tuser,
    output wire wire_in_tready,
    input wire [511:0] host_in_tdata, input wire [63:0] host_in_tkeep, input wire host_in_tvalid, host_in_tlast, host_in_tuser,
    output wire host_in_tready,
    output wire [511:0] wire_out_tdata, output wire [63:0] wire_out_tkeep, output wire wire_out_tvalid, wire_out_tlast, wire_out_tuser,
    input wire wire_out_tready,
    output wire [511:0] host_out_tdata, output wire [63:0] host_out_tkeep, output wire host_out_tvalid, host_out_tlast, host_out_tuser,
    input wire host_out_tready,
    input wire [19:0] reg_awaddr, reg_araddr,
    input wire [31:0] reg_wdata,
    input wire [3:0] reg_wstrb,
    input wire reg_awvalid, reg_wvalid, reg_arvalid, reg_bready, reg_rready,
    output wire reg_awready, reg_wready, reg_arready, reg_bvalid, reg_rvalid,
    output wire [1:0] reg_bresp, reg_rresp,
    output wire [31:0] reg_rdata,
    input wire [511:0] other_in,
    output wire [511:0] other_tx, other_rx,
    input wire axil_aclk, mac_clock_runs,
    output wire [7:0] mod_rst_done
);
    localparam NUM_CMAC_PORT = 2;
    wire [1:0] cmac_clk = {2{clk & mac_clock_runs}};
    wire [7:0] mod_rstn = {8{~rst}};

    wire [31:0] s_axil_awaddr = {12'h002, reg_awaddr}, s_axil_araddr = {12'h002, reg_araddr}, s_axil_wdata = reg_wdata;
    wire s_axil_awvalid = reg_awvalid, s_axil_wvalid = reg_wvalid, s_axil_arvalid = reg_arvalid;
    wire s_axil_bready = reg_bready, s_axil_rready = reg_rready;
    wire s_axil_awready, s_axil_wready, s_axil_arready, s_axil_bvalid, s_axil_rvalid;
    wire [1:0] s_axil_bresp, s_axil_rresp;
    wire [31:0] s_axil_rdata;
    assign {reg_awready, reg_wready, reg_arready} = {s_axil_awready, s_axil_wready, s_axil_arready};
    assign {reg_bvalid, reg_rvalid, reg_bresp, reg_rresp} = {s_axil_bvalid, s_axil_rvalid, s_axil_bresp, s_axil_rresp};
    assign reg_rdata = s_axil_rdata;

    wire [1023:0] s_axis_cmac_rx_tdata = {~other_in, wire_in_tdata};
    wire [127:0] s_axis_cmac_rx_tkeep = {64'h0, wire_in_tkeep};
    wire [1:0] s_axis_cmac_rx_tvalid = {1'b0, wire_in_tvalid};
    wire [1:0] s_axis_cmac_rx_tlast = {1'b0, wire_in_tlast};
    wire [1:0] s_axis_cmac_rx_tuser_err = {1'b0, wire_in_tuser};

    wire [1023:0] s_axis_adap_tx_322mhz_tdata = {other_in, host_in_tdata};
    wire [127:0] s_axis_adap_tx_322mhz_tkeep = {64'h0, host_in_tkeep};
    wire [1:0] s_axis_adap_tx_322mhz_tvalid = {1'b0, host_in_tvalid};
    wire [1:0] s_axis_adap_tx_322mhz_tlast = {1'b0, host_in_tlast};
    wire [1:0] s_axis_adap_tx_322mhz_tuser_err = {1'b0, host_in_tuser};

    wire [1023:0] m_axis_cmac_tx_tdata;
    wire [127:0] m_axis_cmac_tx_tkeep;
    wire [1:0] m_axis_cmac_tx_tvalid, m_axis_cmac_tx_tlast, m_axis_cmac_tx_tuser_err;
    assign {other_tx, wire_out_tdata} = m_axis_cmac_tx_tdata;
    assign wire_out_tkeep = m_axis_cmac_tx_tkeep[63:0];
    assign wire_out_tvalid = m_axis_cmac_tx_tvalid[0];
    assign wire_out_tlast = m_axis_cmac_tx_tlast[0];
    assign wire_out_tuser = m_axis_cmac_tx_tuser_err[0];

    wire [1023:0] m_axis_adap_rx_322mhz_tdata;
    wire [127:0] m_axis_adap_rx_322mhz_tkeep;
    wire [1:0] m_axis_adap_rx_322mhz_tvalid, m_axis_adap_rx_322mhz_tlast, m_axis_adap_rx_322mhz_tuser_err;
    assign {other_rx, host_out_tdata} = m_axis_adap_rx_322mhz_tdata;
    assign host_out_tkeep = m_axis_adap_rx_322mhz_tkeep[63:0];
    assign host_out_tvalid = m_axis_adap_rx_322mhz_tvalid[0];
    assign host_out_tlast = m_axis_adap_rx_322mhz_tlast[0];
    assign host_out_tuser = m_axis_adap_rx_322mhz_tuser_err[0];

    // The two receive streams have no tready.
    wire [1:0] m_axis_cmac_tx_tready = {1'b1, wire_out_tready}, s_axis_adap_tx_322mhz_tready;
    assign host_in_tready = s_axis_adap_tx_322mhz_tready[0];
    assign wire_in_tready = 1'b1;

    `include "box_322mhz_address_map_inst.vh"
    `include "user_plugin_322mhz_inst.vh"
endmodule
