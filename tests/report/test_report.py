import base64
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.assoc import Comparison, Scan
from bayesmclr.bayes.workflow import Sensitivity
from bayesmclr.finemapping import finemap
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.store import LostMatrix
from bayesmclr.kinship import find_relatives
from bayesmclr.likelihood.settings import AnalysisSettings
from bayesmclr.matching.pool import NOT_NEEDED
from bayesmclr.report import evidence, wording
from bayesmclr.report.loci import find_loci
from bayesmclr.report.results import Results
from bayesmclr.report.sections.cautions import cautions_section
from bayesmclr.report.sections.findings import findings_section
from bayesmclr.report.sections.methods import methods_section
from tests.report.pages import HOSTILE, anchors, drawn_posterior, text_of


def cautions(*results):
    study = Results.of(results)
    section = cautions_section(study, find_loci(study, [], None, None), linked=True)
    return " ".join(f"{block.lead} {block.text}" for block in section.blocks) if section else ""


def with_columns(scan, **columns):
    return replace(scan, table=scan.table.assign(**columns))


def test_findings_come_first_and_quote_the_results(study, full_report):
    assert anchors(full_report)[:2] == ["findings", "flow"]
    findings = text_of(full_report, "findings")
    assert "3 loci reach genome-wide significance" in findings
    for fit in study.posterior.table.to_dict("records"):
        risk, lower, upper = np.exp([fit["beta_mean"], fit["beta_lower"], fit["beta_upper"]])
        assert fit["variant_id"] in findings
        assert f"{risk:.2f} (95% credible interval {lower:.2f} to {upper:.2f})" in findings
    assert "12 kb from <b>$x$GENE" in findings


def test_people_are_counted_by_reason_and_never_named(study, full_report):
    flow = text_of(full_report, "flow")
    assert "Read 800 100.0%" in flow and "low call rate 7 0.9%" in flow
    assert f"Controls {(study.strata.table['role'] == 'control').sum()} " in flow
    page = full_report.read_text(encoding="utf-8")
    pictures = [base64.b64decode(image).decode() for image in re.findall('base64,([^"]*)', page)]
    assert len(pictures) > 8 and not any("secret" in text for text in [page, *pictures])


@pytest.mark.parametrize(
    ("name", "anchor"),
    [
        ("cohort", "flow"),
        ("ancestry", "ancestry"),
        ("strata", "matching"),
        ("scan", "loci"),
        ("posterior", "locus-3"),
    ],
)
def test_any_result_alone_makes_a_report(study, tmp_path, name, anchor):
    assert anchor in anchors(bm.report(tmp_path / "new" / "r.html", getattr(study, name), None))


def test_a_locus_page_stands_alone(study, tmp_path):
    path = bm.report(tmp_path / "r.html", *study.all, variants=[HOSTILE, "snp7"])
    assert anchors(path) == ["locus-1", "locus-2", "methods"]
    row, page = study.scan.table.set_index("variant_id").loc[HOSTILE], text_of(path, "locus-1")
    assert f"{row['transmitted']} transmitted, {row['untransmitted']} untransmitted" in page
    assert all(words in page for words in ("Trios only", "Unrelated only", "Combined", "Prior SD 0.2"))
    assert "checked: no source's error can explain it" in page and "R-hat 1.000" in page
    assert "not fitted" in text_of(path, "locus-2")


def test_estimates_by_design_match_their_definitions(study):
    results = Results.of(study.all)
    [locus] = find_loci(results, [HOSTILE], None, None)
    trios, unrelated, combined = evidence.by_design(results, [locus])[HOSTILE]
    assert trios.beta == pytest.approx(
        np.log(locus.lead["transmitted"] / locus.lead["untransmitted"]), abs=1e-6
    )
    assert combined.beta == pytest.approx(locus.lead["beta"], abs=1e-6)

    people = study.strata.table
    dosage = study.cohort.genotypes.dosages(study.cohort.variant_positions([HOSTILE]))[0]
    people = people.assign(x=dosage[study.cohort.positions(people)], ill=people["role"] != "control").dropna()
    score = 0.0
    for _, members in people.groupby("stratum"):
        sign = 1 if members["ill"].sum() <= 1 else -1
        few = members["ill"] == (sign > 0)
        if few.sum() == 1:
            weights = np.exp(sign * unrelated.beta * members["x"])
            score += sign * (members["x"][few].sum() - np.average(members["x"], weights=weights))
    assert score == pytest.approx(0, abs=1e-3)


