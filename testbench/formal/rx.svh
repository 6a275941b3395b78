// The parser's properties, for the end of its module.

`include "reset.svh"

// Cycles from the input handshake to the claim of an entry, and from there to its writing.
localparam CLAIM = `CLAIM_STAGE + 1;
localparam CLOSE = `WRITE_STAGE - `CLAIM_STAGE;
localparam LAG = CLAIM + CLOSE;

wire is_quiet = !(s_axis_tvalid && s_axis_tready);
// Bit n: a packet's last beat went in n + 1 cycles ago. Each leaves this for exactly one queue.
reg [LAG-1:0] ends_in_pipeline;
wire end_is_stored = ends_in_pipeline[LAG-1];
wire [LAG-1:0] ends_diverted;
always @(posedge clk) ends_in_pipeline <= rst ? 0 : {ends_in_pipeline & ~ends_diverted, !is_quiet && s_axis_tlast};

// The pointers as they were when the beat that is now written made its claim.
wire [$bits(queue_inst.entry)-1:0] claimed_end = queue_inst.entry, stored_end, final_end;
earlier #(2 * $bits(claimed_end), CLOSE) pointers (clk, rst, {claimed_end, queue_inst.committed}, {stored_end, final_end});
wire [$bits(claimed_end)-1:0] held_back = claimed_end - queue_inst.committed, entries_committed = queue_inst.committed - queue_inst.out_head;

`include "queue.svh"

wire sinks_are_ready;
reg sinks_never_paused;
always @(posedge clk) sinks_never_paused <= rst || sinks_never_paused && sinks_are_ready;

`ifdef HAS_BYPASS
`include "rx_bypass.svh"
`else
assign ends_diverted = 0;
assign sinks_are_ready = m_axis_tready;
`endif

always @* if (was_reset) begin
    queue_previous: assert (queue_inst.previous_entry + 1'b1 == claimed_end);
    queue_state: assert (!(queue_inst.payload_open && queue_inst.payload_done));
    queue_committed: assert (entries_final <= entries_committed && entries_committed <= entries_claimed);
    if (queue_inst.payload_open) queue_open: assert (held_back == 1);
    else if (queue_inst.payload_done) queue_done: assert (held_back == 1 || held_back == 2);
    else queue_idle: assert (held_back == 0 && !queue_inst.completes);

    if (has_drained) none_is_lost: assert (!holds_a_packet && ends_in_pipeline == 0);

    if (`IS_IN_PORT) rate_sink: assert (sinks_never_paused);
    if (sinks_never_paused) begin
        rate_backlog: assert (entries_claimed <= CLOSE + 4);
        takes_every_beat: assert (s_axis_tready);
    end
end
