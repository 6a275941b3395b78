// The parser's properties, for the end of its module.

`include "reset.svh"

// Cycles from the input handshake to the claim of an entry, and from there to its writing.
localparam CLAIM = `CLAIM_STAGE + 1;
localparam CLOSE = `WRITE_STAGE - `CLAIM_STAGE;

// Bit n: a packet's last beat went in n + 1 cycles ago.
reg [CLAIM+CLOSE-1:0] ends_in_pipeline;
always @(posedge clk) ends_in_pipeline <= rst ? 0 : {ends_in_pipeline, packet_enters};

// The pointers as they were when the beat that is now written made its claim.
reg [2*$bits(queue_inst.entry)*CLOSE-1:0] pointers;
always @(posedge clk) pointers <= rst ? 0 : {pointers, queue_inst.entry, queue_inst.committed};
wire [$bits(queue_inst.entry)-1:0] claimed_end = queue_inst.entry, stored_end, final_end;
assign {stored_end, final_end} = pointers >> 2 * $bits(queue_inst.entry) * (CLOSE - 1);
wire [$bits(queue_inst.entry)-1:0] held_back = queue_inst.entry - queue_inst.committed, entries_committed = queue_inst.committed - queue_inst.out_head;

`include "queue.svh"

reg sink_never_paused;
always @(posedge clk) sink_never_paused <= rst || sink_never_paused && m_axis_tready;

// Cycles since a beat last went in or the sink last paused, up to the most that it takes to drain.
localparam DRAIN = CLAIM + CLOSE + DEPTH + 1;
reg [7:0] draining;
always @(posedge clk)
    if (rst || s_axis_tvalid && s_axis_tready || !m_axis_tready) draining <= 0;
    else if (draining < DRAIN) draining <= draining + 1'b1;

always @* if (was_reset) begin
    queue_previous: assert (queue_inst.previous_entry + 1'b1 == queue_inst.entry);
    queue_state: assert (!(queue_inst.payload_open && queue_inst.payload_done));
    queue_committed: assert (entries_final <= entries_committed && entries_committed <= entries_claimed);
    if (queue_inst.payload_open) queue_open: assert (held_back == 1);
    else if (queue_inst.payload_done) queue_done: assert (held_back == 1 || held_back == 2);
    else queue_idle: assert (held_back == 0 && !queue_inst.completes);

    count_inside: assert (packets_inside == $countones(ends_in_pipeline) + $countones(entry_ends));
    if (draining > CLAIM + CLOSE) drain_bound: assert (entries_final + draining <= DRAIN);
    if (draining == DRAIN) none_is_lost: assert (packets_inside == 0);

    if (`IS_IN_PORT) rate_sink: assert (sink_never_paused);
    if (sink_never_paused) begin
        rate_backlog: assert (entries_claimed <= CLOSE + 4);
        takes_every_beat: assert (s_axis_tready);
    end
end
