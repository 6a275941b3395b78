// A reply's bursts lie in its packet's part of the Read, and a probe's in the atomic's 8 bytes.

`include "reset.svh"
`include "packet.svh"

// The transport gives no packet more than an MTU, and marks only requests as Reads.
always @* assume (jobs_length <= 4096 && (jobs_is_request || !jobs_is_read));

wire [31:0] offset1 = in_bytes(fetch1_count, fetch1_mtu);
wire [63:0] start1 = !fetch1_is_request ? fetch1_word : fetch1_is_read ? slot_remote_addr : slot_local_addr;
reg [63:0] start2, range_first;
reg [31:0] offset2;
reg [12:0] bytes2, range_bytes;
always @(posedge clk) begin
    if (!fetch2_valid) {start2, offset2, bytes2} <= probe_valid ? {store1_address, 32'd0, 13'd8} : {start1, offset1, fetch1_length};
    if (!fetch3_valid) {range_first, range_bytes} <= {start2 + offset2, bytes2};
end

always @* if (was_reset) begin
    if (fetch1_valid) burst_stage1: assert (fetch1_length <= 4096 && (fetch1_is_request || !fetch1_is_read));
    if (fetch2_valid && fetch2_bytes != 0) burst_stage2: assert (
        {fetch2_base, fetch2_offset, fetch2_bytes} == {start2, offset2, bytes2} && bytes2 <= 4096);
    if (fetch3_valid && fetch3_reads) burst_range: assert (
        fetch3_word == range_first && fetch3_bytes == range_bytes && range_bytes != 0 && range_bytes <= 4096);
end

`define BEAT_BYTES ($bits(m_axi_rdata) / 8)
`define VALID m_axi_arvalid
`define READY m_axi_arready
`define ADDRESS m_axi_araddr
`define LEN m_axi_arlen
`include "bursts.svh"
