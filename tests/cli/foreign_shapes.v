// The example's parser in the shapes that it lacks: fields under their own handshake and in one vector,
// the other kind of count on each stream, two error bits, and an empty beat after a full last one.
module shapes (
    input clk, rst,
    input [63:0] d, input [2:0] d_bytes, input d_valid, d_sop, d_last, output d_ready,
    output hdr_valid, input hdr_ready, output [47:0] hdr,
    output [63:0] q, output [3:0] q_empty, output q_valid, q_last, input q_ready,
    output odd_bad, even_ok
);
    reg sent, tail;
    wire valid, eop, crc_ok;
    wire [3:0] count;
    wire [23:0] qpn, psn;
    wire has_tail = eop && count == 8;
    ud_sniffer inner (
        .aclk(clk), .aresetn(!rst), .in_data(d), .in_valid(d_valid), .in_ready(d_ready), .in_sop(d_sop),
        .in_eop(d_last), .in_empty(-d_bytes), .out_data(q), .out_valid(valid), .out_eop(eop), .out_bytes(count),
        .out_ready(sent && q_ready && (!has_tail || tail)), .out_crc_ok(crc_ok), .out_qpn(qpn), .out_psn(psn)
    );
    assign {hdr_valid, q_valid} = {valid && !sent, valid && sent};
    assign hdr = hdr_valid ? {qpn, psn} : 48'd0;
    assign q_last = eop && (!has_tail || tail);
    assign q_empty = tail ? 4'd8 : 4'd8 - count;
    assign {odd_bad, even_ok} = {!crc_ok && psn[0], crc_ok || psn[0]};
    always @(posedge clk) begin
        if (hdr_valid && hdr_ready) sent <= 1;
        if (q_valid && q_ready) {tail, sent} <= {has_tail && !tail, !q_last};
        if (rst) {tail, sent} <= 0;
    end
endmodule
