// Moves words between a pipe and the ports of a Verilated core. See sim/verilator/compiled_core.py.
//
// A request is four 64-bit words, the first being its kind. Replies are 64-bit words too. The
// file that includes this one serves the ports other than AXI4-Lite.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <vector>

#include "Vtop.h"
#include "verilated.h"

enum Request : uint64_t { READ, WRITE, EXCHANGE, STORE, LOAD, WAIT, RUN, ACTIVITY };
enum Status : uint64_t { OKAY, REFUSED, HUNG };
static const uint64_t REGISTER_TIMEOUT_CYCLES = 100000;

static Vtop* top;
static FILE* reply_file;

// The including file defines these three functions.
static void drive_idle_ports();
static void run_cycle();
static void serve_request(const uint64_t* request);

static void send_reply(const std::vector<uint64_t>& words) {
    fwrite(words.data(), sizeof(uint64_t), words.size(), reply_file);
}

#ifdef GATES
#include "activity.h"
#else
static void sample_activity() {}
static void report_activity() { send_reply({0, 0}); }
#endif

// Simulates one clock period. The core's outputs are registered, so their values before this call
// are the ones transferred at the rising edge.
static void toggle_clock() {
    top->aclk = 0;
    top->eval();
    sample_activity();
    top->aclk = 1;
    top->eval();
}

// Performs one AXI4-Lite access, and replies with its status and read data.
static void access_register(bool write, uint64_t address, uint64_t value) {
    top->s_axil_awaddr = top->s_axil_araddr = address;
    top->s_axil_wdata = value;
    top->s_axil_awvalid = top->s_axil_wvalid = write;
    top->s_axil_arvalid = !write;
    for (uint64_t elapsed = 0; elapsed < REGISTER_TIMEOUT_CYCLES; elapsed++) {
        bool aw = top->s_axil_awready, w = top->s_axil_wready, ar = top->s_axil_arready;
        bool done = write ? top->s_axil_bvalid : top->s_axil_rvalid;
        bool refused = write ? top->s_axil_bresp : top->s_axil_rresp;
        uint64_t data = top->s_axil_rdata;
        run_cycle();
        if (done) return send_reply({refused ? REFUSED : OKAY, data});
        if (aw) top->s_axil_awvalid = 0;
        if (w) top->s_axil_wvalid = 0;
        if (ar) top->s_axil_arvalid = 0;
    }
    send_reply({HUNG, 0});
}

int main() {
    reply_file = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO);  // keeps $display out of the replies
    Verilated::randReset(2);             // registers without a reset start at random values
    Verilated::randSeed(1);
    top = new Vtop;
    drive_idle_ports();
    top->s_axil_awvalid = top->s_axil_wvalid = top->s_axil_arvalid = 0;
    top->s_axil_bready = top->s_axil_rready = 1;
    top->s_axil_wstrb = 0xf;
    top->aresetn = 0;
    top->aclk = 1;
    top->eval();
    toggle_clock();
    top->aresetn = 1;

    uint64_t request[4];
    while (!Verilated::gotFinish() && fread(request, sizeof request, 1, stdin) == 1) {
        if (request[0] == ACTIVITY) report_activity();
        else if (request[0] == RUN) for (uint64_t k = 0; k < request[1]; k++) run_cycle();
        else if (request[0] > WRITE) serve_request(request);
        else access_register(request[0] == WRITE, request[1], request[2]);
        fflush(reply_file);
    }
    return 0;
}
