"""An hdcgen engine that binds n-grams with AND.

hdcgen imports this module whenever it lists the engines, so it only names the engine's parts.
Each part is imported by the first command that needs it.
"""

from hdcgen.core.engine import Engine

ENGINE = Engine(
    config="hdcgen_conjunctive.golden:ConjunctiveConfig",
    model="hdcgen_conjunctive.golden:ConjunctiveModel",
    top="hdcgen_conjunctive.hdl:ConjunctiveTop",
    sweep_grids="hdcgen_conjunctive.golden:list_sweep_grids",
    # These parts do not depend on the binding, so the built-in ones apply.
    driver="hdcgen.host.ngram:NgramDriver",
    bench="hdcgen.sim.benches.ngram:NgramBench",
    proof_properties="hdcgen.sim.formal.engines.ngram:PROPERTIES",
    presets={
        "conjunctive": {"dim": 4096},
        "conjunctive-small": {"dim": 512, "width": 32},
    },
)
