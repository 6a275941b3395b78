    // The sources.

    // The packet of each input that has words left, and how many of them have been offered.
    integer sending [0:1], offered [0:1];
    reg [1:0] taken;
    reg any_taken;

    task drive(input integer stream);
        integer lane, slot, last_start;
        reg paused, first, last;
        reg [LANES-1:0] enable, starts, ends;
        reg [LANES*BYTES-1:0] keep;
        reg [LANES*BYTES*8-1:0] data;
        reg [LANES*S_BITS-1:0] fields;
        reg [WORD_BITS-1:0] word;
        reg [S_BITS-1:0] mask, shared;
        begin
            {enable, starts, ends, keep, data, fields} = x_inputs ? {NOISE_BITS{1'bx}} : noise;
            paused = pauses(stream, idle_percent, idle_longest);
            s_valid[stream] = !paused && sending[stream] <= final_packet;
            if (s_valid[stream]) enable = 0;
            last_start = -2;
            for (lane = 0; lane < LANES && s_valid[stream]; lane = lane + 1) begin
                first = offered[stream] == 0;
                paused = 0;
                if (first && lane != 0) paused = below(100) < idle_percent;
                // A pair has header ports for one packet.
                if (first && S_PER_PAIR != 0 && stream == 0 && last_start / 2 == lane / 2) paused = 1;
                if (!paused && sending[stream] <= final_packet) begin
                    look_up(sending[stream]);
                    word = in_words[in_first + offered[stream]];
                    last = word[9*BYTES];
                    {enable[lane], starts[lane], ends[lane]} = {1'b1, first && !unmarked, last};
                    keep[lane*BYTES +: BYTES] = word[8*BYTES +: BYTES];
                    // A parser may read the headers of a packet that is cut short from its masked lanes.
                    if (IS_PARSER && (out_count == 0 || bypass)) data[lane*BYTES*8 +: BYTES*8] = noise;
                    data[lane*BYTES*8 +: BYTES*8] = blend_data(data[lane*BYTES*8 +: BYTES*8], word);
                    if (first || last) begin
                        mask = s_mask(s_defined) & ({S_BITS{first}} & ~S_WITH_LAST | {S_BITS{last}} & S_WITH_LAST);
                        shared = mask & S_PER_PAIR;
                        slot = lane / 2 * 2;
                        fields[lane*S_BITS +: S_BITS] = blend(fields[lane*S_BITS +: S_BITS], mask & ~shared);
                        fields[slot*S_BITS +: S_BITS] = blend(fields[slot*S_BITS +: S_BITS], shared);
                    end
                    if (first) last_start = lane;
                    offered[stream] = last ? 0 : offered[stream] + 1;
                    if (last) sending[stream] = next_packet(sending[stream] + 1, INPUTS == 2 ? stream : 2);
                end
            end
            s_enable[stream] = enable;
            s_start[stream] = starts;
            s_end[stream] = ends;
            s_keep[stream] = keep;
            s_data[stream] = data;
            s_fields[stream] = fields;
        end
    endtask

    function [S_BITS-1:0] blend(input [S_BITS-1:0] undefined, input [S_BITS-1:0] mask);
        blend = undefined & ~mask | s_values & mask;
    endfunction

    function [BYTES*8-1:0] blend_data(input [BYTES*8-1:0] undefined, input [WORD_BITS-1:0] word);
        blend_data = undefined & ~kept_bits(word[8*BYTES +: BYTES]) | word[8*BYTES-1:0];
    endfunction
