"""Who is compared with whom."""

from dataclasses import dataclass, field

import pandas as pd

from bayesmclr.results import Result, counted


def nobody() -> pd.DataFrame:
    """An empty table of people set aside: ``FID``, ``IID``, ``reason``."""
    return pd.DataFrame({"FID": [], "IID": [], "reason": []}, dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class Strata(Result):
    """Sets of people whose genotypes are compared with each other.

    Attributes
    ----------
    table
        ``FID``, ``IID``, ``stratum`` and ``role`` (proband, case or control). Parents come from the
        pedigree. A proband alone in a stratum counts through its transmissions.
    set_aside
        ``FID``, ``IID`` and ``reason`` of the cases and controls who are in no stratum.
    """

    table: pd.DataFrame
    set_aside: pd.DataFrame = field(default_factory=nobody)

    def shapes(self) -> pd.DataFrame:
        """How many ``probands``, ``cases`` and ``controls`` each stratum holds."""
        roles = {f"{role}s": self.table["role"] == role for role in ("proband", "case", "control")}
        return pd.DataFrame(roles).groupby(self.table["stratum"]).sum()

    @property
    def effective_sample_size(self) -> float:
        """The people in a study of matched pairs that would carry the same information.

        A stratum of n affected and m unaffected counts 4nm / (n + m). A proband's untransmitted alleles
        count as one unaffected person.
        """
        shapes = self.shapes()
        affected, unaffected = shapes["probands"] + shapes["cases"], shapes["probands"] + shapes["controls"]
        return float((4 * affected * unaffected / (affected + unaffected)).sum())

    def summary(self) -> dict[str, str]:
        """Counts of strata and of the people in them."""
        shapes = self.shapes()
        people = [counted(total, role[:-1]) for role, total in shapes.sum().items() if total]
        return {
            "strata": f"{len(shapes):,}",
            "in strata": ", ".join(people),
            "set aside": f"{len(self.set_aside):,}",
            "effective sample size": f"{self.effective_sample_size:,.0f}",
        }
