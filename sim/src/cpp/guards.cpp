// Comes before Verilator's code for a model, and turns each way in which a design can end or hang
// the process into an exception that says why. Macros do it, so it holds with either runtime.

#include <climits>
#include <stdexcept>
#include <string>
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace guards {

// A design's last message is held back, since it is the reason if the design then stops.
static thread_local std::string said;
static thread_local long loops_left = LONG_MAX;

// Standard output belongs to the caller, who may be printing JSON.
static void flush() {
    if (said.empty()) return;
    std::fwrite(said.data(), 1, said.size(), stderr);
    said.clear();
}

static void say(const std::string& text) {
    flush();
    said = text;
}

// Takes the message of an assertion, $error or $fatal out of what was said.
static std::string reason() {
    for (const std::string mark : {"] %Error: ", "] %Fatal: "}) {
        const size_t at = said.rfind(mark);
        if (at == std::string::npos) continue;
        const std::string reason = said.substr(at + mark.size());
        said.resize(std::min(at, said.rfind('[', at)));
        return reason;
    }
    return "";
}

[[noreturn]] static void end(const char* file, int line, const char* task) {
    throw std::runtime_error{std::string{file} + ":" + std::to_string(line) + ": the design called " + task};
}

static void stop(const char* file, int line, const char*, bool = true) {
    const std::string why = reason();
    if (why.empty()) end(file, line, "$stop");
    // Registers start with random bits, which break a `unique` or `priority` in a sound design.
    for (const char* words : {"case, but non", "case, but multiple", "'unique if' statement"}) {
        if (why.find(words) != std::string::npos) return;
    }
    throw std::runtime_error{why};
}

[[noreturn]] static void hang() {
    throw std::runtime_error{"hang: a loop in the design goes round and round while no time passes"};
}

static inline void count_loop() {
    if (--loops_left < 0) hang();
}

}

// The first two are one function, in earlier and later Verilators.
#define VL_WRITEF(...) guards::say(VL_SFORMATF_NX(__VA_ARGS__))
#define VL_WRITEF_NX(...) guards::say(VL_SFORMATF_N_NX(__VA_ARGS__))
#define VL_STOP_MT guards::stop
#define VL_FINISH_MT(file, line, scope) guards::end(file, line, "$finish")
// Verilator writes every loop of a design with `while`. A count, unlike a clock, repeats exactly.
#define while(...) while (guards::count_loop(), (__VA_ARGS__))
