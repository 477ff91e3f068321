import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import bayesmclr as bm
from bayesmclr.finemapping.hla import regression
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.packing import pack
from tests.oracles.finemapping import protein_alignment

DRB1 = np.array(["01:01", "03:01", "04:01", "04:04", "04:05", "07:01", "15:01", "15:02"])
FREQUENCIES = [0.15, 0.2, 0.15, 0.1, 0.004, 0.2, 0.192, 0.004]
DQB1 = np.array(["02:01", "03:02", "06:02"])


@pytest.fixture
def pool():
    rng = np.random.default_rng(0)
    dr = rng.choice(DRB1, 5000, p=FREQUENCIES)
    # DQB1*03:02 rides on DRB1*04, so that it is associated without an effect of its own.
    dq = np.where(np.char.startswith(dr, "04") & (rng.random(5000) < 0.6), "03:02", rng.choice(DQB1, 5000))
    return dr, dq


def typed(pool, pairs, samples):
    columns = {
        f"{gene}.{copy + 1}": np.sort(alleles[pairs])[:, copy]
        for gene, alleles in zip(["DRB1", "DQB1"], pool, strict=True)
        for copy in (0, 1)
    }
    return samples.assign(**columns)


def analysed(table, labels=None, **options):
    cohort = bm.read_hla(table)
    strata = None if labels is None else bm.Strata.from_table(labels, cohort)
    return bm.finemap(cohort, strata, joint_effects=False, **options)


def test_residues_stepwise_and_borrowing(pool, families, tmp_path):
    pairs, samples, labels = families(
        1.0 * np.char.startswith(pool[0], "04"), 700, 2, np.random.default_rng(1)
    )
    residues = zip(DRB1, "LSVVVGPP", "RKKRRRAA", "AABBABAB", strict=True)
    proteins = {f"DRB1*{name}": f"MKGDTRPRFLEQ{a}KHEC{b}F{c}" for name, a, b, c in residues}
    (path := tmp_path / "DRB_prot.txt").write_text(protein_alignment(proteins, leader=2))
    found = analysed(typed(pool, pairs, samples), labels, alignment=path)

    assert [{*names.split(",")} for names in found.sets["variants"]] == [{"HLA_DRB1*04", "AA_DRB1_11_V"}]
    omnibus = found.hla_omnibus.set_index(["unit", "gene"]).sort_index()
    assert omnibus.loc[("gene", "DQB1"), "neg_log_10_p_value"].item() > 5
    assert omnibus.loc["position"].set_index("position")["df"].to_dict() == {11: 4, 16: 2, 18: 1}
    selected = found.hla_stepwise[found.hla_stepwise["selected"]].groupby("unit")["name"].agg(list)
    assert selected["gene"] == ["DRB1"] and selected["position"] == ["DRB1 11"]
    assert selected["allele"][:2] == ["DRB1*04:01", "DRB1*04:04"]

    alleles = found.hla_alleles.query("gene == 'DRB1'").set_index("allele")
    truth = alleles.index.str.startswith("04") - 0.254
    assert (np.abs(alleles["beta_mean"] - truth) < 3 * alleles["beta_sd"]).all()
    rare = alleles.loc["04:05"]
    assert rare["beta_lower"] > 0 and rare["beta_sd"] < 0.6 * rare["standard_error"]
    assert found.plot_alleles().get_yticklabels()[0].get_text().startswith("DRB1*01:01")
    assert found.plot_residues().texts[0].get_text() == "11"


@pytest.mark.peer("Rscript")
def test_omnibus_conditional_and_pair_tests_equal_clogit(pool, tmp_path):
    rng = np.random.default_rng(2)
    common = np.flatnonzero(~np.isin(pool[0], ["04:05", "15:02"]))
    pairs, age = rng.choice(common, (1200, 2)), rng.normal(size=1200)
    risk = 0.9 * (pool[0][pairs] == "03:01").sum(axis=1) + 0.8 * age - 1
    people = pd.DataFrame(
        {"IID": np.arange(1200).astype(str), "status": (rng.logistic(size=1200) < risk) * 1}
    )
    table = typed(pool, pairs, people)
    table.loc[:30, "DQB1.1"] = None
    extra = people[["IID"]].assign(stratum=np.arange(1200) // 6, age=age)
    found = analysed(table, extra[["IID", "stratum"]], covar=extra[["IID", "age"]])
    table.merge(extra).to_csv(tmp_path / "long.csv")
    script = f"""library(survival); d <- read.csv("{tmp_path.as_posix()}/long.csv", na.strings = "")
    copies <- function(a, b) sapply(sort(unique(a))[-1], function(x) (a == x) + (b == x))
    d$dr <- sapply(sort(unique(c(d$DRB1.1, d$DRB1.2)))[-1], function(x) (d$DRB1.1 == x) + (d$DRB1.2 == x))
    d$dq <- copies(d$DQB1.1, d$DQB1.2); d$pair <- d$DRB1.1 == "03:01" & d$DRB1.2 == "04:01"
    fit <- function(x, d) clogit(as.formula(paste("status ~ strata(stratum) + age", x)), d)$loglik[2]
    typed <- d[!is.na(d$DQB1.1), ]
    cat(2 * c(fit("+ dr", d) - fit("", d), fit("+ dq", typed) - fit("", typed),
      fit("+ dr + dq", typed) - fit("+ dr", typed), fit("+ dr + pair", d) - fit("+ dr", d)))"""
    output = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True).stdout
    omnibus, steps = found.hla_omnibus.set_index("gene"), found.hla_stepwise.query("unit == 'gene'")
    pair = found.hla_pairs.query("first == '03:01' and second == '04:01'")["neg_log_10_p_value"].item()
    ours = [*omnibus.loc[["DRB1", "DQB1"], "chi_square"], steps["chi_square"].iloc[1], chi2.isf(10**-pair, 1)]
    np.testing.assert_allclose(ours, np.array(output.split(), float), atol=2e-3)
    assert omnibus.loc[["DRB1", "DQB1"], "df"].tolist() == [5, 2]


