// Corundum's application block with two ports, under the bench's names. The second port is on `other_*`.
`timescale 1ns / 1ps
module bench (
    input wire clk,
    input wire rst,
    input wire [511:0] wire_in_tdata, input wire [63:0] wire_in_tkeep, input wire wire_in_tvalid, wire_in_tlast, wire_in_tuser,
    output wire wire_in_tready, input wire [95:0] wire_in_sideband,
    input wire [511:0] host_in_tdata, input wire [63:0] host_in_tkeep, input wire host_in_tvalid, host_in_tlast, host_in_tuser,
    output wire host_in_tready, input wire [15:0] host_in_sideband,
    output wire [511:0] wire_out_tdata, output wire [63:0] wire_out_tkeep, output wire wire_out_tvalid, wire_out_tlast, wire_out_tuser,
    input wire wire_out_tready, output wire [15:0] wire_out_sideband,
    output wire [511:0] host_out_tdata, output wire [63:0] host_out_tkeep, output wire host_out_tvalid, host_out_tlast, host_out_tuser,
    input wire host_out_tready, output wire [95:0] host_out_sideband,
    input wire [19:0] reg_awaddr, reg_araddr,
    input wire [31:0] reg_wdata,
    input wire [3:0] reg_wstrb,
    input wire reg_awvalid, reg_wvalid, reg_arvalid, reg_bready, reg_rready,
    output wire reg_awready, reg_wready, reg_arready, reg_bvalid, reg_rvalid,
    output wire [1:0] reg_bresp, reg_rresp,
    output wire [31:0] reg_rdata,
    input wire [15:0] mac_cpl_tag, input wire mac_cpl_valid, output wire mac_cpl_ready,
    output wire [15:0] host_cpl_tag, output wire host_cpl_valid, input wire host_cpl_ready,
`ifdef DDR
    input wire ddr_clk, ddr_status, ddr_awready, ddr_wready, ddr_bvalid, ddr_arready, ddr_rvalid, ddr_rlast,
    input wire [1:0] ddr_bresp, ddr_rresp, input wire [511:0] ddr_rdata,
    output wire ddr_awvalid, ddr_wvalid, ddr_wlast, ddr_bready, ddr_arvalid, ddr_rready,
    output wire [31:0] ddr_awaddr, ddr_araddr, output wire [7:0] ddr_awlen, ddr_arlen, output wire [2:0] ddr_awsize, ddr_arsize,
    output wire [1:0] ddr_awburst, ddr_arburst, output wire [511:0] ddr_wdata, output wire [63:0] ddr_wstrb,
`endif
    input wire [511:0] other_in,
    output wire [511:0] other_tx, other_rx
);
    wire [33:0] tx_user;
    wire [193:0] rx_user;
    assign {wire_out_sideband, wire_out_tuser} = tx_user[16:0];
    assign {host_out_sideband, host_out_tuser} = rx_user[96:0];
    wire [63:0] spare_keep [0:1];
    wire [1:0] spare_valid, spare_last, spare_ready;
    wire [15:0] spare_tag;
    wire [1:0] spare_cpl;
`ifdef DDR
`define PIN(name) .m_axi_ddr_``name(ddr_``name)
    mqnic_app_block #(.IF_COUNT(2), .DDR_ENABLE(1), .AXI_DDR_DATA_WIDTH(512), .AXI_DDR_STRB_WIDTH(64)) block (
        .ddr_clk(ddr_clk), .ddr_rst(rst), .ddr_status(ddr_status),
        `PIN(awaddr), `PIN(awlen), `PIN(awsize), `PIN(awburst), `PIN(awvalid), `PIN(awready),
        `PIN(wdata), `PIN(wstrb), `PIN(wlast), `PIN(wvalid), `PIN(wready), `PIN(bresp), `PIN(bvalid), `PIN(bready),
        `PIN(araddr), `PIN(arlen), `PIN(arsize), `PIN(arburst), `PIN(arvalid), `PIN(arready),
        `PIN(rdata), `PIN(rresp), `PIN(rlast), `PIN(rvalid), `PIN(rready),
