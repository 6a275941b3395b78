// Streams samples into a ring in a host's memory over RoCE, with no CPU in the FPGA. Synthesizable.
//
//   ibforge generate --config examples/port/roce_stream.toml --port examples/port/roce.toml -o build/stream
//
// Each block of samples is one UC Write. Its immediate data is its number, so the host sees a lost block.
`timescale 1ns / 1ps
`default_nettype none

module roce_stream #(
    parameter [23:0] QP = 24'h12,  // As in roce.toml
    parameter BLOCK_BITS = 12,     // A block has 2^12 bytes
    parameter RING_BITS = 20       // The ring has 2^20 bytes
) (
    input  wire        clk,
    input  wire        rst,
    // The host's memory region
    input  wire [63:0] ring_va,
    input  wire [31:0] ring_r_key,
    // Samples, first byte in bits 7:0
    input  wire [63:0] s_axis_tdata,
    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    // To the MAC, which adds the FCS
    output wire [63:0] m_axis_tdata,
    output wire [7:0]  m_axis_tkeep,
    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire        m_axis_tlast,
    output wire [0:0]  m_axis_tuser,
    // Stays high once the port has refused a block, as it does if its file lacks the peer
    output reg         refused
);
    wire [19:0] awaddr, araddr;
    wire [31:0] wdata, rdata;
    wire [3:0]  wstrb;
    wire [1:0]  bresp, rresp;
    wire        awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready;
    wire        done;

    ib_port_setup setup (
        .clk(clk), .rst(rst), .done(done),
        .m_axil_awaddr(awaddr), .m_axil_awvalid(awvalid), .m_axil_awready(awready),
        .m_axil_wdata(wdata), .m_axil_wstrb(wstrb), .m_axil_wvalid(wvalid), .m_axil_wready(wready),
        .m_axil_bresp(bresp), .m_axil_bvalid(bvalid), .m_axil_bready(bready),
        .m_axil_araddr(araddr), .m_axil_arvalid(arvalid), .m_axil_arready(arready),
        .m_axil_rdata(rdata), .m_axil_rresp(rresp), .m_axil_rvalid(rvalid), .m_axil_rready(rready)
    );

    reg  [BLOCK_BITS-4:0] beat;
    reg  [31:0]           block;
    wire [63:0]           offset = {{64 - RING_BITS{1'b0}}, block[RING_BITS-BLOCK_BITS-1:0], {BLOCK_BITS{1'b0}}};
    wire                  send_ready, result_valid, unused_bypass_ready;
    wire [2:0]            result;

    // Until it is set up, the port would refuse each block.
    assign s_axis_tready = send_ready && done;

    always @(posedge clk) begin
        if (s_axis_tvalid && s_axis_tready) {block, beat} <= {block, beat} + 1'b1;
        if (result_valid && result != 3'd0) refused <= 1'b1;
        if (rst) {block, beat, refused} <= 0;
    end

    ib_port port (
        .clk(clk), .rst(rst),
        .s_axil_awaddr(awaddr), .s_axil_awvalid(awvalid), .s_axil_awready(awready),
        .s_axil_wdata(wdata), .s_axil_wstrb(wstrb), .s_axil_wvalid(wvalid), .s_axil_wready(wready),
        .s_axil_bresp(bresp), .s_axil_bvalid(bvalid), .s_axil_bready(bready),
        .s_axil_araddr(araddr), .s_axil_arvalid(arvalid), .s_axil_arready(arready),
        .s_axil_rdata(rdata), .s_axil_rresp(rresp), .s_axil_rvalid(rvalid), .s_axil_rready(rready),

        .s_send_axis_tdata(s_axis_tdata), .s_send_axis_tkeep(8'hff), .s_send_axis_tlast(&beat),
        .s_send_axis_tvalid(s_axis_tvalid && done), .s_send_axis_tready(send_ready),
        .s_send_qp(QP), .s_send_length(32'd1 << BLOCK_BITS), .s_send_write(1'b1),
        .s_send_va(ring_va + offset), .s_send_r_key(ring_r_key),
        .s_send_has_imm(1'b1), .s_send_imm(block), .s_send_solicited(1'b0),
        .m_send_result_valid(result_valid), .m_send_result(result),

        .m_tx_axis_tdata(m_axis_tdata), .m_tx_axis_tkeep(m_axis_tkeep), .m_tx_axis_tlast(m_axis_tlast),
        .m_tx_axis_tvalid(m_axis_tvalid), .m_tx_axis_tready(m_axis_tready), .m_tx_axis_tuser(m_axis_tuser),

        // Only datagrams use these.
        .s_send_q_key(32'd0), .s_send_p_key_index(1'b0), .s_send_peer_qp(24'd0), .s_send_peer_gid(128'd0),
        .s_send_peer_gid_index(1'b0), .s_send_peer_flow_label(20'd0), .s_send_peer_tclass(8'd0),
        .s_send_peer_hop_lmt(8'd0), .s_send_peer_network(2'd0), .s_send_peer_mac(48'd0),
        .s_send_peer_has_vlan(1'b0), .s_send_peer_vid(12'd0), .s_send_peer_pcp(3'd0), .s_send_peer_udp_port(16'd0),

        // Other frames, such as ARP's, would enter here.
        .s_bypass_axis_tdata(64'd0), .s_bypass_axis_tkeep(8'd0), .s_bypass_axis_tlast(1'b0),
        .s_bypass_axis_tvalid(1'b0), .s_bypass_axis_tready(unused_bypass_ready), .s_bypass_axis_tuser(1'b0)
    );
endmodule

`default_nettype wire
