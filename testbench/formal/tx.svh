// The builder's properties, for the end of its module.

`include "reset.svh"

// Cycles from the claim of an entry to its writing.
localparam ASSEMBLY = `WRITE_STAGE - 3;

// Bit n: the sequencer issued a packet's last beat n + 1 cycles ago.
reg [ASSEMBLY-1:0] ends_in_pipeline;
always @(posedge clk) ends_in_pipeline <= rst ? 0 : {ends_in_pipeline, sequencer_inst.issues && sequencer_inst.last_s3 && sequencer_inst.is_final};
wire [2:0] ends_in_front = {derive_inst.valid_s1 && derive_inst.last_s1, derive_inst.valid_s2 && derive_inst.last_s2, sequencer_inst.valid_s3 && sequencer_inst.last_s3};

reg [ASSEMBLY-1:0] beats_in_pipeline;
always @(posedge clk) beats_in_pipeline <= rst ? 0 : {beats_in_pipeline, sequencer_inst.issues};

reg [$bits(queue_inst.committed)-1:0] stored_end;
always @(posedge clk) stored_end <= rst ? 0 : queue_inst.committed;
wire [$bits(queue_inst.committed)-1:0] claimed_end = queue_inst.claimed, final_end = stored_end;

`include "queue.svh"

always @* if (was_reset) begin
    queue_pipeline: assert (entries_claimed == entries_stored + $countones(beats_in_pipeline));
    count_inside: assert (
        packets_inside == $countones(ends_in_front) + $countones(ends_in_pipeline) + $countones(entry_ends)
    );
end
