// All that is assumed of the inputs: the first cycle is a reset. Registers start with any value.
reg was_reset = 0;
always @(posedge clk) was_reset <= 1;
always @* if (!was_reset) assume (rst);