def test_other_priors_agree_with_quadrature():
    grid = np.linspace(-4, 4, 80_001)
    likelihood = np.exp(-((grid - 0.5) ** 2) / 2 / 0.12**2)
    for scale, estimate in zip(evidence.PRIOR_SCALES, evidence.by_prior(0.5, 0.12), strict=True):
        prior = np.exp(-(grid**2) / 2 / scale**2)
        mass = np.cumsum(prior * likelihood)
        quantiles = np.interp([0.025, 0.5, 0.975], mass / mass[-1], grid)
        assert [estimate.lower, estimate.beta, estimate.upper] == pytest.approx(quantiles, abs=1e-3)
        assert estimate.detail.endswith(f" {np.log10(mass[-1] / prior.sum() / likelihood[40_000]):.1f}")


def test_a_region_leads_with_its_best_variant_and_shows_credible_sets(study, tmp_path):
    region = f"chr{study.scan.table.set_index('variant_id').loc[HOSTILE, 'chromosome']}:1k-300M"
    sets = finemap(study.cohort, study.strata, region, joint_effects=False)
    page = text_of(bm.report(tmp_path / "r.html", study.scan, sets, region=region), "locus-1")
    assert page.startswith(HOSTILE) and f"1 {HOSTILE} (>0.99)" in page
    assert f"1 credible set: {HOSTILE} alone" in text_of(bm.report(tmp_path / "r.html", sets), "findings")
    assert "did not converge" in cautions(replace(sets, loci=sets.loci.assign(converged=False)))


def test_a_page_shows_refitted_priors_and_each_groups_effect(study, tmp_path):
    table = study.posterior.table
    refits = Sensitivity(table.assign(factor=2.0, shift=0.1, beta_mean=np.log(7)))
    group = {f"beta_in_my_trios_{part}": np.log(5) for part in ("mean", "lower", "upper")}
    posterior = replace(study.posterior, table=table.assign(**group))
    page = text_of(bm.report(tmp_path / "r.html", posterior, refits, variants=HOSTILE))
    assert "Scales times 2 7.00" in page and "Posterior in my_trios 5.00" in page


def test_other_results_get_sections(study, tmp_path):
    comparison = Comparison.of([study.scan, replace(study.scan, method="tdt")])
    path = bm.report(tmp_path / "r.html", find_relatives(study.cohort), comparison)
    assert "3 hits in 3 loci" in text_of(path, "comparison") and "293 pairs" in text_of(path, "result-1")
    assert "secret" not in text_of(path)


def test_a_report_needs_no_genotypes(study, tmp_path):
    lost = Genotypes.from_stores(Store(len(study.cohort.samples), LostMatrix((3000, 200), "Gone.")))
    cohort = replace(study.cohort, genotypes=lost)
    path = bm.report(tmp_path / "r.html", cohort, study.strata, study.scan, variants=study.causal[0])
    assert "Trios only" not in text_of(path) and "need the genotypes" in text_of(path)


def test_a_sound_study_raises_no_caution(study):
    assert cautions(*study.all) == ""


def test_each_weakness_raises_its_caution(study):
    scan, cohort = study.scan, study.cohort
    assert "inflated" in cautions(with_columns(scan, z=scan.table["z"] * 1.2))
    assert "deflated" in cautions(with_columns(scan, z=scan.table["z"] * 0.8))
    costly = replace(scan.settings, source_errors=({"source": "a biobank", "inflation": 0.3},))
    assert "a biobank differ" in cautions(replace(scan, settings=costly))
    assert "3 loci are unchecked" in cautions(with_columns(scan, support="unchecked"))
    assert "3 lead variants are flagged" in cautions(with_columns(scan, flag="batch"))
    assert "no batch check" in cautions(bm.screen(cohort, study.strata, batch_check=False))
    assert "could not be mapped" in cautions(study.strata, replace(study.ancestry, mapped=False))
    assert "0.30 standard" in cautions(replace(study.strata, balance=study.strata.balance.assign(after=0.3)))
    assert "For 3 of 3 variants" in cautions(drawn_posterior(scan, sound=False))
    fewer = cohort.exclude_samples(cohort.roles["role"] == "case", "odd")
    assert "57 of 200 affected people are not in the analysis. The commonest reason is “odd”" in cautions(
        fewer
    )
    assert "1,000 of 3,000 variants" in cautions(cohort.exclude_variants(np.arange(3000) < 1000, "odd"))


