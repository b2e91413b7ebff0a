// Simulates a complete board design, with standard input and output as its serial line. See
// sim/verilator/virtual_board.py.
#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include "Vtop.h"
#include "verilated.h"

static Vtop* top;
static int divisor, output_fd;

// Simulates one clock cycle, and decodes the bytes that the design transmits on `tx`.
static void run_cycle() {
    static int frame_cycles = -1;
    static unsigned char byte;
    top->aclk = 0;
    top->eval();
    top->aclk = 1;
    top->eval();
    if (frame_cycles < 0 && (top->tx || !top->aresetn)) return;
    if (++frame_cycles % divisor != divisor / 2) return;
    if (frame_cycles / divisor < 9) {
        byte = byte >> 1 | top->tx << 7;
        return;
    }
    frame_cycles = -1;
    if (top->tx && write(output_fd, &byte, 1) != 1) exit(1);
}

// Drives `rx` at `level` for `bit_count` bit periods.
static void drive_rx(bool level, int bit_count) {
    top->rx = level;
    for (int k = 0; k < bit_count * divisor; k++) run_cycle();
}

int main(int, char** arguments) {
    divisor = atoi(arguments[1]);
    output_fd = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);  // keeps $display off the line
    Verilated::randReset(2);
    Verilated::randSeed(1);
    top = new Vtop;
    top->aresetn = 0;
    drive_rx(1, 1);
    top->aresetn = 1;

    pollfd input_poll = {STDIN_FILENO, POLLIN, 0};
    while (!Verilated::gotFinish()) {
        drive_rx(1, 20);
        // While the design is idle, block on the input without advancing simulated time.
        if (poll(&input_poll, 1, top->busy ? 0 : -1) < 1) continue;
        unsigned char bytes[1024];
        ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count < 1) return 0;
        for (ssize_t k = 0; k < count; k++)
            for (int bit = 0; bit < 10; bit++) drive_rx((bytes[k] << 1 | 0x200) >> bit & 1, 1);
    }
    return 1;
}
