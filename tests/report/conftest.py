from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.report.pages import HOSTILE, drawn_posterior


@pytest.fixture(scope="session")
def study():
    """Trios, cases and controls with three strong effects, one with a hostile name. Seven mothers go."""
    simulation = bm.simulate(
        trios=150, cases=50, controls=300, variants=3000, fst=0.05, effects=[1.1, -1.0, 0.9],
        frequencies=(0.3, 0.7), missing_rate=0.005,
    )  # fmt: skip
    cohort, causal = simulation.cohort, simulation.table.index[simulation.table["beta"] != 0]
    names = cohort.variants["variant_id"].mask(cohort.variants.index == causal[1], HOSTILE)
    people = cohort.samples[["FID", "IID", "father", "mother"]]
    secret = ("secret" + people).where(people != "", "")
    cohort = replace(
        cohort, variants=cohort.variants.assign(variant_id=names), samples=cohort.samples.assign(**secret)
    )
    cohort = cohort.exclude_samples(np.arange(len(people)) >= len(people) - 7, "low call rate")
    ancestry = bm.eigenmap(cohort)
    strata = bm.match(cohort, ancestry)
    scan = bm.screen(cohort, strata)
    posterior = drawn_posterior(scan)
    return SimpleNamespace(
        cohort=cohort,
        ancestry=ancestry,
        strata=strata,
        scan=scan,
        posterior=posterior,
        all=(posterior, strata, scan, cohort, ancestry),
        causal=names[causal].tolist(),
    )


@pytest.fixture(scope="session")
def full_report(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    lead = study.scan.table.set_index("variant_id").loc[study.causal[0]]
    at = lead["base_pair_location"]
    genes = pd.DataFrame([(f"chr{lead['chromosome']}", at + 11_999, at + 90_000, "<b>$x$GENE")])
    genes.to_csv(folder / "genes.bed", sep="\t", header=False, index=False)
    return bm.report(folder / "report.html", *study.all, genes=folder / "genes.bed", title="A <i>study</i>")
