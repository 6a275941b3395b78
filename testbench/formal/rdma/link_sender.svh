// No packet is picked for the wire unless its VL has the credits, by a count that is kept here.

`include "reset.svh"

reg [2:0] was_lost;
reg [12:0] own_before;
reg own_stands, own_is_gone;
always @(posedge clk) begin
    was_lost <= {was_lost, is_lost || rst};
    own_before <= {own_lanes, own_words};
    own_stands <= !rst && own_waits && !(is_picked && next_is_own);
    own_is_gone <= rst || is_picked && next_is_own;
end

// What the link's state and the view of the services' frames promise.
always @* if (was_reset) begin
    if (is_lost || |was_lost[1:0]) assume (!is_active);
    if (was_lost[0] && !was_lost[1]) assume (is_lost);
    assume (!(&own_lanes));
    if (!own_waits || own_is_vl15) assume (own_lanes == 0);
    if (own_stands) assume (own_waits && {own_lanes, own_words} == own_before);
    if (own_is_gone) assume (!own_waits);
end

`define ONE_HOT(bits) (bits != 0 && (bits & bits - 1'b1) == 0)
always @* if (was_reset) begin
    turns_are_single: assert (
        `ONE_HOT(arbitration_inst.high_place) && !(&arbitration_inst.high_lane)
        && `ONE_HOT(arbitration_inst.low_place) && !(&arbitration_inst.low_lane)
        && !(&arbitration_inst.last_lane));
end

`define LANE(vl, valid, words, fctbs, fccl, kept, agrees, bounded) \
    reg [11:0] sent``vl, limit``vl; \
    reg [10:0] words``vl; \
    reg stands``vl; \
    wire goes``vl = is_picked && !next_is_discarded && (next_queue[vl] || next_is_own && own_lanes[vl]); \
    wire [11:0] credits``vl = limit``vl - sent``vl, offered``vl = fccl_d2 - sent``vl; \
    wire [13:0] blocks``vl = ({next_is_own ? own_words : words, 2'b10} + 14'd63) >> 6; \
    always @(posedge clk) begin \
        if (goes``vl) sent``vl <= sent``vl + blocks``vl; \
        if (flow_control_lanes[vl]) limit``vl <= fccl_d2; \
        if (rst || is_lost) {sent``vl, limit``vl} <= 0; \
        {stands``vl, words``vl} <= {!rst && valid && !(is_picked && next_queue[vl]), words}; \
    end \
    always @* if (was_reset) begin \
        if (stands``vl) assume (valid && words == words``vl); \
        if (flow_control_lanes[vl]) assume (offered``vl >= credits``vl && offered``vl <= 2048); \
        agrees: assert (fctbs == sent``vl && fccl == limit``vl); \
        bounded: assert (credits``vl <= 2048); \
        if (goes``vl && !is_lost) kept: assert (blocks``vl <= credits``vl); \
    end

// A queue's offer stands until it is taken. The peer takes no credits back, and offers at most 2048.
`LANE(0, vl0_packets_valid, vl0_packets_words, vl0_fctbs, vl0_fccl, credits_kept0, credits_agree0, credits_within0)
`LANE(1, vl1_packets_valid, vl1_packets_words, vl1_fctbs, vl1_fccl, credits_kept1, credits_agree1, credits_within1)
