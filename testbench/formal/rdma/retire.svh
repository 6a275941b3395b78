// A reply reads from the address that the last earlier decision noted for its entry.

`include "reset.svh"

(* anyconst *) reg [$bits(retire1_qp)+$bits(retire1_entry)-1:0] place;
reg [63:0] noted, noted2;
reg is_noted, is_watched2;
always @(posedge clk) begin
    if (goes && retire1_note_present && {retire1_qp, retire1_note_entry} == place)
        {is_noted, noted} <= {!retire1_note_is_atomic, retire1_note_address};
    if (rst) is_noted <= 0;
    {is_watched2, noted2} <= {!rst && is_noted && {retire1_qp, retire1_entry} == place, noted};
end

always @* if (was_reset) begin
    if (is_noted) note_is_kept: assert (reply_word_ram[place] == noted);
    if (is_watched2) note_is_read: assert (reply_word == noted2);
end
