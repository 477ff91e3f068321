"""Refusing at once a study that would fail only after its slow stages."""

from collections.abc import Mapping
from typing import Any

from bayesmclr.assoc.registry import METHODS, Method
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError


def require_comparison(cohort: Cohort, goal: str, method: Method, options: Mapping[str, Any]) -> None:
    """Someone must be affected, and have someone to be compared with."""
    status, roles = cohort.samples["status"], cohort.roles["role"]
    has_trait = cohort.samples["trait"].count() > 0
    if goal in ("qc", "eigenmap", "kinship") or (method.quantitative and has_trait):
        return
    if has_trait and not status.count():
        able = ", ".join(name for name, other in METHODS.items() if other.quantitative)
        raise InputError(
            f"The phenotype is quantitative, so no one is affected. Choose a --method from: {able}."
        )
    if not (status == 1).any():
        remedy = "Code affected people as 2 in the .fam, or give --pheno."
        if options.keys() & {"keep", "remove"} and (cohort.excluded_samples["status"] == 1).any():
            remedy = "Check --keep and --remove, which left out those who are affected."
        raise InputError(
            f"No affected person: of {len(status):,} people, {(status == 0).sum():,} are unaffected and "
            f"{status.isna().sum():,} have no status. {remedy}"
        )
    family_only = options.get("reconstruct_parents") or (roles == "proband").any()
    if not (family_only or (status == 0).any()):
        raise InputError(
            f"Nobody to compare with: none of the {(status == 1).sum():,} affected people has both "
            "parents genotyped, and there are no controls. Add --controls, or check the pedigree."
        )


def require_truncation(cohort: Cohort, goal: str, method: Method, options: Mapping[str, Any]) -> None:
    """Refuse a whole kinship matrix that losing half of the people in QC would not make fit."""
    if options.keys() & {"kinship_rank", "grm"}:
        return
    if goal == "kinship":
        people = len(cohort.samples)
    elif "kinship_rank" in method.options and goal in ("screen", "posterior", "report"):
        people = cohort.samples[["status", "trait"]].count().max()
    else:
        return
    from bayesmclr.kinship.eigenbasis import MOST_PEOPLE, require_full_rank_size

    if people > 2 * MOST_PEOPLE:
        require_full_rank_size(people)
