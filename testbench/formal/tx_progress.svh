// The builder cannot hang. A stall may last for ever, so the lemmas say all that a waiting stage holds.

// The sequencer's rows: the beats of headers alone, the one in which the payload starts, and two more.
localparam ROWS = $bits(sequencer_inst.row), LEAD = ROWS - 3, WORDS = $bits(s_axis_tkeep) / 4;

// The output beats in which a packet's headers and its trailer end.
wire [7:0] start_1 = derive_inst.with_extended / WORDS, end_1 = derive_inst.with_extended_2 / WORDS;
wire [7:0] start_2 = derive_inst.header_words_s2 / WORDS, end_2 = derive_inst.end_word_s2 / WORDS;

// A builder without fits_s2 has a beat of headers alone in every packet.
function is_placed(input [7:0] start, input [7:0] finish);
`ifdef HAS_FITS
    is_placed = start <= LEAD && start <= finish && finish <= start + 2;
`else
    is_placed = start != 0 && start <= LEAD && start <= finish && finish <= start + 2;
`endif
endfunction

// The next beat to leave a stage is not a first one.
wire is_within_1 = derive_inst.valid_s1 ? !derive_inst.first_s1 : !derive_inst.is_first;
wire is_within_2 = derive_inst.valid_s2 ? !derive_inst.first_s2 : is_within_1;
wire [1:0] starts_in_front = {derive_inst.valid_s1 && derive_inst.first_s1, derive_inst.valid_s2 && derive_inst.first_s2};

wire [ROWS-1:0] at_row = sequencer_inst.row, final_row = sequencer_inst.stop_row_s3 << LEAD;

wire has_work = s_axis_tvalid || derive_inst.valid_s1 || derive_inst.valid_s2 || sequencer_inst.valid_s3;
`ifdef HAS_BYPASS
// Only its source can end a frame that has begun.
wire awaits_bypass = sequencer_inst.bypass_open && !s_bypass_axis_tvalid;
`else
wire awaits_bypass = 0;
`endif

// The cycles for which it has owed a beat to a queue with room, and the beats that one input beat has given.
reg [3:0] owing;
reg [4:0] beats_of_one;
always @(posedge clk) begin
    owing <= rst || !has_work || !is_quiet || !queue_inst.has_room || awaits_bypass ? 0 : owing + 1'b1;
    beats_of_one <= rst || sequencer_inst.retires ? 0 : beats_of_one + sequencer_inst.issues;
end

always @* if (was_reset) begin
    if (derive_inst.valid_s1 || is_within_1) placed_1: assert (is_placed(start_1, end_1));
    if (derive_inst.valid_s2 || is_within_2) placed_2: assert (is_placed(start_2, end_2));
    if (is_within_1) placed_alike: assert (start_2 == start_1 && end_2 == end_1);
    if (is_within_2) placed_spill: assert (sequencer_inst.no_spill_s3 == (start_2 == end_2));
`ifdef HAS_FITS
    if (derive_inst.valid_s2) placed_fits: assert (derive_inst.fits_s2 == {end_2 == 0, start_2 == 0});
`endif
`ifdef HAS_RANKS
    placed_fields: assert ($countones({derive_inst.fields_free, starts_in_front}) == 1);
`endif

    if (sequencer_inst.valid_s3) begin
        rows_lead_on: assert ($onehot(at_row) && $onehot(final_row) && at_row <= final_row);
        rows_end: assert (sequencer_inst.is_final == (at_row == final_row));
        rows_given: assert (at_row >> beats_of_one);
`ifdef HAS_FINAL_FOLLOWS
        rows_foreseen: assert (sequencer_inst.final_follows == (at_row == final_row >> 1));
`endif
    end else begin
        rows_idle: assert (sequencer_inst.is_final && beats_of_one == 0);
    end

    hangs_never: assert (owing <= 8);
    hangs_on_no_beat: assert (beats_of_one < ROWS);
end