`else
    mqnic_app_block #(.IF_COUNT(2)) block (
`endif
        .clk(clk), .rst(rst), .s_axil_app_ctrl_wstrb(reg_wstrb), .s_axil_app_ctrl_awaddr({4'h0, reg_awaddr}),
        .s_axil_app_ctrl_araddr({4'h0, reg_araddr}), .s_axil_app_ctrl_bready(reg_bready), .s_axil_app_ctrl_rready(reg_rready),
        .s_axil_app_ctrl_awvalid(reg_awvalid), .s_axil_app_ctrl_awready(reg_awready), .s_axil_app_ctrl_wdata(reg_wdata),
        .s_axil_app_ctrl_wvalid(reg_wvalid), .s_axil_app_ctrl_wready(reg_wready), .s_axil_app_ctrl_bresp(reg_bresp),
        .s_axil_app_ctrl_bvalid(reg_bvalid), .s_axil_app_ctrl_arvalid(reg_arvalid), .s_axil_app_ctrl_arready(reg_arready),
        .s_axil_app_ctrl_rdata(reg_rdata), .s_axil_app_ctrl_rresp(reg_rresp), .s_axil_app_ctrl_rvalid(reg_rvalid),
        .s_axis_sync_rx_tdata({~other_in, wire_in_tdata}), .s_axis_sync_rx_tkeep({64'h0, wire_in_tkeep}),
        .s_axis_sync_rx_tvalid({1'b0, wire_in_tvalid}), .s_axis_sync_rx_tlast({1'b0, wire_in_tlast}),
        .s_axis_sync_rx_tuser({97'h0, wire_in_sideband, wire_in_tuser}),
        .s_axis_sync_rx_tready({spare_ready[0], wire_in_tready}), .s_axis_sync_tx_tdata({other_in, host_in_tdata}),
        .s_axis_sync_tx_tkeep({64'h0, host_in_tkeep}), .s_axis_sync_tx_tvalid({1'b0, host_in_tvalid}),
        .s_axis_sync_tx_tlast({1'b0, host_in_tlast}), .s_axis_sync_tx_tuser({17'h0, host_in_sideband, host_in_tuser}),
        .s_axis_sync_tx_tready({spare_ready[1], host_in_tready}), .m_axis_sync_tx_tdata({other_tx, wire_out_tdata}),
        .m_axis_sync_tx_tkeep({spare_keep[0], wire_out_tkeep}),
        .m_axis_sync_tx_tvalid({spare_valid[0], wire_out_tvalid}),
        .m_axis_sync_tx_tlast({spare_last[0], wire_out_tlast}), .m_axis_sync_tx_tuser(tx_user),
        .m_axis_sync_tx_tready({1'b1, wire_out_tready}), .m_axis_sync_rx_tdata({other_rx, host_out_tdata}),
        .m_axis_sync_rx_tkeep({spare_keep[1], host_out_tkeep}),
        .m_axis_sync_rx_tvalid({spare_valid[1], host_out_tvalid}),
        .m_axis_sync_rx_tlast({spare_last[1], host_out_tlast}), .m_axis_sync_rx_tuser(rx_user),
        .m_axis_sync_rx_tready({1'b1, host_out_tready}),
        .s_axis_sync_tx_cpl_tag({16'h0, mac_cpl_tag}), .s_axis_sync_tx_cpl_valid({1'b0, mac_cpl_valid}),
        .s_axis_sync_tx_cpl_ts(192'h0), .s_axis_sync_tx_cpl_ready({spare_cpl[0], mac_cpl_ready}),
        .m_axis_sync_tx_cpl_tag({spare_tag, host_cpl_tag}), .m_axis_sync_tx_cpl_valid({spare_cpl[1], host_cpl_valid}),
        .m_axis_sync_tx_cpl_ready({1'b1, host_cpl_ready})
    );
endmodule
