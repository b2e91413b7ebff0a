"""Fault injection, the equivalence prover and the mutation score."""

import json

import pytest

from hdcgen.cli.main import run
from hdcgen.golden import InputError, model_or_preset, preset
from hdcgen.hdl import Design
from hdcgen.sim import mutate
from hdcgen.sim.benches.messages import BenchJob
from hdcgen.sim.mutation import campaign
from hdcgen.sim.mutation.equivalence import EquivalenceProver
from hdcgen.sim.mutation.mutants import Mutant, inject_faults
from support import ROOT, create_small_baseline

BUILDS = sorted((ROOT / "bench" / "signoff").glob("*.toml"))
# `seen` and `count` are observable at the ports, but `count` only after 50 cycles. `stale` is
# visible only while VALID is low, `spare` never, and `lock` only at power-up if its reset is
# broken.
TOY_VERILOG = """
module toy(input aclk, aresetn, input [1:0] a, output m_tvalid, output [1:0] m_tdata, output late);
  reg [1:0] seen, stale, spare;
  reg [5:0] count;
  reg valid, lock;
  always @(posedge aclk) begin
    seen <= a;
    stale <= ~a;
    spare <= a + 2'd1;
    count <= aresetn ? count + 6'd1 : 6'd0;
    valid <= aresetn & a[0];
    lock <= lock & aresetn;
  end
  assign m_tvalid = valid;
  assign m_tdata = valid ? seen : stale;
  assign late = lock | count == 6'd50 | (valid & ~seen[0] & spare[1]);
endmodule
"""


def test_only_unobservable_faults_are_proved_equivalent(tmp_path):
    ports = {"aclk": (1, True), "aresetn": (1, True), "a": (2, True)}
    ports |= {"m_tvalid": (1, False), "m_tdata": (2, False), "late": (1, False)}
    design, mutants = inject_faults(
        Design("toy", {"toy.v": TOY_VERILOG}, ports=ports), tmp_path, count=400, seed=0
    )
    prover = EquivalenceProver(design, tmp_path)
    verdicts = {name: set() for name in ("seen", "count", "stale", "spare", "lock")}
    for mutant in mutants:
        wire = "".join(mutant.get_option("wire"))
        is_output_stuck = (mutant.get_option("mode"), mutant.get_option("port")) == (
            ["const0"],
            ["Q"],
        )
        if wire in verdicts.keys() - {"lock"} and is_output_stuck:
            verdicts[wire].add(prover.is_equivalent(mutant))
        if str(mutant) == "toy.v:12: B[0] of and stuck at 1":
            verdicts["lock"].add(prover.is_equivalent(mutant))
    assert verdicts.pop("lock") == {False}
    assert verdicts == {"seen": {False}, "count": {False}, "stale": {True}, "spare": {True}}


def test_command_of_a_module_with_parameters_is_parsed():
    module = r"$paramod\rom\DEPTH=s32'0101"
    mutant = Mutant(1, f'mutate -mode inv -module {module} -src "my rom.v:3.1-4.2" -port A')
    assert mutant.get_option("module") == [module]
    assert mutant.get_option("src") == ["my rom.v:3.1-4.2"]
    assert mutant.get_option("port") == ["A"]


@pytest.mark.slow
def test_a_weak_bench_scores_low_and_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(
        campaign, "BenchJob", lambda **options: BenchJob(**options, scenarios=["identity"])
    )
    assert run(["mutate", "dense", "--set=dim=8", "--set=classes=2", "--count=8", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["score"] < 0.7
    assert sum(len(report[kind]) for kind in ("caught", "equivalent", "missed")) == 8


def test_an_out_of_range_count_is_rejected():
    with pytest.raises(InputError, match="count must be between 1 and 4095"):
        mutate(create_small_baseline("dense"), count=5000)


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS, ids=lambda path: path.stem)
def test_the_bench_catches_95_percent_of_faults(build):
    classes = preset(build).as_dict().get("capacity") or 5
    result = mutate(model_or_preset(build, classes=classes), seed=1)
    assert result.score >= 0.95 and len(result.caught) >= 60, result.missed