def test_controls_cut_from_a_pool_are_no_loss_and_hide_none(tmp_path):
    cohort = bm.simulate(trios=0, cases=50, controls=950, variants=10).cohort
    cut = cohort.exclude_samples(np.arange(1000) >= 200, NOT_NEEDED)
    assert cautions(cut) == ""
    failed = cut.exclude_samples(np.arange(200) >= 170, "low call rate")
    assert "30 of 200 people failed quality control. The commonest reason is “low call" in cautions(failed)
    path = bm.report(tmp_path / "r.html", failed)
    assert "Spare controls 800 80.0%" in text_of(path, "flow") and "Left out 30 " in text_of(path, "flow")
    assert "800 controls were set aside" in text_of(path, "methods")
    assert "Of the rest, 170 people and 10 variants were kept" in text_of(path, "methods")
    assert "set aside" not in repr(methods_section(Results.of([cohort])))


def test_the_combined_analysis_is_described_and_its_pooling_judged(study):
    samples = study.cohort.samples
    cohort = replace(study.cohort, samples=samples.assign(source=samples["status"].astype(str)))
    scan = bm.screen(cohort, method="combined")
    worries = cautions(cohort, with_columns(scan, flag="pooling"))
    assert "may not be pooled" in worries and "fails a test of pooling" in worries
    assert "no batch check" not in worries and "inflated" not in worries
    assert "Nagelkerke" in repr(methods_section(Results.of([scan])))
    assert "the same" not in repr(methods_section(Results.of([replace(scan, method="eigenstrat")])))


def test_hla_steps_and_haplotypes_have_tables(tmp_path):
    rng = np.random.default_rng(0)
    haplotypes = rng.choice(3, (900, 2), p=[0.5, 0.3, 0.2])
    passed = haplotypes[300:, 0].reshape(2, 300).T
    affected = rng.random(300) < np.array([0.2, 0.5, 1])[(passed == 1).sum(axis=1)]
    haplotypes[:300] = passed
    ids = np.array([f"secret{k}" for k in range(900)])
    types = pd.DataFrame({"FID": np.tile(np.arange(300), 3), "IID": ids, "sex": np.repeat([1, 1, 2], 300)})
    types["father"], types["mother"] = ([*ids[first : first + 300], *["0"] * 600] for first in (300, 600))
    types["status"] = np.r_[affected, np.zeros(600)].astype(int)
    for gene, alleles in {"DRB1": ["01:01", "04:01", "15:01"], "DQB1": ["05:01", "03:02", "06:02"]}.items():
        types[[f"{gene}.1", f"{gene}.2"]] = np.array(alleles)[haplotypes]
    found = finemap(bm.read_hla(types[np.tile(affected, 3)]), joint_effects=False)
    path = bm.report(tmp_path / "r.html", found)
    section, step = text_of(path, "fine-mapping-1"), found.hla_stepwise.iloc[0]
    assert f"{wording.p_value(step['neg_log_10_p_value'])} yes" in section
    risky = found.hla_haplotypes.set_index("haplotype").loc["DRB1*04:01~DQB1*03:02"]
    frequencies = f"{risky['frequency_affected']:.3f} {risky['frequency_unaffected']:.3f}"
    assert f"{risky.name} {frequencies} {np.exp(risky['beta']):.2f} (" in section
    assert "reference" in section and "Cordell" in text_of(path, "methods") and "secret" not in text_of(path)


def test_a_trait_beside_a_status_is_not_counted_as_analysed(study):
    samples = study.cohort.samples
    status = samples["status"].where(study.cohort.roles["role"] != "parent")
    cohort = replace(study.cohort, samples=samples.assign(status=status, trait=1.5))
    assert "measured" not in Results.of([cohort, replace(study.scan, method="lmm")]).roles


