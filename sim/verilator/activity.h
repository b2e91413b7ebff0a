// Counts the changes and high cycles of each wire of sim/gatelevel/gates.v.
#include "Vtop___024root.h"

static const size_t WIRE_COUNT = sizeof Vtop___024root::gates__DOT__netlist__DOT__wires;
// These are bytes so that the loops vectorise well. They are flushed before they can overflow.
static uint8_t previous_values[WIRE_COUNT], changes[WIRE_COUNT], high_cycles[WIRE_COUNT];
static std::vector<uint64_t> total_changes(WIRE_COUNT), total_high_cycles(WIRE_COUNT);
static uint64_t cycle_count;

static void flush_counts() {
    for (size_t k = 0; k < WIRE_COUNT; k++) {
        total_changes[k] += changes[k];
        total_high_cycles[k] += high_cycles[k];
    }
    for (size_t k = 0; k < WIRE_COUNT; k++) changes[k] = high_cycles[k] = 0;
}

static void sample_activity() {
    const uint8_t* values = &top->rootp->gates__DOT__netlist__DOT__wires[0];
    for (size_t k = 0; k < WIRE_COUNT; k++) {
        changes[k] += previous_values[k] ^ values[k];
        high_cycles[k] += values[k];
    }
    std::copy(values, values + WIRE_COUNT, previous_values);
    if (++cycle_count % 255 == 0) flush_counts();
}

// Sends the cycle count and the wire counts since the previous report, and clears them.
static void report_activity() {
    flush_counts();
    send_reply({cycle_count, WIRE_COUNT});
    send_reply(total_changes);
    send_reply(total_high_cycles);
    total_changes = total_high_cycles = std::vector<uint64_t>(WIRE_COUNT);
    cycle_count = 0;
}
