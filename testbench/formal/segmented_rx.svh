// The segmented parser's properties, for the end of its module.

`include "reset.svh"

localparam BITS = $bits(queue_inst.queue_head);
localparam LANES = $bits(m_axis_tuser_ena);
// Cycles from the input handshake to the marks of the user side, from there to their writing, and
// from there to that of the verdicts.
localparam MARKS = `MARKS_STAGE;
localparam WRITE = `WRITE_DELAY;
localparam JUDGE = `JUDGE_DELAY - WRITE;

wire is_quiet = !(s_axis_tvalid && s_axis_tready);
wire [BITS-1:0] tail = queue_inst.entries_inst.queue_tail, judged_tail;
earlier #(BITS, JUDGE) tails (clk, rst, tail, judged_tail);
wire [BITS-1:0] held_back = judged_tail - queue_inst.committed;

wire [2:0] ends_marked = align_inst.any_out ? $countones(align_inst.out_eop) : 0;
wire [2:0] ends_stored;
earlier #(3, WRITE) ends (clk, rst, ends_marked, ends_stored);

wire [(3 << BITS) - 1:0] entry_ends;
for (genvar entry_index = 0; entry_index < 1 << BITS; entry_index++) begin : entries
    wire [LANES-1:0] marks = `ENTRY_EOP(entry_index);
    assign entry_ends[3*entry_index +: 3] = $countones(marks);
end

wire [BITS-1:0] entries_claimed, entries_stored, entries_final;
wire [2:0] ends_out = $countones(m_axis_tuser_eop);
wire holds_a_packet, has_drained;
queue_rules #(BITS, LANES, MARKS + WRITE + JUDGE + 1) out_rules (
    clk, rst, was_reset, queue_inst.queue_head, queue_inst.queue_second, m_axis_tvalid, m_axis_tready,
    tail, tail, queue_inst.committed, entry_ends, ends_stored, ends_out, is_quiet,
    entries_claimed, entries_stored, entries_final, holds_a_packet, has_drained
);

channel_rules #($bits(`M_PAYLOAD)) m_axis_rules (
    clk, rst, was_reset, m_axis_tvalid, m_axis_tready, `M_PAYLOAD
);

wire sinks_are_ready;
reg sinks_never_paused;
always @(posedge clk) sinks_never_paused <= rst || sinks_never_paused && sinks_are_ready;

`ifdef HAS_BYPASS
assign sinks_are_ready = m_axis_tready && m_bypass_axis_tready;

wire [BITS-1:0] bypass_tail = bypass_inst.bypass_tail, bypass_claimed;
queue_rules #(BITS) bypass_rules (
    .clk, .rst, .was_reset, .head(bypass_inst.bypass_head), .second(bypass_inst.bypass_second),
    .valid(m_bypass_axis_tvalid), .ready(m_bypass_axis_tready),
    .claimed_end(bypass_tail), .stored_end(bypass_tail), .final_end(bypass_tail), .entries_claimed(bypass_claimed),
    .entry_ends(0), .ends_stored(3'd0), .ends_out(3'd0), .is_quiet(1'b0)
);
channel_rules #($bits(`M_BYPASS_PAYLOAD)) m_bypass_rules (
    clk, rst, was_reset, m_bypass_axis_tvalid, m_bypass_axis_tready, `M_BYPASS_PAYLOAD
);
always @* if (was_reset && sinks_never_paused) rate_bypass: assert (bypass_claimed <= 2);
`else
assign sinks_are_ready = m_axis_tready;
`endif

always @* if (was_reset) begin
    queue_judged: assert (queue_inst.judged_tail == judged_tail);
    queue_held_back: assert (held_back <= 1 && entries_final + held_back <= entries_stored);
    if (sinks_never_paused) begin
        rate_backlog: assert (entries_claimed <= JUDGE + 4);
        takes_every_beat: assert (s_axis_tready);
    end
end
