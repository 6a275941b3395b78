// A small InfiniBand parser that is not ours: for local UD Sends, with its own ports and habits.
//
// It drops other packets, checks the ICRC and no more, and rests for a cycle after each packet.
// Define SHORT_LENGTH to plant a fault.
`timescale 1ns / 1ps

module ud_sniffer (
    input  wire        aclk,
    input  wire        aresetn,
    // Packets, with the first byte in the top bits
    input  wire [63:0] in_data,
    input  wire        in_valid,
    output wire        in_ready,
    input  wire        in_sop,
    input  wire        in_eop,
    input  wire [2:0]  in_empty,
    // Payloads
    output reg  [63:0] out_data,
    output reg         out_valid,
    input  wire        out_ready,
    output reg         out_eop,
    output reg  [3:0]  out_bytes,
    output reg         out_crc_ok,
    // They stand for the whole payload
    output reg  [15:0] out_slid,
    output reg  [23:0] out_qpn,
    output reg  [23:0] out_psn,
    output reg  [31:0] out_qkey,
    output reg  [23:0] out_sqpn,
    output reg  [12:0] out_len
);
    // The CRC-32 of a good packet and its ICRC.
    localparam [31:0] RESIDUE = 32'hdebb20e3;
    localparam [7:0] UD_SEND_ONLY = 8'h64;

    reg  [2:0]  next_beat;  // It stays at 4, where the payload starts to leave
    reg  [31:0] crc;
    reg  [31:0] carry;      // The payload starts in mid-beat
    reg  [12:0] left;
    reg         wanted, ending, is_last_loaded;
    wire [2:0]  beat = in_sop ? 3'd0 : next_beat;
    wire        out_free = !out_valid || out_ready;
    assign in_ready = out_free && !ending;

    // The ICRC takes the VL and byte 4 of the BTH as ones.
    wire [63:0] masked = in_data | (beat == 0 ? 64'hf0 << 56 : beat == 1 ? 64'hff << 24 : 64'd0);
    // A packet has 4n + 2 bytes, and the last two are its VCRC.
    wire [6:0]  covered = !in_eop ? 7'd64 : in_empty == 3'd2 ? 7'd32 : 7'd0;
    reg  [31:0] sum;
    integer i;
    always @* begin
        sum = beat == 0 ? ~32'd0 : crc;
        for (i = 0; i < 64; i = i + 1)
            if (i < covered) sum = (sum >> 1) ^ (sum[0] ^ masked[56 - i / 8 * 8 + i % 8] ? 32'hedb88320 : 32'd0);
    end

`ifdef SHORT_LENGTH
    wire [10:0] pkt_len = {1'b0, in_data[25:16]};  // Enough for all but the largest MTU
`else
    wire [10:0] pkt_len = in_data[26:16];
`endif

    always @(posedge aclk) begin
        if (out_ready) out_valid <= 1'b0;
        if (ending && out_free) begin
            {out_valid, out_eop, out_bytes, out_crc_ok} <= {wanted, 1'b1, left[3:0], crc == RESIDUE};
            ending <= 1'b0;
        end
        if (in_valid && in_ready) begin
            {next_beat, crc, carry, ending} <= {beat + {2'd0, beat != 4}, sum, in_data[31:0], in_eop};
            case (beat)
                0: {wanted, left, out_slid} <= {in_data[49:48] == 2'd2, {pkt_len, 2'd0} - 13'd32, in_data[15:0]};
                1: {wanted, left, out_qpn} <= {wanted && in_data[63:56] == UD_SEND_ONLY, left - {11'd0, in_data[53:52]}, in_data[23:0]};
                2: {out_psn, out_qkey, out_len} <= {in_data[55:0], left};
                3: out_sqpn <= in_data[55:32];
                default: ;
            endcase
            // The last beat stays in out_data until the CRC is known.
            if (beat == 4 && !is_last_loaded) begin
                out_data <= {carry, in_data[63:32]};
                if (left > 8) {out_valid, out_eop, out_bytes, left} <= {wanted, 1'b0, 4'd8, left - 13'd8};
            end
            is_last_loaded <= beat == 4 && left <= 8;
        end
        if (!aresetn) {out_valid, ending} <= 2'd0;
    end
endmodule