def test_a_notebook_shows_a_results_notes_as_text(study):
    scan = replace(study.scan, notes=("Mind <b>this</b>.",))
    assert "Mind <b>this</b>." in repr(scan) and "Mind &lt;b&gt;this" in scan._repr_html_()


def test_an_unsound_fit_gives_no_interval(study, tmp_path):
    path = bm.report(tmp_path / "r.html", drawn_posterior(study.scan, sound=False), variants=study.causal[0])
    assert "could not be sampled soundly" in text_of(path) and "credible interval" not in text_of(path)


def test_a_null_screen_says_so(study):
    results = Results.of([Scan(study.scan.table[~study.scan.table["hit"]])])
    assert findings_section(results, []).blocks[0].text.startswith("No variant is associated")


def test_methods_follow_the_manifest_and_show_no_path(study):
    stages = {
        "qc": {"options": {"min_maf": 0.02}, "inputs": {"/home/alice/a.bed": "0"}, "seconds": 1.5},
        "match": {"options": {"design": "full", "exact": ["sex"]}},
        "screen": {"options": {"covar": "/home/alice/c.tsv", "condition": [], "p_values": "normal"}},
    }
    provenance = {"seed": 41, "versions": {"bayesmclr": "9.9", "numpy": "2.3"}, "stages": stages}
    text = repr(methods_section(Results.of(study.all, provenance)))
    for words in (
        "frequency below 0.02",
        "optimal full matching [2]",
        "Hansen",
        "exactly on sex",
    ):
        assert words in text
    assert "bayesmclr 9.9 (numpy 2.3), with seed 41" in text
    assert "alice" not in text and "saddlepoint" not in text


@pytest.mark.parametrize(
    ("method", "roles"),
    [
        ("tdt", {"proband": 143}),
        ("armitage", {"case": 200, "control": 300}),
        ("lmm", {"case": 200, "control": 593}),
    ],
)
def test_people_are_those_whom_the_method_used(study, method, roles):
    samples = study.cohort.samples
    cohort = replace(study.cohort, samples=samples.assign(status=samples["status"].fillna(0)))
    scan = replace(study.scan, method=method, settings=AnalysisSettings(trios_only=method == "tdt"))
    assert Results.of([cohort, study.strata, scan]).roles == roles


def test_bad_input_is_refused_and_writes_nothing(study, tmp_path):
    fewer = study.cohort.exclude_variants(np.arange(3000) == 6, "rare")
    for results, options, message in [
        ((), {}, "No result"),
        ((study.scan.table,), {}, "DataFrame is not a result"),
        ((study.scan, study.scan), {}, "2 results are of type Scan"),
        ((fewer, study.scan), {}, "not the cohort's 2,999"),
        ((fewer,), {"variants": "snp7"}, r"was excluded \(rare\)"),
        ((study.scan,), {"variants": "rs0"}, "none of these results"),
        ((study.scan,), {"variants": [f"snp{k}" for k in range(60)]}, "takes 50"),
        ((study.scan,), {"region": "1:1-2"}, "has variants from"),
        ((study.scan,), {"region": "somewhere"}, "region"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            bm.report(tmp_path / "r.html", *results, **options)
    assert not list(tmp_path.iterdir())


@given(st.floats(0, 300))
def test_p_values_read_back(strength):
    text = wording.p_value(strength).replace("\N{MULTIPLICATION SIGN}10", "e")
    plain = text.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))
    assert float(plain) == pytest.approx(10**-strength, rel=0.05, abs=0)


def test_importing_loads_no_plotting_or_sampling():
    heavy = "{'matplotlib', 'jinja2', 'pymc', 'arviz', 'xarray'}"
    code = f"import sys, bayesmclr.report; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.realdata
def test_crohn_trios_report_their_known_top_variant(data, tmp_path):
    cohort = bm.read(data / "crohn_5q31" / "crohn_5q31")
    path = bm.report(tmp_path / "r.html", cohort, bm.screen(cohort), variants="IGR2063b_1")
    assert "129 trios" in text_of(path)
    assert "37 transmitted, 87 untransmitted" in text_of(path)
