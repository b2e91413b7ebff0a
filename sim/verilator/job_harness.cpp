// The memory behind a job engine's two AXI4 ports. Each port accepts one request and transfers one
// beat per cycle, and responds LATENCY cycles after a request. An access beyond the end of the
// memory gets SLVERR.
#include <cstring>
#include <deque>

#include "harness.h"

static const uint64_t LATENCY = 40;
static const uint8_t SLVERR = 2;
static std::vector<uint8_t> memory;
static uint64_t current_cycle;

struct PendingBurst {
    uint64_t due_cycle, address, beats;
};

// Defines the model of the port with signal prefix `p`. `<name>_sample` reads the core's outputs
// before a clock edge, and `<name>_drive` sets its inputs after the edge.
#define AXI_PORT(name, p)                                                                          \
    static std::deque<PendingBurst> name##_reads, name##_writes;                                   \
    static void name##_sample() {                                                                  \
        const uint64_t size = sizeof top->p##rdata;                                                \
        if (top->p##rvalid && top->p##rready) {                                                    \
            name##_reads.front().address += size;                                                  \
            if (!--name##_reads.front().beats) name##_reads.pop_front();                           \
        }                                                                                          \
        if (top->p##bvalid && top->p##bready) name##_writes.pop_front();                           \
        if (top->p##arvalid)                                                                       \
            name##_reads.push_back({current_cycle + LATENCY, top->p##araddr, top->p##arlen + 1u}); \
        if (top->p##awvalid && top->p##wvalid) {                                                   \
            name##_writes.push_back({current_cycle + LATENCY, top->p##awaddr, 1});                 \
            write_memory(top->p##awaddr, &top->p##wdata, &top->p##wstrb, size);                    \
        }                                                                                          \
    }                                                                                              \
    static void name##_drive() {                                                                   \
        const uint64_t size = sizeof top->p##rdata;                                                \
        top->p##arready = top->p##awready = top->p##wready = 1;                                    \
        if ((top->p##rvalid = is_due(name##_reads))) {                                             \
            const PendingBurst& burst = name##_reads.front();                                      \
            top->p##rlast = burst.beats == 1;                                                      \
            top->p##rresp = get_response(burst.address, size);                                     \
            if (!top->p##rresp) memcpy((void*)&top->p##rdata, &memory[burst.address], size);       \
        }                                                                                          \
        if ((top->p##bvalid = is_due(name##_writes)))                                              \
            top->p##bresp = get_response(name##_writes.front().address, size);                     \
    }

static bool is_due(const std::deque<PendingBurst>& queue) {
    return !queue.empty() && queue.front().due_cycle <= current_cycle;
}

static uint8_t get_response(uint64_t address, uint64_t size) {
    return address + size <= memory.size() ? 0 : SLVERR;
}

static void write_memory(uint64_t address, const void* data, const void* strobes, uint64_t size) {
    if (get_response(address, size)) return;
    for (uint64_t k = 0; k < size; k++)
        if (((const uint8_t*)strobes)[k / 8] >> k % 8 & 1)
            memory[address + k] = ((const uint8_t*)data)[k];
}

AXI_PORT(inputs, m_axi_inputs_)
AXI_PORT(codebook, m_axi_codebook_)

static void drive_idle_ports() {
    inputs_drive();
    codebook_drive();
}

static void run_cycle() {
    inputs_sample();
    codebook_sample();
    toggle_clock();
    current_cycle++;
    drive_idle_ports();
}

static void serve_request(const uint64_t* request) {
    if (request[0] == WAIT) {
        uint64_t cycles = 0;
        for (; !top->irq && cycles < request[1]; cycles++) run_cycle();
        return send_reply({top->irq ? OKAY : HUNG, cycles});
    }
    uint64_t address = request[1], size = request[2];
    if (memory.size() < address + size) memory.resize(address + size);
    if (request[0] == LOAD) fwrite(memory.data() + address, 1, size, reply_file);
    else if (fread(memory.data() + address, 1, size, stdin) != size) exit(1);
}
