"""Each end of the serial protocol against a partner that talks nonsense in sound frames."""

import contextlib
import random

import pytest
import serial

from hdcgen.golden import CheckError, HdcgenError, predict
from hdcgen.golden.faults import flip_bits
from hdcgen.host.board import SerialBackend
from hdcgen.host.frames import (
    END,
    ESCAPE,
    MAX_ARGUMENT_BYTES,
    Operation,
    Outcome,
    decode_frame,
    encode_frame,
)
from hdcgen.host.serial_link import SerialLink
from hdcgen.synth.board import virtual_board
from support import create_small_ghrr, create_small_indexed

# The designs of test_board.py, so that each is compiled once.
MODELS = {
    "stream": create_small_indexed(classes=40, rows=8, alphabet="bytes", max_length=2000),
    "job": create_small_ghrr(dim=200, search_bits=4),
}
SAMPLES = {"stream": ["some text", "x" * 300], "job": ["abc"]}


@pytest.fixture(scope="module", params=["stream", pytest.param("job", marks=pytest.mark.slow)])
def board_setup(request):
    """A model, samples for it, and the port of its board."""
    model = MODELS[request.param]
    with virtual_board(model, "ulx3s-85f", clock_mhz=25, baud=2_500_000) as running:
        yield model, SAMPLES[request.param], running.port


class ScriptedLine:
    """A serial port on which `answer(request)` gives each reply, without its number."""

    baudrate, in_waiting = 1_000_000, 0

    def __init__(self, answer):
        self.answer, self.pending, self.requests = answer, b"", 0

    def write(self, frame):
        self.requests += 1
        assert self.requests < 5000, "the client never gives up"
        request = decode_frame(frame[1:-1])
        self.pending = encode_frame(request[:1] + self.answer(request[1:]))

    def read(self, _):
        data, self.pending = self.pending, b""
        return data

    def close(self):
        pass


def run_session(model, samples, port):
    with SerialBackend(model, port) as backend:
        return list(predict(model, samples, backend=backend, top=3))


def record_replies(monkeypatch, board_setup):
    """Return the replies of a session without faults."""
    replies, receive_reply = [], SerialLink._receive_reply
    with monkeypatch.context() as patch:
        patch.setattr(
            SerialLink,
            "_receive_reply",
            lambda *a: replies.append(receive_reply(*a)) or replies[-1],
        )
        run_session(*board_setup)
    return [reply[1:] for reply in replies if reply]


def corrupt_reply(rng, reply):
    data, index = bytearray(reply[:-2]), rng.randrange(len(reply) - 1)
    data[index : index + rng.choice((0, 1, 1, 8, 255))] = rng.randbytes(rng.choice((0, 1, 1, 8)))
    return rng.choice(
        [
            bytes(data) + reply[-2:],
            reply[:-2] + bytes([rng.randrange(6), reply[-1]]),
            reply[:-1] + rng.randbytes(1),
            rng.choice([b"[]", b"7", b"[1,2]", reply[:16] + b'{"x":1}]', reply[:16] + b"3]"])
            + b"\0\0",
        ]
    )


