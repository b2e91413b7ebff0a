"""The state machine that starts, validates and ends jobs."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from ...host.ghrr_registers import COUNTERS, Status
from ..block import Block, Interface, create_register, create_wire
from ..bus.register_bank import RegisterPort, create_register_port_signature
from .datapath import create_progress_signature
from .parameters import CoreParameters


class Control(Block):
    """Validate a job, run the datapath until it ends or fails, and wait for the buses to drain.

    Only then does `busy` fall and the interrupt rise, so the next job starts from a clean state.
    `status` reports the first fault. The cycle counters saturate.
    """

    job: Interface
    command: RegisterPort
    interrupt: RegisterPort
    progress: Interface
    input_error: Signal
    codebook_error: Signal
    write_error: Signal
    drained: Signal
    run: Signal
    busy: Signal
    status: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = parameters.layout
        inputs = ("input_error", "codebook_error", "write_error", "drained")
        super().__init__(
            {
                "job": parameters.create_job_port(),
                "command": In(
                    create_register_port_signature(parameters.registers["command"].width)
                ),
                "interrupt": In(create_register_port_signature(1)),
                "progress": In(create_progress_signature()),
                **dict.fromkeys(inputs, In(1)),
                "run": Out(1),
                "busy": Out(1),
                "status": Out(parameters.registers["status"].width),
                **dict.fromkeys(COUNTERS, Out(parameters.layout.config.counter_bits)),
            }
        )

    def _detect_invalid_job(self, m: Module, load_sizes: Signal) -> Value:
        """Return a value that is high for an invalid job, one cycle after `load_sizes`."""
        job, layout, config = self.job, self.layout, self.layout.config
        is_search = ~job.update
        # An upper bound on `candidates` rounded up to a multiple of `parallel`.
        padded_candidates = create_wire(
            m, "padded_candidates", job.candidates + config.parallel - 1
        )
        class_words = Mux(
            is_search,
            padded_candidates * config.word_count,
            (config.word_count - 1) * config.parallel + 1,
        )
        # `command.rdata` is the command that was last written.
        faults = [self.command.rdata == 0, job.update & (job.queries != 1), job.stride == 0]
        faults += [job.queries == 0, job.inputs_length == 0, job.item_count == 0]
        faults += [is_search & (job.candidates == 0)]
        # An input entry has 2 bytes, a result 8 and a score 4.
        for name, is_used, alignment, size in (
            ("inputs", 1, layout.item_bytes, 2 * job.inputs_length),
            ("items", 1, layout.item_bytes, job.item_count * layout.item_size),
            ("codebook", 1, layout.class_bytes, class_words * layout.class_bytes),
            ("results", is_search, layout.item_bytes, 8 * job.queries),
            (
                "scores",
                is_search & job.all_scores,
                layout.item_bytes,
                4 * padded_candidates * job.queries,
            ),
        ):
            address, size = (
                getattr(job, f"{name}_address"),
                create_register(m, f"{name}_size", size, load_sizes),
            )
            is_invalid = address[: alignment.bit_length() - 1].any() | (address + size > 1 << 32)
            faults.append(create_wire(m, f"{name}_invalid", is_used & is_invalid))
        return Cat(faults).any()

    def build(self, m: Module) -> None:
        command, interrupt, progress = self.command, self.interrupt, self.progress
        m.d.comb += [command.ready.eq(1), interrupt.ready.eq(1), self.busy.eq(1)]
        start = create_wire(m, "start", command.valid & command.write)
        with m.If(start | (interrupt.valid & interrupt.write)):
            m.d.sync += interrupt.rdata.eq(0)
        for name in COUNTERS:
            counter = getattr(self, name)
            with m.If(start):
                m.d.sync += counter.eq(0)
            with m.Elif((self.busy if name == "cycles" else self.run) & getattr(progress, name)):
                m.d.sync += counter.eq(counter + ~counter.all())

        with m.If(self.busy & (self.status == Status.OK.value)):
            for fault, status in (
                (progress.bad_length, Status.BAD_LENGTH),
                (progress.bad_token, Status.BAD_TOKEN),
                (self.write_error, Status.WRITE_ERROR),
                (self.codebook_error, Status.CODEBOOK_ERROR),
                (self.input_error, Status.INPUT_ERROR),
            ):
                with m.If(fault):
                    m.d.sync += self.status.eq(status.value)

        load_sizes = Signal()
        bad_job = create_wire(m, "bad_job", self._detect_invalid_job(m, load_sizes))
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.busy.eq(0)
                with m.If(start):
                    m.d.sync += [command.rdata.eq(command.wdata), self.status.eq(Status.OK.value)]
                    m.next = "SIZE"
            with m.State("SIZE"):
                m.d.comb += load_sizes.eq(1)
                m.next = "CHECK"
            with m.State("CHECK"):
                m.next = "RUN"
                with m.If(bad_job):
                    m.d.sync += self.status.eq(Status.BAD_JOB.value)
                    m.next = "DRAIN"
            with m.State("RUN"):
                m.d.comb += self.run.eq(1)
                with m.If(progress.done | (self.status != Status.OK.value)):
                    m.next = "DRAIN"
            with m.State("DRAIN"):
                with m.If(self.drained):
                    m.d.sync += interrupt.rdata.eq(1)
                    m.next = "IDLE"
