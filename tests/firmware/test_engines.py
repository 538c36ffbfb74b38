"""Every kernel on every engine, and the bytecode's integers, on the calls that extreme and generated work makes."""

import ast
import copy
import importlib
import inspect
import json
import sys
from array import array
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparsemote
from sparsemote.fixed.checked import KernelFault, checked
from sparsemote.fixed.cortex import on_cortex
from sparsemote.fixed.kernels import bindings, machine_code, using
from sparsemote_node.link import framing
from tests.support.networks import emulator_of, setup_of
from tests.support.recording import Call, Recorder, big_integers, is_kernel

FIRMWARE = Path(__file__).parents[2] / "firmware"
SMALL = {"signal__samples": 24, "signal__rows": 3, "signal__nonzeros": 2}
FILTER = {"signal__samples": 8, "signal__rows": 2, "signal__nonzeros": 2}
FIELD = {"network__nodes": 12, "network__range_m": 110, "signal__modes": 5, "selection__count": 5}
LONGEST = {"protocol__period_s": 259_200}
NETWORKS = [
    ("paper-six", {"channel__loss": 0.3, "protocol__authenticate": False}),
    ("paper-six", SMALL | {"signal__nonzeros": 20, "signal__amplitude": 1e6, "signal__noise": 0}),
    ("paper-six", SMALL | {"signal__nonzeros": 0, "signal__noise": 0}),
    ("paper-six", SMALL | {"signal__amplitude": 1e-6, "protocol__solver": "variational"}),
    ("dense-consensus", FILTER | {"channel__loss": 0.3, "signal__amplitude": 1e6, "signal__noise": 0}),
    ("dense-consensus", FILTER | {"protocol__weights": "fastest", "protocol__solver": "variational"}),
    ("temperature-24", {"network__nodes": 6, "signal__samples": 32}),
    ("demo", FIELD),
    ("demo", FIELD | LONGEST | {"protocol__exchange": "direct", "faults": [{"kind": "drift", "ppm": 20_000}]}),
    ("paper-six", SMALL | LONGEST | {"signal__resolution": 1e-6}),
    ("demo", FIELD | {"protocol__solver": "fast", "protocol__exchange": "direct"}),
    ("demo", FIELD | {"protocol__exchange": "consensus", "selection__policy": "all", "selection__count": None}),
]