@pytest.mark.parametrize("rounds", [150, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_malformed_reply_raises_only_hdcgen_errors(board_setup, monkeypatch, rounds):
    replies, rng, refused = record_replies(monkeypatch, board_setup), random.Random(0), 0
    for _ in range(rounds):
        script = list(replies)
        at = rng.choice([1, len(script) - rng.randint(1, 5), rng.randrange(len(script))])
        script[at] = corrupt_reply(rng, script[at])
        script = script[: rng.choice([at + 1, len(script)])]  # it then repeats its last

        def answer(_, script=script):
            return script.pop(0) if len(script) > 1 else script[0]

        monkeypatch.setattr(serial, "Serial", lambda *_, **__: ScriptedLine(answer))
        try:
            run_session(*board_setup)
        except HdcgenError:
            refused += 1
    assert rounds // 2 < refused < rounds


def exchange(link):
    link.exchange([bytes(300)], packets=1, cycle_limit=1)


@pytest.mark.parametrize(
    ("call", "reply"),
    [
        (lambda link: link.read(0), b"\1\2\0\0"),  # half a word
        (lambda link: link.load(0, 8), b"short\0\0"),
        (lambda link: link.compute_checksum(0, 8), b"\0\0"),
        (exchange, b"\0\xff"),  # more left over than was sent
        (exchange, b"\0\xf9"),  # done, with nothing taken
        (exchange, b"odd\0\0"),
        (exchange, bytes(248) + b"\3\0"),  # a packet without end
    ],
)
def test_an_invalid_reply_is_reported(monkeypatch, call, reply):
    monkeypatch.setattr(serial, "Serial", lambda *_, **__: ScriptedLine(lambda _: reply))
    with pytest.raises(CheckError, match="invalid reply"):
        call(SerialLink("port", 1_000_000))


def generate_request(rng):
    operation = rng.choice([*Operation, *Operation, 3, 12, rng.randrange(256)])
    address = rng.choice([4 * rng.randrange(32), rng.randrange(1 << 14), rng.getrandbits(32)])
    value = rng.choice([0, 1, 2, rng.randrange(300), rng.getrandbits(32)])
    operands = address.to_bytes(4, "little") + value.to_bytes(4, "little")
    arguments = operands + rng.randbytes(rng.choice([0, 0, 5, MAX_ARGUMENT_BYTES - 8]))
    return operation, arguments[: rng.choice([3, 255, 255, 255])]


def generate_noise(rng):
    """Bytes that hold no request: damaged, too short, too long, or all escapes."""
    frame = encode_frame(rng.randbytes(rng.randrange(2, 60)))
    stray = bytes(rng.choices([END, ESCAPE, 0xDC, 0xDD, 0], k=20))
    return rng.choice([frame[:-3], encode_frame(b"\1"), encode_frame(rng.randbytes(400)), stray])


@pytest.mark.parametrize("rounds", [1, pytest.param(15, marks=pytest.mark.slow)])
def test_the_bridge_answers_any_request_and_then_serves_a_new_client(
    board_setup, monkeypatch, rounds
):
    (model, samples, _), rng = board_setup, random.Random(rounds)
    if rounds > 1:  # a small model and a short timeout keep many rounds fast
        model = create_small_ghrr(search_bits=4) if model is MODELS["job"] else model
        for module in ("hdl.board.bridge", "host.serial_link"):
            monkeypatch.setattr(f"hdcgen.{module}.TIMEOUT_CYCLES", 1 << 10)
    prepared = [model.prepare(sample) for sample in samples]
    with virtual_board(model, "ulx3s-85f", clock_mhz=25, baud=2_500_000) as running:
        for _ in range(rounds):
            with contextlib.closing(
                SerialLink(running.port, 2_500_000, timeouts_seconds=[120])
            ) as link:
                link.request(Operation.HELLO)  # its sequence number may repeat the last one
                for _ in range(20):
                    link._serial.write(generate_noise(rng))
                    operation, arguments = generate_request(rng)
                    outcome, _, left = link.request(operation, arguments)
                    assert outcome in list(Outcome) and left <= len(arguments)
                    if operation not in list(Operation):
                        assert outcome == Outcome.REFUSED
            with SerialBackend(model, running.port, altered=True) as backend:
                driver = backend.driver
                driver.load_model(model) if driver.interface == "job" else driver.power_up()
                assert not len(
                    model.classify(prepared).find_differing_rows(backend.classify(prepared))
                )


def test_a_model_with_flipped_bits_does_not_change_the_board(board_setup):
    model, samples, port = board_setup
    with pytest.raises(CheckError, match="holds another model"):
        SerialBackend(flip_bits(model, 0.1), port)
    assert run_session(*board_setup) == list(predict(model, samples, top=3))
