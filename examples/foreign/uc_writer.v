// A small RoCE builder that is not ours: it sends each block as a UC Write Only, over IPv4.
//
// A command gives the headers, and the block follows. It stores the whole frame and then sends it.
`timescale 1ns / 1ps

module uc_writer #(
    parameter MTU = 256
) (
    input  wire         clock,
    input  wire         reset,
    input  wire [47:0]  cfg_src_mac,
    input  wire [31:0]  cfg_src_ip,
    input  wire         cfg_enable,
    // A command
    input  wire         cmd_valid,
    output wire         cmd_ready,
    input  wire [47:0]  cmd_dst_mac,
    input  wire [31:0]  cmd_dst_ip,
    input  wire [15:0]  cmd_qpn,
    input  wire [23:0]  cmd_psn,
    input  wire [127:0] cmd_reth,  // As on the wire: address, key and length
    // Its block
    input  wire [63:0]  blk_tdata,
    input  wire [7:0]   blk_tkeep,
    input  wire         blk_tvalid,
    output wire         blk_tready,
    input  wire         blk_tlast,
    // To the MAC
    output reg  [63:0]  mac_tdata,
    output wire [7:0]   mac_tkeep,
    output wire         mac_tvalid,
    input  wire         mac_tready,
    output wire         mac_tlast
);
    localparam IDLE = 0, FILL = 1, HEAD = 2, SUM = 3, SEND = 4;
    localparam HEADERS = 70;

    reg [2:0]   state;
    reg [7:0]   frame [0:HEADERS + MTU + 15];
    reg [15:0]  length, at;
    reg [31:0]  crc;
    reg [47:0]  dst_mac, src_mac;
    reg [31:0]  dst_ip, src_ip;
    reg [15:0]  qpn;
    reg [23:0]  psn;
    reg [127:0] reth;

    wire [1:0]  pad = -length[1:0];
    wire [15:0] icrc_at = HEADERS + length + pad;
    wire [15:0] ip_length = icrc_at - 16'd10;
    wire [15:0] rest = icrc_at + 16'd4 - at;
    wire [19:0] words = 20'h4500 + ip_length + 20'h4000 + 20'h4011 + src_ip[31:16] + src_ip[15:0] + dst_ip[31:16] + dst_ip[15:0];
    wire [16:0] folded = words[15:0] + words[19:16];
    wire [15:0] checksum = ~(folded[15:0] + folded[16]);
    wire [8*HEADERS-1:0] headers = {
        dst_mac, src_mac, 16'h0800,
        16'h4500, ip_length, 32'h4000, 16'h4011, checksum, src_ip, dst_ip,
        16'hc000, 16'd4791, ip_length - 16'd20, 16'd0,
        8'h2a, 2'd0, pad, 4'd0, 16'hffff, 16'd0, qpn, 8'd0, psn,
        reth
    };
    // The ICRC starts with 8 bytes of ones, and takes the fields that routers change as ones too.
    wire is_masked = at < 14 || at == 15 || at == 22 || at == 24 || at == 25 || at == 40 || at == 41 || at == 46;

    function [31:0] step(input [31:0] before_it, input [7:0] data);
        integer k;
        begin
            step = before_it ^ data;
            for (k = 0; k < 8; k = k + 1) step = (step >> 1) ^ (step[0] ? 32'hedb88320 : 32'd0);
        end
    endfunction

    assign cmd_ready = state == IDLE && cfg_enable;
    assign blk_tready = state == FILL;
    assign mac_tvalid = state == SEND;
    assign mac_tlast = rest <= 8;
    assign mac_tkeep = mac_tlast ? ~(8'hff << rest) : 8'hff;

    integer i, lane, count;
    always @* for (lane = 0; lane < 8; lane = lane + 1) mac_tdata[8*lane +: 8] = frame[at + lane];

    always @(posedge clock) begin
        case (state)
            IDLE: if (cmd_valid && cmd_ready) begin
                {dst_mac, src_mac, dst_ip, src_ip} <= {cmd_dst_mac, cfg_src_mac, cmd_dst_ip, cfg_src_ip};
                {qpn, psn, reth, length} <= {cmd_qpn, cmd_psn, cmd_reth, 16'd0};
                state <= FILL;
            end
            FILL: if (blk_tvalid) begin
                count = 0;
                for (i = 0; i < 8; i = i + 1) begin
                    frame[HEADERS + length + i] <= blk_tkeep[i] ? blk_tdata[8*i +: 8] : 8'd0;
                    count = count + blk_tkeep[i];
                end
                length <= length + count;
                if (blk_tlast) {state, at} <= {HEAD[2:0], 16'd0};
            end
            HEAD: begin
                for (i = 0; i < 10; i = i + 1) frame[at + i] <= headers[8*(HEADERS - 1 - at - i) +: 8];
                at <= at + 16'd10;
                if (at == HEADERS - 10) {state, at, crc} <= {SUM[2:0], 16'd6, ~32'd0};
            end
            SUM: if (at < icrc_at) begin
                {at, crc} <= {at + 16'd1, step(crc, is_masked ? 8'hff : frame[at])};
            end else begin
                for (i = 0; i < 4; i = i + 1) frame[at + i] <= ~crc[8*i +: 8];
                {state, at} <= {SEND[2:0], 16'd0};
            end
            default: if (mac_tready) begin
                at <= at + 16'd8;
                if (mac_tlast) state <= IDLE;
            end
        endcase
        if (reset) state <= IDLE;
    end
endmodule
