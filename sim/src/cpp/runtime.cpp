// Verilator's runtime as one library, shared by every model.

#include <cerrno>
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

// Keeps a write error for the caller. Verilator's own writer would stop with its locks held.
struct Waves : VerilatedVcdFile {
    int error = 0;
    VerilatedVcdC vcd{this};

    ~Waves() override { vcd.close(); }

    ssize_t write(const char* bytes, ssize_t count) override {
        if (error) return count;
        const ssize_t written = VerilatedVcdFile::write(bytes, count);
        if (written >= 0 || errno == EAGAIN || errno == EINTR) return written;
        error = errno;
        return count;
    }
};

extern "C" {

Waves* ibforge_vcd_new(VerilatedVcdC** vcd) {
    Waves* waves = new Waves;
    *vcd = &waves->vcd;
    return waves;
}

// This and the next return an errno, or 0.
int ibforge_vcd_open(Waves* waves, const char* path) {
    waves->vcd.open(path);
    return waves->vcd.isOpen() ? waves->error : errno;
}

// It writes at once: an error that waited for the destructor could be told to nobody.
int ibforge_vcd_dump(Waves* waves, uint64_t time) {
    waves->vcd.dump(time);
    waves->vcd.flush();
    return waves->error;
}

void ibforge_vcd_delete(Waves* waves) { delete waves; }
}
