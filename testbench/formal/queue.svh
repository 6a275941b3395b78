// The output queue and stream of a core. The file that includes this one declares:
//   claimed_end  the position after the newest entry that is claimed
//   stored_end   the same for those that are in the memory
//   final_end    the same for those that will not be written again

localparam BITS = $bits(queue_inst.out_head);
localparam DEPTH = 1 << BITS;
localparam LANES = $bits(m_axis_tkeep);

wire [BITS-1:0] entries_claimed = claimed_end - queue_inst.out_head;
wire [BITS-1:0] entries_stored = stored_end - queue_inst.out_head;
wire [BITS-1:0] entries_final = final_end - queue_inst.out_head;

function is_packed(input [LANES-1:0] keep, input last);
    is_packed = last ? (keep & (keep + 1'b1)) == 0 : &keep;
endfunction

// For each entry that waits: whether it ends a packet, and whether its tkeep is wrong.
wire [DEPTH-1:0] entry_ends, entry_is_wrong;
for (genvar entry_index = 0; entry_index < DEPTH; entry_index++) begin : entries
    wire [BITS-1:0] place = entry_index - queue_inst.out_head;
    wire waits = place < entries_stored;
    wire last = `ENTRY_TLAST(entry_index);
    assign entry_ends[entry_index] = waits && last;
    assign entry_is_wrong[entry_index] = waits
        && (!is_packed(`ENTRY_TKEEP(entry_index), last) || last && place >= entries_final);
end

reg [7:0] packets_inside;
wire packet_enters = s_axis_tvalid && s_axis_tready && s_axis_tlast;
wire packet_leaves = m_axis_tvalid && m_axis_tready && m_axis_tlast;
always @(posedge clk) packets_inside <= rst ? 0 : packets_inside + packet_enters - packet_leaves;

always @* if (was_reset) begin
    queue_second: assert (queue_inst.out_second == queue_inst.out_head + 1'b1);
    queue_order: assert (entries_final <= entries_stored && entries_stored <= entries_claimed);
    if (queue_inst.out_valid) queue_valid: assert (entries_final != 0);
    keep_stored: assert (entry_is_wrong == 0);
    if (m_axis_tvalid) keep_is_packed: assert (is_packed(m_axis_tkeep, m_axis_tlast));
    if (packet_leaves) none_is_invented: assert (packets_inside != 0);
end

channel_rules #($bits(`M_PAYLOAD)) m_axis_rules (
    clk, rst, was_reset, m_axis_tvalid, m_axis_tready, `M_PAYLOAD
);
