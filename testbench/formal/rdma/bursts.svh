// Each burst starts at a byte of its range, has no beat without one, and crosses no 4 KiB boundary.
// The includer names the range that is being handed to `bursts_inst`, and the channel's ports.

localparam LANE_BITS = $clog2(`BEAT_BYTES);
reg [63:0] cut_first, burst_first;
reg [12:0] cut_bytes, burst_bytes;
always @(posedge clk) begin
    if (!bursts_inst.cutting) {cut_first, cut_bytes} <= {range_first, range_bytes};
    if (!`VALID) {burst_first, burst_bytes} <= {cut_first, cut_bytes};
end

// Whether the first and the last of the beats from `address` on each hold a byte of the range.
function is_inside(input [63:0] address, input [12:0] more, input [63:0] first, input [12:0] bytes);
    reg [63:0] offset;
    begin
        offset = address - first;
        is_inside = offset < bytes && offset[12:0] + (more << LANE_BITS) - address[LANE_BITS-1:0] + 32'd4096 < bytes + 32'd4096;
    end
endfunction

always @* if (was_reset) begin
    if (bursts_inst.cutting) burst_cut: assert (
        cut_bytes <= 4096 && is_inside(bursts_inst.address, bursts_inst.more, cut_first, cut_bytes));
    if (`VALID) begin
        burst_inside: assert (is_inside(`ADDRESS, `LEN, burst_first, burst_bytes));
        burst_in_page: assert ((`ADDRESS & 12'hfff) + (`LEN << LANE_BITS) < 4096);
    end
end

channel_rules #(72) address_rules (clk, rst, was_reset, `VALID, `READY, {`ADDRESS, `LEN});
