// What RoCE adds to the parser's properties: the frames that leave on the bypass.

localparam BYPASS_BITS = $bits(bypass_inst.bypass_head);
typedef logic [BYPASS_BITS-1:0] bypass_t;

// The stream is chosen in stage 2.
assign ends_diverted = {ends_in_pipeline[2] && !bypass_inst.is_rdma_s2, 2'b0};
assign sinks_are_ready = m_axis_tready && m_bypass_axis_tready;

// The beats so far of the frames in stages 0 and 2, up to more than the parser tells apart.
reg [4:0] beats_s0;
wire [4:0] beats_s2;
always @(posedge clk)
    if (rst) beats_s0 <= 0;
    else if (decode_inst.valid_s0) beats_s0 <= decode_inst.last_s0 ? 5'd0 : beats_s0 + !(&beats_s0);
earlier #(5, 2) beats (clk, rst, beats_s0, beats_s2);

bypass_t bypass_written, bypass_final, bypass_claimed, bypass_stored, bypass_open, bypass_ready_to_leave;
wire bypass_end_is_stored, bypass_has_drained;
earlier #(2 * BYPASS_BITS + 1, 1) bypass_pointers (
    clk, rst, {bypass_inst.bypass_entry, bypass_inst.bypass_released, ends_diverted[2]},
    {bypass_written, bypass_final, bypass_end_is_stored}
);
assign bypass_open = bypass_inst.bypass_entry - bypass_inst.bypass_released;

wire [(3 << BYPASS_BITS) - 1:0] bypass_ends;
wire [(1 << BYPASS_BITS) - 1:0] is_open_and_ended;
for (genvar entry_index = 0; entry_index < 1 << BYPASS_BITS; entry_index++) begin : bypass_entries
    wire [BYPASS_BITS-1:0] place = entry_index - bypass_final, open = bypass_written - bypass_final;
    assign bypass_ends[3*entry_index +: 3] = `BYPASS_TLAST(entry_index);
    assign is_open_and_ended[entry_index] = place < open && `BYPASS_TLAST(entry_index);
end

wire holds_a_frame;
queue_rules #(BYPASS_BITS, 1, 4) bypass_rules (
    clk, rst, was_reset, bypass_inst.bypass_head, bypass_inst.bypass_second, m_bypass_axis_tvalid, m_bypass_axis_tready,
    bypass_inst.bypass_entry, bypass_final, bypass_final, bypass_ends, {2'b0, bypass_end_is_stored},
    {2'b0, m_bypass_axis_tlast}, is_quiet, bypass_claimed, bypass_stored, bypass_ready_to_leave, holds_a_frame, bypass_has_drained
);

channel_rules #($bits(`M_BYPASS_PAYLOAD)) m_bypass_rules (
    clk, rst, was_reset, m_bypass_axis_tvalid, m_bypass_axis_tready, `M_BYPASS_PAYLOAD
);

always @* if (was_reset) begin
    queue_position: assert (decode_inst.position_s0 == $bits(decode_inst.position_s0)'(1 << beats_s0));
    queue_undecided: assert (bypass_open <= (beats_s2 <= `UNDECIDED_BEATS ? beats_s2 : 0));
    queue_released: assert (bypass_stored + bypass_open <= bypass_claimed);
    count_open: assert (is_open_and_ended == 0);
    if (bypass_has_drained) none_is_lost_on_the_bypass: assert (!holds_a_frame);
    if (sinks_never_paused) rate_bypass: assert (bypass_claimed <= `UNDECIDED_BEATS + 3);
end