REPLAY = """
import json, sys
from array import array
from binascii import hexlify, unhexlify
from sparsemote_node.viper import PAD

for line in open("calls.jsonl"):
    module, name, buffers, places = json.loads(line)
    __import__(module)
    buffers = [bytearray(unhexlify(data)) if kind == "B" else array(kind, unhexlify(data)) for kind, data in buffers]
    arguments = [PAD if at == "pad" else buffers[at[0]] if isinstance(at, list) else at for at in places]
    result = getattr(sys.modules[module], name)(*arguments)
    print(json.dumps([result] + [hexlify(value).decode() for value in arguments if not isinstance(value, int)]))
"""


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(1, 24), st.floats(-4, 1), st.booleans(), st.booleans())
def generated_problems(seed, rows, width, spread, saturated, sweeping):
    """From independent columns to nearly equal ones, with rows of any size or every entry at full scale."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 1)) + 10**spread * rng.normal(size=(rows, width))
    matrix *= 10 ** rng.uniform(spread, 1, (rows, 1))
    measurements = matrix @ (rng.normal(size=width) * (rng.random(width) < 0.3))
    if saturated:
        matrix, measurements = np.sign(matrix), np.sign(measurements)
    options = {"method": "variational", "sweeps": 4} if sweeping else {}
    sparsemote.recover(matrix, measurements, arithmetic="fixed", **options)


def most_rows():
    sparsemote.recover(np.ones((4096, 1)), -np.ones(4096), arithmetic="fixed")


@given(st.binary(max_size=255) | st.lists(st.sampled_from([0, 3, 255]), max_size=255).map(bytes))
def generated_bytes(data):
    wire, deframer = bytearray(600), framing.Deframer(100)
    for stream in (bytearray(data), wire[: framing.frame(wire, bytearray(data), len(data))]):
        at = 0
        while at < len(stream):
            at = deframer.feed(stream, at, len(stream))


def longest_run():
    framing.frame(bytearray(600), bytearray([255] * 255), 255)


def network(name, changes):
    setup = setup_of(name, rounds=1, **changes)
    list(emulator_of(setup).rounds(setup.world.inputs()))


def cold_starts():
    """Joining; and the longest waits, the widest doubt and the largest readings, with results to audit."""
    extreme = {"board.drift_ppm": 50_000, "protocol.period_s": 259_200, "channel.modem": "e22", "network.sink": "1"}
    extreme |= {"signal.resolution": 1, "signal.amplitude": 10**7, "signal.samples": 8, "signal.nonzeros": 1}
    extreme |= {"faults": [{"kind": "death", "nodes": [3], "from_round": 2}]}
    for name, changes in ("field-five", {"faults": [{"kind": "sink-loss", "until_round": 5}]}), ("paper-six", extreme):
        setup = setup_of(name, rounds=8, cold_start=True, **changes)
        last = list(emulator_of(setup).rounds(setup.world.inputs()))[-1]
    assert last.sink.statuses[0].agrees is not None


@pytest.fixture(scope="module")
def watched():
    """The sampled calls, and the places that made big integers."""
    recorder = Recorder(each=6)
    workloads = [(network, *case) for case in NETWORKS] + [(cold_starts,)]
    workloads += [(work,) for work in (most_rows, longest_run, generated_bytes, generated_problems)]
    bindings()
    modules = [module for name, module in sys.modules.items() if name.startswith("sparsemote_node.")]
    with using(recorder), big_integers(modules) as big:
        for recorder.workload, (work, *arguments) in enumerate(workloads):
            work(*arguments)
    return recorder.calls(), big


def strained(call, rng):
    """The call with some items of its buffers at their limits. An item keeps its sign, as a format may promise that."""
    arguments = copy.deepcopy(call.arguments)
    for buffer in (value for value in arguments if isinstance(value, array | bytearray) and value):
        most = 2 ** min(30, 8 * memoryview(buffer).itemsize) - 1
        for at in rng.sample(range(len(buffer)), min(len(buffer), rng.choice([0, 0, 1, 8, 64]))):
            buffer[at] = rng.choice([most, most >> rng.randrange(30), 1]) * (-1 if buffer[at] < 0 else 1)
    return Call(call.kernel, arguments)


@pytest.fixture(scope="module")
def cases(watched):
    """Each recorded call, and strained ones that stay within 32 bits, with what checked CPython makes of them."""
    rng, found = Random(0), []
    for call in watched[0]:
        found.append((call, call.outcome(checked)))
        for variant in [strained(call, rng) for _ in range(2)]:
            with suppress(KernelFault, OverflowError, ValueError):
                found.append((variant, variant.outcome(checked)))
    return found


def name_of(kernel):
    return f"{kernel.__module__}.{kernel.__name__}"


def differing(cases, outcomes):
    return {name_of(call.kernel) for (call, expected), got in zip(cases, outcomes, strict=True) if got != expected}


def test_the_workloads_call_every_kernel(watched):
    written = {
        ".".join([*path.relative_to(FIRMWARE).with_suffix("").parts, node.name])
        for path in FIRMWARE.rglob("*.py")
        for node in filter(is_kernel, ast.walk(ast.parse(path.read_bytes())))
    }
    assert {name_of(call.kernel) for call in watched[0]} == written


def as_the_emulator_calls(kernel):
    return lambda *arguments: machine_code(kernel, arguments)(*arguments)


@pytest.mark.parametrize("copy_of", [as_the_emulator_calls, on_cortex], ids=["numba", "cortex-m0"])
def test_an_engine_on_the_host_agrees_with_cpython(cases, copy_of):
    assert differing(cases, [call.outcome(copy_of) for call, _ in cases]) == set()


def test_micropython_agrees_with_cpython(cases, run_micropython, tmp_path):
    def line(call):
        buffers = {id(value): value for value in call.arguments if not isinstance(value, int)}
        places = [
            name if name == "pad" else value if isinstance(value, int) else [list(buffers).index(id(value))]
            for name, value in zip(inspect.signature(call.kernel).parameters, call.arguments, strict=True)
        ]
        data = [(memoryview(value).format, bytes(value).hex()) for value in buffers.values()]
        return json.dumps([call.kernel.__module__, call.kernel.__name__, data, places]) + "\n"

    (tmp_path / "calls.jsonl").write_text("".join(line(call) for call, _ in cases))
    assert differing(cases, map(json.loads, run_micropython(REPLAY, 4096).splitlines())) == set()


def test_no_bytecode_makes_an_integer_beyond_31_bits(watched):
    assert watched[1] == set()


def test_the_watch_on_integers_sees_one(tmp_path, monkeypatch):
    (tmp_path / "wide.py").write_text("class A:\n    def f(self, n):\n        n += 1\n        return n * 2 >> 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    wide = importlib.import_module("wide")
    for start, places in [(2**29 - 2, set()), (2**29 - 1, {"wide.py:4"}), (2**30 - 1, {"wide.py:3", "wide.py:4"})]:
        with big_integers([wide]) as big:
            wide.A().f(start)
        assert big == places
