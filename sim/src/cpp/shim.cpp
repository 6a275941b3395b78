// The C interface of one model. PORTS(X) lists its ports and PORT_TABLE describes them.

#undef while

namespace {
struct Instance {
    VerilatedContext context;
    Vtop* top = nullptr;
    // Initial blocks may fill large memories, so the first evaluation may loop for longer.
    long most_loops = 300'000'000;
    std::string error;
};
}

#pragma GCC visibility push(default)
extern "C" {

const char* ibforge_ports() { return PORT_TABLE; }

Instance* ibforge_new(int seed, void** ports) {
    Instance* self = new Instance;
    Verilated::threadContextp(&self->context);
    self->context.threads(1);
    self->context.fatalOnError(false);
    self->context.traceEverOn(VM_TRACE);
    self->context.randReset(2);
    self->context.randSeed(seed);
    self->top = new Vtop{&self->context};
#define ADDRESS(name) *ports++ = &self->top->name;
    PORTS(ADDRESS)
    return self;
}

// Null, or why the model cannot go on.
const char* ibforge_eval(Instance* self) {
    if (!self->error.empty()) return self->error.c_str();
    Verilated::threadContextp(&self->context);
    guards::loops_left = self->most_loops;
    self->most_loops = 10'000'000;
    try {
        self->top->eval();
        if (self->context.gotFinish()) self->error = "the design ended the simulation";
    } catch (const std::exception& error) {
        self->error = error.what();
    }
    guards::loops_left = LONG_MAX;
    guards::flush();
    return self->error.empty() ? nullptr : self->error.c_str();
}

void ibforge_trace(Instance* self, void* vcd) {
#if VM_TRACE
    Verilated::threadContextp(&self->context);
    self->top->trace(static_cast<VerilatedVcdC*>(vcd), 99);
#endif
}

void ibforge_delete(Instance* self) {
    Verilated::threadContextp(&self->context);
    delete self->top;
    delete self;
}
}
#pragma GCC visibility pop
