    wire board_clk, feedback, pll_clk;
    @BUFFER@
    // @CLOCK_MHZ@ MHz in, @CORE_MHZ@ MHz out
    MMCME4_BASE #(
        .CLKIN1_PERIOD(@CLOCK_NS@),
        .DIVCLK_DIVIDE(@INPUT_DIVIDE@),
        .CLKFBOUT_MULT_F(@MULTIPLY@),
        .CLKOUT0_DIVIDE_F(@OUTPUT_DIVIDE@.000)
    ) pll (
        .CLKIN1(board_clk),
        .CLKFBIN(feedback),
        .CLKFBOUT(feedback),
        .CLKOUT0(pll_clk),
        .LOCKED(locked),
        .RST(1'b0),
        .PWRDWN(1'b0)
    );
    BUFG clock_tree (.I(pll_clk), .O(core_clk));
