    (* FREQUENCY_PIN_CLKI = "@CLOCK_MHZ@", FREQUENCY_PIN_CLKOP = "@CORE_MHZ@" *)
    (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
    EHXPLLL #(
        .CLKI_DIV(@INPUT_DIVIDE@),
        .CLKFB_DIV(@FEEDBACK_DIVIDE@),
        .CLKOP_DIV(@OUTPUT_DIVIDE@),
        .CLKOP_CPHASE(@PHASE@),
        .CLKOP_ENABLE("ENABLED"),
@SECOND@        .FEEDBK_PATH("CLKOP")
    ) pll (
        .CLKI(clk),
        .CLKFB(@FIRST@),
        .CLKOP(@FIRST@),
@SECOND_PIN@        .LOCK(locked),
        .RST(1'b0),
        .STDBY(1'b0)
    );
