"""Which columns of a table are covariates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.codings import PHENOTYPE_NAMES, STATUS_NAMES, STATUS_WORDS, could_be_phenotype
from bayesmclr.io.tables.covariate_values import LEVELS, NUMBER
from bayesmclr.io.tables.grid import plain
from bayesmclr.io.tables.headings import BOOKKEEPING, headings_called, in_brief, names_batch, split_names
from bayesmclr.io.tables.parents import pedigree_headings
from bayesmclr.io.tables.people import PersonTable

# Correlations with the phenotype. The first allows for rounding, the second for some corrected diagnoses.
SAME_VALUES = 0.9999
SAME_UNDER_ITS_NAME = 0.8


def asked_columns(
    covar_name: str | Sequence[str], categorical: str | Sequence[str], headings: Sequence[str]
) -> dict[str, str | None]:
    """The headings that the user named, each with the kind that they declared for it, if any."""
    asked: dict[str, str | None] = {}
    for name in split_names(covar_name, headings):
        bare = re.sub(r"(?i):num(ber|eric)$", "", name)
        for heading in _known(bare, headings):
            asked[heading] = NUMBER if bare != name else asked.get(heading)
    for name in split_names(categorical, headings):
        for heading in _known(name, headings):
            if asked.get(heading) == NUMBER:
                raise InputError(f"Covariate {heading!r} is declared a number and categorical. Choose one.")
            asked[heading] = LEVELS
    return asked


def _known(name: str, headings: Sequence[str]) -> list[str]:
    if found := headings_called(name, headings):
        return found
    raise InputError(
        f"There is no covariate {name!r}. Choose from {in_brief(headings)}, or give a table that has it "
        "with --covar."
    )


def parent_headings(table: PersonTable) -> list[str]:
    """The columns that name fathers and mothers."""
    return [heading for role, heading in pedigree_headings(table.values).items() if role != "sex"]


def reason_to_pass_over(heading: str, table: PersonTable, samples: pd.DataFrame) -> str | None:
    """Why a column that the user did not name is no covariate, going by its heading."""
    if heading in parent_headings(table):
        return "part of the pedigree"
    if plain(heading) in BOOKKEEPING:
        return "an ID or other bookkeeping"
    declared = table.types.get(heading) in ("B", "P")
    if declared or (_names_phenotype(heading, samples) and could_be_phenotype(table.values[heading])):
        return "headed as a phenotype"
    return None


def _names_phenotype(heading: str, samples: pd.DataFrame) -> bool:
    name = plain(heading)
    if name in STATUS_NAMES:  # in a study of a trait, a diagnosis is a fair covariate
        return bool(samples["status"].notna().any())
    return name in PHENOTYPE_NAMES and name != "y"  # y may be a coordinate


def is_phenotype(heading: str, values: pd.Series, samples: pd.DataFrame) -> bool:
    """Whether `values`, one for each of `samples`, are their status or trait in any coding."""
    if names_batch(heading) or plain(heading) in ("sex", "gender", "source"):
        return False  # These may coincide with the status. That is confounding, and must not be hidden.
    least = SAME_UNDER_ITS_NAME if _names_phenotype(heading, samples) else SAME_VALUES
    for phenotype in (samples["status"], samples["trait"]):
        known = phenotype.notna() & values.notna()
        if phenotype[known].nunique() < 2:
            continue
        scores = _as_scores(values[known]).dropna()
        theirs = phenotype[scores.index]
        if scores.nunique() > 1 and theirs.nunique() > 1 and abs(np.corrcoef(scores, theirs)[0, 1]) >= least:
            return True
    return False


def _as_scores(values: pd.Series) -> pd.Series:
    """Any two labels as 0 and 1; more of them as the status or number that they spell, or else NaN."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    if values.nunique() == 2:
        return (values == values.iloc[0]).astype(float)
    return values.str.lower().map(STATUS_WORDS).astype(float).fillna(pd.to_numeric(values, errors="coerce"))
