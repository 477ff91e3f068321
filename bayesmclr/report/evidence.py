"""A locus's evidence taken apart: by design and by prior."""

from collections.abc import Sequence

from bayesmclr.assoc.matched.designs import screens_by_design
from bayesmclr.bayes.conjugate import normal_posterior
from bayesmclr.report.blocks import Estimate
from bayesmclr.report.loci import Z_95, Locus, confidence_interval
from bayesmclr.report.results import Results
from bayesmclr.report.wording import number, p_value

PRIOR_SCALES = (0.05, 0.2, 0.8)


def by_design(study: Results, loci: Sequence[Locus]) -> dict[str, list[Estimate]]:
    """Each locus's effect from transmissions, from unrelated controls, and from both.

    Empty unless the study has both, and its genotypes can be read. In the second, probands count as
    ordinary cases.
    """
    if study.analysis is None or study.compared is None or not {"proband", "control"} <= study.roles.keys():
        return {}
    found: dict[str, list[Estimate]] = {locus.variant_id: [] for locus in loci}
    tested = study.analysis.cohort.variants["variant_id"]
    names = tested[tested.isin(found)].tolist()
    for label, table in screens_by_design(study.analysis, names).items() if names else ():
        for row in table.to_dict("records"):
            detail = f"p = {p_value(row['neg_log_10_p_value'])}"
            found[row["variant_id"]].append(Estimate(label, row["beta"], *confidence_interval(row), detail))
    return found


def by_prior(beta: float, error: float) -> list[Estimate]:
    """The posteriors and Bayes factors of a normal likelihood under zero-centred normal priors.

    Examples
    --------
    >>> [round(estimate.beta, 2) for estimate in by_prior(0.4, 0.2)]
    [0.02, 0.2, 0.38]
    """
    estimates = []
    for scale in PRIOR_SCALES:
        mean, sd, log_factor = normal_posterior(beta, error, scale)
        reach = Z_95 * sd
        detail = f"log₁₀ Bayes factor {number(log_factor, '.1f')}"
        estimates.append(Estimate(f"Prior SD {scale}", mean, mean - reach, mean + reach, detail))
    return estimates