def test_haplotypes_from_trios_and_from_phase_and_a_pair(pool, families):
    dr, dq = pool

    def interaction(one, two):
        return 1.2 * (np.sort(np.c_[dr[one], dr[two]]) == ["03:01", "07:01"]).all(axis=1)

    risky = (dr == "01:01") & (dq == "06:02")
    pairs, samples, labels = families(1.2 * risky, 900, 1, np.random.default_rng(3), interaction)
    cohort = bm.read_hla(typed(pool, pairs, samples))
    strata = bm.Strata.from_table(labels, cohort)
    first = np.array(
        [f"HLA_DRB1*{a} HLA_DQB1*{b} " for a, b in zip(dr[pairs[:, 0]], dq[pairs[:, 0]], strict=True)]
    )
    phase = np.array([np.char.find(first, name) >= 0 for name in cohort.variants["variant_id"]], np.int8)
    store = Store(len(samples), cohort.genotypes.packed(np.arange(len(phase))), phase=pack(phase))
    errors = []
    for source, genotypes in {"trios": cohort.genotypes, "the file": Genotypes.from_stores(store)}.items():
        found = bm.finemap(replace(cohort, genotypes=genotypes), strata, joint_effects=False)
        assert f"phased by {source}" in found.notes[-1]
        haplotypes = found.hla_haplotypes.set_index("haplotype")
        best, plain = (haplotypes.loc[f"DRB1*01:01~DQB1*{name}"] for name in ("06:02", "02:01"))
        assert abs(best["beta"] - plain["beta"] - 1.2) < 0.6
        assert abs(best["frequency_unaffected"] - risky.mean()) < 0.015
        errors.append(best["standard_error"])
    assert errors[1] < errors[0]
    strongest = found.hla_pairs.loc[found.hla_pairs["neg_log_10_p_value"].idxmax()]
    assert (strongest["first"], strongest["second"]) == ("03:01", "07:01")
    assert abs(strongest["beta"] - 1.2) < 3 * strongest["standard_error"]


def test_faulty_types_cannot_drive_a_test(pool, families):
    rng = np.random.default_rng(4)
    pairs, samples, labels = families(np.zeros(5000), 400, 3, rng)
    table = typed(pool, pairs, samples)
    table.loc[(samples["status"] == 0) & (table["DQB1.2"] == "06:02"), "DQB1.2"] = "03:02"
    # Each allele's count is possible, but the child has nothing from its mother.
    table.loc[[0, 400, 800], ["DRB1.1", "DRB1.2"]] = [
        ["01:01", "03:01"],
        ["01:01", "03:01"],
        ["04:01", "07:01"],
    ]
    cohort = bm.read_hla(table)
    values = cohort.genotypes.calls(np.arange(len(cohort.variants)))
    values[cohort.variants["variant_id"].str.match(r"HLA_DRB1\*(01:01|03:01|07:01)"), -1] = 1
    cohort = bm.Cohort.from_arrays(values, cohort.samples, cohort.variants)
    found = bm.finemap(cohort, bm.Strata.from_table(labels, cohort), joint_effects=False)
    assert found.sets.empty and found.hla_omnibus["neg_log_10_p_value"].max() < 2.5
    assert found.hla_omnibus.query("gene == 'DQB1'")[["flag", "people"]].to_numpy().tolist() == [
        ["batch", 400]
    ]
    assert "1 person had more than two" in str(found.notes) and "1 proband did not fit" in str(found.notes)


def test_types_join_a_cohort_of_snps(pool, families, with_genotypes):
    pairs, samples, _ = families(1.2 * (pool[0] == "03:01"), 200, 0, np.random.default_rng(5))
    tag = (pool[0] == "03:01") | (np.arange(5000) % 5 == 0)
    cohort, table = with_genotypes(tag[pairs].sum(axis=1)[None], samples), typed(pool, pairs, samples)[::-1]
    for region, variants in [("6:32M-33M", ["v1"]), (None, [])]:
        found = bm.finemap(cohort, region=region, hla=table, joint_effects=False, hla_analyses=False)
        assert found.sets["variants"].tolist() == ["HLA_DRB1*03,HLA_DRB1*03:01"]
        assert [name for name in found.table["variant_id"] if "HLA" not in name] == variants


def test_tails_are_finite_and_continuous():
    assert regression.Test(0, 7, 30).neg_log_10_p_value == pytest.approx(-chi2.logsf(30, 7) / np.log(10))
    # With four degrees of freedom the tail is (1 + x / 2) exp(-x / 2).
    assert regression.Test(0, 4, 4000).neg_log_10_p_value == pytest.approx((2000 - np.log(2001)) / np.log(10))
