// Each packet in the port's buffer has a descriptor, so that none is read before it is written.
//
// The argument numbers each stored beat by its packet. It is made for any one slot of the ring, and
// may assume what it shows, of any other slot, for the cycle before: that is induction over time.

localparam SLOT_BITS = $bits(rx_buffer_inst.beats_read) - 1;
localparam LAST_BIT = $bits(rx_buffer_inst.rx_buffer_beat) - 1;
typedef logic [SLOT_BITS-1:0] slot_t;
typedef logic [SLOT_BITS:0] count_t;

count_t packets_stored, packets_begun;
always @(posedge clk) begin
    packets_stored <= rst ? 0 : packets_stored + rx_buffer_inst.rx_buffer_stored;
    packets_begun <= rst ? 0 : packets_begun + rx_buffer_inst.reads_first;
end

// A beat is fetched from the ring a stage ahead of the ports, and its packet's descriptor follows.
wire is_fetched = rx_buffer_inst.rx_buffer_valid;
wire is_mid_packet = is_fetched && !rx_buffer_inst.rx_buffer_beat[LAST_BIT];
wire is_mid_packet_out = m_recv_axis_tvalid && !m_recv_axis_tlast;
wire [$bits(rx_buffer_inst.packets_read)-1:0] descriptors_waiting = rx_buffer_inst.packets_write - rx_buffer_inst.packets_read;
count_t packets_waiting, packets_fetched, beats_used, beats_visible, next_number;
assign packets_waiting = packets_stored - packets_begun;
assign beats_used = rx_buffer_inst.beats_write - rx_buffer_inst.beats_read;
assign beats_visible = rx_buffer_inst.committed - rx_buffer_inst.beats_read;
assign packets_fetched = packets_begun + (is_fetched && !is_mid_packet_out);
assign next_number = packets_fetched - is_mid_packet;

// `place` counts from the next beat to be read.
function is_numbered_right(input slot_t place, input count_t number, input last);
    count_t packets_ahead, beats_ahead;
    packets_ahead = packets_stored - number;
    beats_ahead = beats_visible - place;
    if (place >= beats_used) is_numbered_right = 1;
    else if (place == 0 && number != next_number) is_numbered_right = 0;
    else if (place >= beats_visible) is_numbered_right = packets_ahead == 0 && !last;
    else is_numbered_right = packets_ahead != 0 && packets_ahead <= beats_ahead && (last || beats_ahead != 1);
endfunction

// What was last written to any one slot (1), and to the slot before it (0).
(* anyconst *) reg [SLOT_BITS-1:0] any_slot;
for (genvar side = 0; side < 2; side++) begin : slots
    wire [SLOT_BITS-1:0] slot = any_slot + side;
    wire [SLOT_BITS-1:0] place = slot - rx_buffer_inst.beats_read;
    wire [LAST_BIT:0] beat = rx_buffer_inst.rx_buffer_beat_ram[slot];
    reg [SLOT_BITS:0] number;
    reg last, is_written = 0;
    always @(posedge clk)
        if (rx_buffer_inst.writes && rx_buffer_inst.beats_write[SLOT_BITS-1:0] == slot)
            {is_written, number, last} <= {1'b1, packets_stored, rx3_tlast};
    wire is_right = is_numbered_right(place, number, last) && (is_written || place >= beats_used);
    wire is_kept = !is_written || beat[LAST_BIT] == last;
    wire is_read_back = !is_written || place != 0 || rx_buffer_inst.rx_buffer_beat_word[LAST_BIT] == last;
end

reg others_were_right = 1;
always @(posedge clk) others_were_right <=
    !was_reset || slots[0].is_right && is_numbered_right(0, next_number, rx_buffer_inst.rx_buffer_beat_word[LAST_BIT]);

always @* begin
    memory_keeps: assert (slots[0].is_kept && slots[1].is_kept);
    memory_reads_back: assert (slots[0].is_read_back && slots[1].is_read_back);
end

always @* if (was_reset) begin
`ifdef PROVING_DESCRIPTORS
    assume (others_were_right);
`endif
    numbered_slot: assert (slots[1].is_right);
    if (slots[1].place != 0 && slots[1].place < beats_used)
        numbered_in_turn: assert (slots[1].number == slots[0].number + slots[0].last);
    if (beats_visible == 0) numbered_when_dry: assert (!is_mid_packet && packets_fetched == packets_stored);
    if (is_mid_packet_out) numbered_without_gap: assert (is_fetched);
    numbered_as_descriptors: assert (packets_waiting == descriptors_waiting);
end
