// A request is granted only by an entry that has its key, its QP's domain, its right and all its bytes.

`include "reset.svh"
`include "packet.svh"

// Both are so by construction in the queue before this part.
always @* assume (is_mtu(descriptors_mtu) && descriptors_is_datagram == (descriptors_opcode[7:5] == 3));

`define IS_ONE_KIND(s) ( \
    s``_is_send + s``_is_write + s``_is_read + s``_is_atomic + s``_writes_word + s``_is_flush + s``_acknowledges \
        + s``_is_data + 4'd0 == s``_is_known \
    && (!s``_invalidates || s``_is_send) && is_mtu(s``_mtu) \
    && (!(s``_is_read || s``_is_atomic || s``_writes_word || s``_is_flush) || s``_is_first && !s``_is_datagram) \
    && s``_last == s``_dma_len - 32'd1 && s``_is_empty == (s``_dma_len == 0))

wire is_word2 = check2_is_atomic || check2_writes_word;
always @* if (was_reset) begin
    if (check1_valid) sane_stage1: assert (`IS_ONE_KIND(check1)
        && (check1_has_reth || !check1_is_read && !(check1_is_write && check1_is_first)));
    if (check2_valid) sane_stage2: assert (`IS_ONE_KIND(check2)
        && check2_bytes == (is_word2 ? 8 : check2_dma_len)
        && (check2_has_key || !is_word2 && !check2_is_flush
            && (check2_is_empty || !check2_is_read && !(check2_is_write && check2_is_first)))
        && (check2_is_malformed || !(check2_has_payload && (check2_is_read || check2_is_atomic || check2_is_flush))
            && (!check2_writes_word || check2_dma_len == 8 && check2_length == 8)));
    if (check3_valid) sane_stage3: assert (`IS_SANE(check3));
    if (check4_valid) sane_stage4: assert (`IS_SANE(check4));
end

// The entry as stage 2 read it, and what the packet asked for, follow the packet.
reg [63:0] va3, base3, length3, address3, va4, base4, length4, address4;
reg [2:0] rights3, rights4;
reg is_named3, is_named4;
always @(posedge clk) begin
    if (!check3_valid) begin
        {va3, base3, rights3} <= {check2_va, region_va0, region_va1, region_control[2:0]};
        {length3, address3} <= {region_length0, region_length1, region_address0, region_address1};
        is_named3 <= region_control[21] && region_r_key == check2_key && region_control[20:5] == check2_qp_access[18:3];
    end
    if (check4_loads)
        {va4, base4, length4, address4, rights4, is_named4} <= {va3, base3, length3, address3, rights3, is_named3};
end

`define STORES(s) (s``_request_is_write || s``_request_is_answered && s``_has_payload)
`define TOUCHES(s) (!s``_request_is_malformed && (s``_request_is_read || s``_request_is_atomic || `STORES(s)))
`define BYTES(s) (s``_request_is_atomic ? 32'd8 : s``_request_dma_len)
`define HAS_RIGHTS(s, rights) (({s``_request_is_atomic, `STORES(s), s``_request_is_read} & ~rights) == 0)

wire [63:0] offset4 = va4 - base4;
always @* if (was_reset) begin
    if (check3_valid && `TOUCHES(check3)) grant_stage3: assert (
        !check3_has_no_range && check3_request_address == address3
        && check3_offset == {1'b0, va3} - base3 && check3_slack == {1'b0, length3} - `BYTES(check3)
        && (!check3_is_allowed || is_named3 && `HAS_RIGHTS(check3, rights3)));
    if (check4_valid && `TOUCHES(check4) && check4_request_is_granted) begin
        grant_key: assert (is_named4 && `HAS_RIGHTS(check4, rights4));
        grant_range: assert (va4 >= base4 && {1'b0, offset4} + `BYTES(check4) <= length4);
        grant_address: assert (check4_request_address == address4 + offset4);
    end
end

`include "offer.svh"
channel_rules #($bits(`OFFER)) offer_rules (clk, rst, was_reset, check4_valid, check4_ready, `OFFER);
