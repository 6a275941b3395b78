// The segmented builder's properties, for the end of its module.

`include "reset.svh"

localparam BITS = $bits(queue_inst.out_head);

// A row is written some cycles after its claim, and its CRCs later still.
wire [BITS-1:0] claimed_end = queue_inst.claimed, stored_end, final_end;
earlier #(BITS, `ROW_DELAY) rows (clk, rst, claimed_end, stored_end);
earlier #(BITS, `CRC_DELAY - `ROW_DELAY) crcs (clk, rst, stored_end, final_end);

queue_rules #(BITS) out_rules (
    .clk, .rst, .was_reset, .head(queue_inst.out_head), .second(queue_inst.out_second),
    .valid(m_axis_tvalid), .ready(m_axis_tready), .claimed_end, .stored_end, .final_end,
    .entry_ends(0), .ends_stored(3'd0), .ends_out(3'd0), .is_quiet(1'b0)
);

channel_rules #($bits(`M_PAYLOAD)) m_axis_rules (
    clk, rst, was_reset, m_axis_tvalid, m_axis_tready, `M_PAYLOAD
);

always @* if (was_reset) queue_pipeline: assert (queue_inst.out_tail == stored_end && queue_inst.crcs_tail == final_end);
