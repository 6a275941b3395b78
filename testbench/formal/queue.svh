// The output queue and stream of a core on a plain bus. The file that includes this one declares
// what `queue_rules` asks for: claimed_end, stored_end, final_end, end_is_stored, is_quiet and LAG.

localparam BITS = $bits(queue_inst.out_head);
localparam DEPTH = 1 << BITS;
localparam LANES = $bits(m_axis_tkeep);

function is_packed(input [LANES-1:0] keep, input last);
    is_packed = last ? (keep & (keep + 1'b1)) == 0 : &keep;
endfunction

wire [BITS-1:0] entries_claimed, entries_stored, entries_final;
wire holds_a_packet, has_drained;

// For each entry: whether it ends a packet, and whether it waits with a wrong tkeep.
wire [3*DEPTH-1:0] entry_ends;
wire [DEPTH-1:0] entry_is_wrong;
for (genvar entry_index = 0; entry_index < DEPTH; entry_index++) begin : entries
    wire [BITS-1:0] place = entry_index - queue_inst.out_head;
    wire last = `ENTRY_TLAST(entry_index);
    assign entry_ends[3*entry_index +: 3] = last;
    assign entry_is_wrong[entry_index] = place < entries_stored
        && (!is_packed(`ENTRY_TKEEP(entry_index), last) || last && place >= entries_final);
end

queue_rules #(BITS, 1, LAG) out_rules (
    clk, rst, was_reset, queue_inst.out_head, queue_inst.out_second, m_axis_tvalid, m_axis_tready,
    claimed_end, stored_end, final_end, entry_ends, {2'b0, end_is_stored}, {2'b0, m_axis_tlast}, is_quiet,
    entries_claimed, entries_stored, entries_final, holds_a_packet, has_drained
);

always @* if (was_reset) begin
    keep_stored: assert (entry_is_wrong == 0);
    if (m_axis_tvalid) keep_is_packed: assert (is_packed(m_axis_tkeep, m_axis_tlast));
end

channel_rules #($bits(`M_PAYLOAD)) m_axis_rules (
    clk, rst, was_reset, m_axis_tvalid, m_axis_tready, `M_PAYLOAD
);
