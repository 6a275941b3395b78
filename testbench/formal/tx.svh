// The builder's properties, for the end of its module.

`include "reset.svh"

// Cycles from the claim of an entry to its writing.
localparam LAG = `WRITE_STAGE - 3;

wire packet_enters = s_axis_tvalid && s_axis_tready && s_axis_tlast;
wire packet_is_issued = sequencer_inst.issues && sequencer_inst.last_s3 && sequencer_inst.is_final;
wire [2:0] ends_in_front = {derive_inst.valid_s1 && derive_inst.last_s1, derive_inst.valid_s2 && derive_inst.last_s2, sequencer_inst.valid_s3 && sequencer_inst.last_s3};
reg [2:0] packets_in_front;
always @(posedge clk) packets_in_front <= rst ? 0 : packets_in_front + packet_enters - packet_is_issued;

`ifdef HAS_BYPASS
wire passes = s_bypass_axis_tvalid && s_bypass_axis_tready, frame_passes = passes && s_bypass_axis_tlast;
`else
wire passes = 0, frame_passes = 0;
`endif

wire is_quiet = !sequencer_inst.issues && !passes;
wire end_is_stored;
wire [$bits(queue_inst.claimed)-1:0] claimed_end = queue_inst.claimed, committed_end, stored_end, final_end = stored_end;
earlier #(1, LAG) ends (clk, rst, packet_is_issued || frame_passes, end_is_stored);
earlier #($bits(claimed_end), LAG - 1) claims (clk, rst, claimed_end, committed_end);
earlier #($bits(claimed_end), 1) writes (clk, rst, queue_inst.committed, stored_end);

`include "queue.svh"

`ifdef HAS_BYPASS
`ifdef PROVING_TKEEP
// The bypass sends its frames as they are.
always @* if (s_bypass_axis_tvalid) assume (is_packed(s_bypass_axis_tkeep, s_bypass_axis_tlast));
`endif
`endif

`include "tx_progress.svh"

wire [BITS-1:0] entries_committed = committed_end - queue_inst.out_head;
always @* if (was_reset) begin
    queue_pipeline: assert (queue_inst.committed == committed_end);
    queue_committed: assert (entries_stored <= entries_committed && entries_committed <= entries_claimed);
    count_front: assert (packets_in_front == $countones(ends_in_front));
    if (has_drained) none_is_lost: assert (!holds_a_packet && queue_inst.has_room);
end
