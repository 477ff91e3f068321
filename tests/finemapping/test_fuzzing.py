"""Damaged regions, HLA files and weights either read or are refused with a message."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.annotation.regions import Region
from bayesmclr.finemapping.hla.alignment import read_alignments
from bayesmclr.finemapping.hla.markers import with_hla
from bayesmclr.finemapping.hla.names import describe_markers, standard_name
from bayesmclr.finemapping.weights import read_weights
from tests.finemapping.test_hla_input import PEOPLE, PROTEINS, TABLES
from tests.fuzzing import EXAMPLES, damaged
from tests.oracles.finemapping import protein_alignment

COHORT = bm.Cohort.from_arrays(np.zeros((1, 4)), PEOPLE)
REGIONS = ["6:32.4M-32.9M", "chr1:32,400,000..32,900,000", "23:1-5kb"]
NAMES = ["0201", "02:01:01G", "24:11N", "02:XX", "4"]
MARKERS = ["HLA_DRB1_0401", "HLA-A*02:01:01G", "AA_B_97_31324201_exon3_V", "AA_A_-15", "HLA_DRB1_4"]
WEIGHTS = ["rs1 1\nrs2 0.5\n", "variant,weight\nrs1,2\nrs2,1e-3\n", "id\tweight\nrs1\t0\n"]
HLA_WORDS = [*"*:_-/|NX", "HLA", "DRB1", "A.1", "prob", "allele1", "04:01", "0401", "status", "sex"]


def text_of(content):
    return content.decode(errors="replace")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


@settings(max_examples=EXAMPLES)
@given(damaged(REGIONS, [*":-kM_", "..", "bp", "chr"]).map(text_of))
@example("6:1-" + "9" * 400)
@example("9" * 5000 + ":1-2")
def test_regions(text):
    with suppress(bm.InputError):
        region = Region.parse(text)
        assert 0 <= region.start <= region.end
        region.variants(COHORT)
        region.why_empty(COHORT, "GRCh37")


@settings(max_examples=EXAMPLES)
@given(damaged(NAMES, HLA_WORDS).map(text_of), st.sampled_from(["A", "DPB1"]), st.booleans())
@example("\u06630201", "A", False)
def test_allele_names(text, gene, packed):
    if (name := standard_name(text, gene, packed=packed)) is not None:
        assert name.count(":") <= 1
        assert name.isascii()


@settings(max_examples=EXAMPLES)
@given(st.lists(damaged(MARKERS, HLA_WORDS).map(text_of), min_size=1, max_size=3))
@example(["AA_A_" + "9" * 400])
def test_marker_ids(ids):
    facts = describe_markers(pd.DataFrame({"variant_id": ids, "effect_allele": "P"}))
    assert len(facts["position"].astype("Int64")) == len(ids)


@pytest.mark.parametrize("name", TABLES)
@settings(max_examples=EXAMPLES // len(TABLES))
@given(data=st.data())
def test_tables_of_types(folder, name, data):
    (path := folder / name).write_bytes(data.draw(damaged([TABLES[name]], HLA_WORDS)))
    with suppress(bm.InputError):
        cohort = bm.read_hla(path)
        assert not (cohort.genotypes.dosages(np.arange(len(cohort.variants))) > 2).any()
    with suppress(bm.InputError):
        with_hla(COHORT, path, None, 2, None)


@settings(max_examples=EXAMPLES)
@example(content=b" Prot   1\n DRB1*01:01\n")
@example(content=b" Prot      1\n DRB1*x    MKV\n")
@given(
    content=damaged(
        [protein_alignment(PROTEINS, leader=6)], [" Prot ", " 1", "\n DRB1*", "\n DRB1*x", *"*-X"]
    )
)
def test_alignments(folder, content):
    (path := folder / "DRB_prot.txt").write_bytes(content)
    with suppress(bm.InputError):
        for residues in read_alignments(path, ["DRB1", "DRB3"]).values():
            assert residues.index.is_unique and residues.columns.is_unique and residues.size


@settings(max_examples=EXAMPLES)
@given(damaged(WEIGHTS, ["rs1", "id"]))
def test_prior_weights(folder, content):
    (path := folder / "weights.txt").write_bytes(content)
    with suppress(bm.InputError):
        weights = read_weights(path)
        assert len(weights) and weights.index.is_unique and (np.isfinite(weights) & (weights >= 0)).all()
