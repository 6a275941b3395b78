// The C interface of one model. PORTS(X) lists its ports and PORT_TABLE describes them.

namespace {
struct Instance {
    VerilatedContext context;
    Vtop* top = nullptr;
    char error[256] = "";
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
    Verilated::threadContextp(&self->context);
    try {
        self->top->eval();
    } catch (const std::exception& error) {
        std::snprintf(self->error, sizeof self->error, "%s", error.what());
        return self->error;
    }
    return self->context.gotFinish() ? "the design called $finish, $stop or $fatal" : nullptr;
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
