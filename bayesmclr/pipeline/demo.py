"""A simulated study with known effects and artefacts, from genotype files to report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.io import write_bed
from bayesmclr.pipeline.folder import STATE, StudyFolder
from bayesmclr.pipeline.runner import run
from bayesmclr.pipeline.study import Study
from bayesmclr.runtime.files import PathLike
from bayesmclr.simulation import Simulation, simulate

RELATIVE_RISKS = (1.9, 1.8, 1.7, 0.55, 0.5)
TRIOS, CASES, CONTROLS, MISCALLS = 400, 200, 1600, 5


def demo(out: PathLike, say: Callable[[str], object], **options: Any) -> pd.DataFrame:
    """Simulate and analyse a study in `out`. Returns each true effect beside what was found."""
    say(
        f"Simulating a clinic's {TRIOS} trios and {CASES} cases, and {CONTROLS:,} public controls.\n"
        f"They come unevenly from three populations, and {MISCALLS} SNPs are miscalled in the controls."
    )
    simulation = simulate(
        trios=TRIOS,
        cases=CASES,
        controls=CONTROLS,
        variants=20_000,
        spacing=20_000,
        effects=np.log(RELATIVE_RISKS).tolist(),
        frequencies=(0.2, 0.8),
        sources={
            "clinic": {"trios": TRIOS, "cases": CASES},
            "public": {"controls": CONTROLS, "miscalls": MISCALLS},
        },
        **{name: options[name] for name in ("seed", "threads") if name in options},
    )
    files = {Path(out).expanduser() / STATE / name: cohort for name, cohort in simulation.cohorts().items()}
    with StudyFolder(out).locked():
        for prefix, cohort in files.items():
            write_bed(cohort, prefix)
    study = run(*files, out=out, fresh=True, say=say, **options)

    found = _effects(simulation, study)
    formats = {"p": "{:.1e}".format}
    say(
        "\n"
        + found.to_string(index_names=False, float_format="{:.2f}".format, formatters=formats, na_rep="-")
    )
    say("\n" + _tally(simulation, study, found))
    return found


def _effects(simulation: Simulation, study: Study) -> pd.DataFrame:
    """Each causal variant's truth, screen and credible set, with the posterior of its locus's lead."""
    truth = simulation.table.set_index("variant_id").query("beta != 0")
    screen = study.scan.table.set_index("variant_id").reindex(truth.index)
    mapped = study.finemap.table.set_index("variant_id")
    sizes = mapped.groupby(["locus", "credible_set"])["pip"].transform("size")
    effects = study.posterior.table.set_index("variant_id").reindex(truth.index)
    return pd.DataFrame(
        {
            "true relative risk": np.exp(truth["beta"]),
            "p": 10 ** -screen["neg_log_10_p_value"],
            "found": screen["hit"].eq(True),
            "support": screen["support"],
            "estimate": np.exp(effects["beta_mean"]),
            "from": np.exp(effects["beta_lower"]),
            "to": np.exp(effects["beta_upper"]),
            "credible set": sizes.reindex(truth.index).map("one of {:.0f}".format, "ignore").fillna("missed"),
        }
    )


def _tally(simulation: Simulation, study: Study, found: pd.DataFrame) -> str:
    truth, screen = simulation.table.set_index("variant_id"), study.scan.table.set_index("variant_id")
    miscalled = screen.reindex(truth.index[truth["public_fault"] == "miscall"])
    caught = (miscalled["suspect_source"] == "public") & ~miscalled["hit"].eq(True)
    # LD does not cross the simulation's regions, so a hit outside those with an effect is false.
    causal = truth["region"].isin(truth.loc[truth["beta"] != 0, "region"])
    false = study.scan.loci["variant_id"].isin(truth.index[~causal])
    return (
        f"Found {found['found'].sum()} of the {len(found)} simulated effects. "
        f"Caught {caught.sum()} of the {len(miscalled)} artefacts. False loci: {false.sum()}."
    )
