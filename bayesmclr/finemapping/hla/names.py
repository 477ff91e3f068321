"""The names of HLA alleles, and the IDs that imputation programs give to alleles and residues."""

import re
from collections.abc import Iterable

import pandas as pd

from bayesmclr.qc.sites import HLA_MARKER

GENE = r"[A-Z][A-Z0-9]{0,4}"
CLASSICAL = ("A", "B", "C", "DPA1", "DPB1", "DQA1", "DQB1", "DRB1", "DRB3", "DRB4", "DRB5")
_NAME = re.compile(
    r"(?P<fields>\d{1,4}(?::\d{2,4}){0,3})(?P<suffix>[NLSCAQGPg]?)|(?P<group>\d{2,3}):[A-Z]{2,5}"
)
_ALLELE_ID = rf"^HLA[_-](?P<gene>{GENE})[_*](?P<name>.+)$"
_RESIDUE_ID = (
    rf"^AA_(?:HLA[_-])?(?P<gene>{GENE})_(?P<position>-?[0-9]{{1,4}})"
    r"(?:_\d+)?(?:_exon\d+)?(?:_(?P<residue>[^_]+))?$"
)


def standard_name(text: str, gene: str, *, packed: bool = True) -> str | None:
    """An allele's first two fields, with N if it is null; None if `text` is no allele name.

    With `packed`, digits without colons are fields run together. Otherwise they are a code, and stay so.

    Examples
    --------
    >>> [standard_name(name, "A") for name in ("0201", "02:01:01G", "24:11N", "2", "02:XX", "02-01")]
    ['02:01', '02:01', '24:11N', '02', '02', None]
    """
    if not text.isascii():
        return None
    if not (match := _NAME.fullmatch(_with_colons(text, gene) if packed else text)):
        return text if text.isdecimal() and not packed else None
    fields = (match["group"] or match["fields"]).split(":")[:2]
    if len(fields) == 1 and not packed:
        return fields[0]
    return ":".join(field.zfill(2) for field in fields) + "N" * (match["suffix"] == "N")


def _with_colons(text: str, gene: str) -> str:
    """Five digits are 104:01 at DPB1, whose first field passed 99, and 15:101 elsewhere."""
    if not (match := re.fullmatch(r"(\d{4,8})([A-Za-z]?)", text)):
        return text
    digits, suffix = match.groups()
    first, last = (3, 5) if gene == "DPB1" else (2, 5)
    first, last = (first, last) if len(digits) % 2 else (2, 4)
    return f"{digits[:first]}:{digits[first:last]}{suffix}"


def are_packed(names: Iterable[str]) -> bool:
    """Whether a gene's names are the nomenclature's. Lengths such as 4 and 401 show a laboratory's codes."""
    names = list(names)
    return any(":" in name for name in names) or not any(
        name.isdecimal() and len(name) in (1, 3) for name in names
    )


def group_of(allele: str) -> str:
    """The first field."""
    return allele.partition(":")[0]


def describe_markers(variants: pd.DataFrame) -> pd.DataFrame:
    """What each variant is, going by its ID. Ordinary variants have NaN throughout.

    Returns
    -------
    pandas.DataFrame
        ``gene``; ``allele`` (see `standard_name`) and ``exact``, false where the ID has more fields;
        ``position`` and ``residue`` (several letters for a composite; NaN where the marker's own alleles are
        the residues); ``counts_absence``; and ``malformed``, for an allele's ID that cannot be read.
    """
    ids = variants["variant_id"]
    ids = ids[ids.str.match(f"{HLA_MARKER}|AA_")]
    alleles = ids.str.extract(_ALLELE_ID).dropna()
    residues = ids.str.extract(_RESIDUE_ID).dropna(subset="gene")
    coded = {gene: not are_packed(names) for gene, names in alleles.groupby("gene")["name"]}
    names = [
        name if re.fullmatch("[A-Z]", name) else standard_name(name, gene, packed=not coded[gene])
        for gene, name in alleles.itertuples(index=False)
    ]
    alleles["allele"] = pd.array(names, dtype=str)
    alleles["exact"] = alleles["name"].str.count(r"\d") <= alleles["allele"].str.count(r"\d")
    facts = pd.concat([alleles.drop(columns="name"), residues]).reindex(variants.index)
    presence = facts["allele"].notna() | facts["residue"].notna()
    return facts.assign(
        exact=facts["exact"].eq(True),
        position=facts["position"].astype(float),
        # Presence is P, p, T or P_0401 according to the source; absence is always A.
        counts_absence=presence & (variants["effect_allele"].str.upper() == "A"),
        malformed=facts["gene"].notna() & facts["allele"].isna() & facts["position"].isna(),
    )
