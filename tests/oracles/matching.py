"""Studies placed on a given map, and slow or independent ways to match them."""

import os
import shutil
import subprocess
from itertools import product

import numpy as np
import pandas as pd

from bayesmclr.ancestry import Eigenmap
from bayesmclr.cohort import Cohort
from bayesmclr.strata import nobody

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def placed_study(affected, controls, probands=0, **columns):
    """A cohort and its map. People are `a0`... and `c0`...; the first `probands` have parents."""
    names = [f"a{n}" for n in range(len(affected))] + [f"c{n}" for n in range(len(controls))]
    people = pd.DataFrame(
        {"FID": names, "IID": names, "status": np.repeat([1, 0], [len(affected), len(controls)])}
    )
    people = people.assign(father="", mother="", **columns)
    people.loc[: probands - 1, ["father", "mother"]] = ["father", "mother"]
    parents = [
        people[:probands].assign(IID=who, father="", mother="", status=0) for who in ("father", "mother")
    ]
    samples = pd.concat([people, *parents], ignore_index=True)
    cohort = Cohort.from_arrays(np.zeros((1, len(samples))), samples)
    axes = {f"EV{axis + 1}": values for axis, values in enumerate(np.vstack([affected, controls]).T)}
    return cohort, Eigenmap(people[["FID", "IID"]].assign(cluster=1, **axes), nobody())


def distance_matrix(affected, controls):
    return np.linalg.norm(affected[:, None] - controls[None], axis=2)


def star_forests(allowed):
    """Every choice of the allowed links in which each link has an end with no other, as 0/1 matrices."""
    choices = np.array(list(product([0, 1], repeat=allowed.size))).reshape(-1, *allowed.shape)
    crowded = (choices.sum(axis=2, keepdims=True) > 1) & (choices.sum(axis=1, keepdims=True) > 1)
    return choices[~(choices * (crowded | ~allowed)).any(axis=(1, 2))]


def effective_size(links, probands=0):
    """The sum of 4nm / (n + m) over the stars of a 0/1 matrix whose first rows are probands."""
    strata = {}
    for person, row in enumerate(links):
        strata.setdefault(tuple(np.flatnonzero(row)) or person, []).append(person)
    total = 0.0
    for controls, affected in strata.items():
        unaffected = sum(person < probands for person in affected) + (
            len(controls) if isinstance(controls, tuple) else 0
        )
        total += 4 * len(affected) * unaffected / max(len(affected) + unaffected, 1)
    return total


def least_objective(distances, *, caliper=np.inf, size_cost=0.0, probands=0, sharing=False):
    """By brute force, the least distance less `size_cost` times effective size, matching all in reach."""
    allowed = distances <= caliper
    forests = star_forests(allowed)
    cases_in = (forests.any(axis=2) == allowed.any(axis=1))[:, probands:].all(axis=1)
    controls_in = (forests.any(axis=1) == allowed.any(axis=0)).all(axis=1)
    with_proband = forests[:, :probands].sum(axis=1)
    apart = (with_proband if sharing else with_proband * forests.sum(axis=1)).max(axis=1) <= 1
    return min(
        (links * distances).sum() - size_cost * effective_size(links, probands)
        for links in forests[cases_in & controls_in & apart]
    )


OPTMATCH = """
suppressMessages(library(optmatch))
options(optmatch_max_problem_size = Inf)
arguments <- commandArgs(TRUE)
people <- read.delim(arguments[1], row.names = "IID")
axes <- grep("^EV", names(people), value = TRUE)
distances <- match_on(reformulate(axes, "status"), data = people, method = "euclidean")
strata <- eval(parse(text = arguments[2]))
writeLines(as.character(strata), arguments[3])
"""


def optmatch_command(folder, cohort, ancestry, call="fullmatch(distances, data = people)"):
    """A command that matches a `placed_study` in R."""
    people = ancestry.table.assign(status=cohort.samples["status"])
    people.to_csv(folder / "people.tsv", sep="\t", index=False)
    (folder / "optmatch.R").write_text(OPTMATCH)
    return [RSCRIPT, folder / "optmatch.R", folder / "people.tsv", call, folder / "optmatch.txt"]


def optmatch_total(folder):
    """The distance between the cases and controls of each stratum that optmatch wrote, summed."""
    people = pd.read_csv(folder / "people.tsv", sep="\t")
    strata = people.groupby(np.array((folder / "optmatch.txt").read_text().split()))
    return sum(
        distance_matrix(
            *(stratum[stratum["status"] == status].filter(like="EV").to_numpy() for status in (1, 0))
        ).sum()
        for _, stratum in strata
    )


def has_optmatch():
    return (
        bool(shutil.which(RSCRIPT))
        and not subprocess.run([RSCRIPT, "-e", "library(optmatch)"], capture_output=True).returncode
    )


def three_clusters(cases, controls, axes, seed=0):
    """Coordinates of cases and of controls, who favour different clusters."""
    rng = np.random.default_rng(seed)
    centres = 4 * rng.normal(size=(3, axes))
    return [
        centres[rng.choice(3, people, p=shares)] + rng.normal(size=(people, axes))
        for people, shares in ((cases, [0.6, 0.3, 0.1]), (controls, [0.2, 0.3, 0.5]))
    ]
