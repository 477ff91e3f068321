"""Forward selection of genes, amino-acid positions or alleles (Cordell and Clayton 2002)."""

from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Floats
from bayesmclr.finemapping.hla.regression import Baseline, Test
from bayesmclr.likelihood.quadratic import Expansion

SHORTLIST = 10
"""How many units, the best by the score test, are refitted at each step."""
FAMILY_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class Unit:
    """What one test is about, with its columns of shape (rows, k)."""

    name: str
    columns: Floats


def stepwise(baseline: Baseline, units: list[Unit], most: int) -> list[dict[str, object]]:
    """Add the unit with the best p-value given those before, while it passes Bonferroni's threshold.

    Units that no test can tell apart count once, and are named together. The last row is the best unit that
    was not selected.
    """
    alike: dict[bytes, list[Unit]] = {}
    for unit in units:
        if unit.columns.size:
            alike.setdefault(unit.columns.tobytes(), []).append(unit)
    left, steps = [*alike.values()], list[dict[str, object]]()
    threshold = -np.log10(FAMILY_ERROR / max(len(left), 1))
    while left and len(steps) < most:
        tests = {
            k: baseline.test(left[k][0].columns) for k in _shortlist(baseline, [same[0] for same in left])
        }
        # Rounding makes ties between equivalent units fall to the first.
        evidence = {k: round(test.neg_log_10_p_value, 4) for k, test in tests.items() if test.df}
        if not evidence:
            break
        best = max(evidence, key=evidence.__getitem__)
        tied = [unit.name for k in evidence if evidence[k] == evidence[best] for unit in left[k]]
        selected = evidence[best] > threshold
        step = {"step": len(steps) + 1, "name": tied[0], **tests[best].columns, "selected": selected}
        steps.append(step | {"equivalent": ",".join(tied[1:])})
        if not selected:
            break
        baseline = baseline.plus(left.pop(best)[0].columns)
    return steps


def _shortlist(baseline: Baseline, units: list[Unit]) -> list[int]:
    fitted = baseline.among(np.ones(len(baseline.given), bool))
    if len(units) <= SHORTLIST or not len(fitted.kept):
        return list(range(len(units)))
    values = np.hstack([unit.columns[fitted.kept] for unit in units], dtype=np.float32)
    means = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    values = np.nan_to_num(values - means.astype(np.float32))
    at = Expansion.around(fitted.comparison, values, np.zeros(len(means)), fitted.best[1])
    evidence, end = [], 0
    for unit in units:
        block = slice(end, end := end + unit.columns.shape[1])
        information, axes = np.linalg.eigh(at.gram[block, block])
        useful = information > 1e-2
        statistic = ((at.score[block] @ axes[:, useful]) ** 2 / information[useful]).sum()
        evidence.append(Test(0, int(useful.sum()), statistic).neg_log_10_p_value)
    return sorted(np.argsort(-np.nan_to_num(evidence), kind="stable")[:SHORTLIST].tolist())
