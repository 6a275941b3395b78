// Verilator's runtime as one library, shared by every model.

#include <cstdio>
#include <stdexcept>
#include <string>

// Standard output belongs to the caller, who may be printing JSON.
#define VL_PRINTF(...) std::fprintf(stderr, __VA_ARGS__)
#define VL_VPRINTF(format, args) std::vfprintf(stderr, format, args)
#define VL_USER_FATAL

#include "verilated.cpp"
#include "verilated_threads.cpp"
#include "verilated_vcd_c.cpp"

// The shim turns this into an error; Verilator's own version aborts the process.
void vl_fatal(const char* file, int line, const char*, const char* message) {
    throw std::runtime_error{std::string{file ? file : ""} + ":" + std::to_string(line) + ": " + message};
}

extern "C" {

void* ibforge_vcd_new() { return new VerilatedVcdC; }

bool ibforge_vcd_open(VerilatedVcdC* vcd, const char* path) {
    vcd->open(path);
    return vcd->isOpen();
}

bool ibforge_vcd_dump(VerilatedVcdC* vcd, uint64_t time) {
    try {
        vcd->dump(time);
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

void ibforge_vcd_delete(VerilatedVcdC* vcd) {
    try {
        vcd->close();
        delete vcd;
    } catch (const std::exception&) {
    }
}
}
