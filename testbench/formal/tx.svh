// The builder's properties, for the end of its module.

`include "reset.svh"

// Cycles from the claim of an entry to its writing.
localparam ASSEMBLY = `WRITE_STAGE - 3;

// Bit n: the sequencer issued a packet's last beat n + 1 cycles ago.
reg [ASSEMBLY-1:0] ends_in_pipeline;
always @(posedge clk) ends_in_pipeline <= rst ? 0 : {ends_in_pipeline, issues && last_s3 && is_final};
wire [2:0] ends_in_front = {valid_s1 && last_s1, valid_s2 && last_s2, valid_s3 && last_s3};

reg [ASSEMBLY-1:0] beats_in_pipeline;
always @(posedge clk) beats_in_pipeline <= rst ? 0 : {beats_in_pipeline, issues};

reg [$bits(committed)-1:0] stored_end;
always @(posedge clk) stored_end <= rst ? 0 : committed;
wire [$bits(committed)-1:0] claimed_end = claimed, final_end = stored_end;

`include "queue.svh"

always @* if (was_reset) begin
    queue_pipeline: assert (entries_claimed == entries_stored + $countones(beats_in_pipeline));
    count_inside: assert (
        packets_inside == $countones(ends_in_front) + $countones(ends_in_pipeline) + $countones(entry_ends)
    );
end
