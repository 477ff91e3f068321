"""A simulated study with known effects, from genotype files to report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.io import write_bed
from bayesmclr.pipeline.folder import STATE, StudyFolder
from bayesmclr.pipeline.runner import run
from bayesmclr.runtime.files import PathLike
from bayesmclr.simulation import simulate

RELATIVE_RISKS = (1.9, 1.7, 1.6, 0.6, 0.55)


def demo(out: PathLike, say: Callable[[str], object], **options: Any) -> pd.DataFrame:
    """Simulate and analyse a study in `out`. Returns each true effect beside what was found."""
    say("Simulating 500 trios, 200 cases and 2,000 controls, drawn unevenly from three populations.")
    seeded = {name: options[name] for name in ("seed", "threads") if name in options}
    simulation = simulate(
        variants=20_000, effects=np.log(RELATIVE_RISKS).tolist(), frequencies=(0.2, 0.8), **seeded
    )
    prefix = Path(out).expanduser() / STATE / "simulated"
    with StudyFolder(out).locked():
        write_bed(simulation.cohort, prefix)
    study = run(prefix, out=out, fresh=True, say=say, **options)

    truth = simulation.table.loc[simulation.table["beta"] != 0].set_index("variant_id")["beta"]
    screen = study.scan.table.set_index("variant_id")
    posterior = study.posterior.table.set_index("variant_id").reindex(truth.index)
    found = pd.DataFrame(
        {
            "true relative risk": np.exp(truth),
            "p": 10 ** -screen["neg_log_10_p_value"].reindex(truth.index),
            "found": truth.index.isin(screen.index[screen["hit"]]),
            "estimate": np.exp(posterior["beta_mean"]),
            "from": np.exp(posterior["beta_lower"]),
            "to": np.exp(posterior["beta_upper"]),
        }
    )
    say(
        "\n"
        + found.to_string(index_names=False, float_format="{:.2f}".format, formatters={"p": "{:.1e}".format})
    )
    false = screen["hit"].sum() - found["found"].sum()
    say(f"\nFound {found['found'].sum()} of the {len(found)} simulated effects. False hits: {false}.")
    return found
