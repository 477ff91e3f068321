import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.reproductions import mclr_figure_5, reproduce, review_designs, roc


def test_table_2_agrees_with_theory():
    ours = reproduce("review-table-2", size="quick").values.set_index(["estimator", "pairs"])["ours"]
    p = np.linspace(0.05, 0.5, 1000)
    pq = p * (1 - p)
    assert ours["Genetic correlation", "unrelated"] == pytest.approx(1000 / (2 * 100), rel=0.03)
    exact = 1000 * np.sqrt(np.mean(pq - 3 * pq**2) / 10_000) / (2 * pq.mean())
    assert ours["IBS", "unrelated"] == pytest.approx(exact, rel=0.03)


def test_matching_holds_the_level_where_pooling_does_not():
    rates = mclr_figure_5._error_rates(0.05, 0.1, 3000, 1000, 0, 1)
    assert rates["combined"] > 0.2
    assert rates["mCLR"] == pytest.approx(0.05, abs=0.012)
    assert rates["mCLR, paper's recipe"] < rates["mCLR"]


def test_roc_curves_match_normal_theory():
    z = np.random.default_rng(0).normal(size=40_000) + 1.645 * (causal := np.arange(40_000) % 2 == 0)
    results = pd.DataFrame(dict.fromkeys(review_designs.METHODS, z)).assign(
        kinship="true", causal=causal, study=np.arange(40_000) // 4000, GC=np.where(causal, z - 1.645, z)
    )
    rows = {name: float(ours.split()[0]) for name, _, ours in roc.comparisons(results, {})}
    assert [*rows.values()] == pytest.approx([0.5, -0.45, 0, 0, 0], abs=0.02)
    curves = roc.curves(results)
    np.testing.assert_allclose(curves["GC"], curves["false_positive_rate"], atol=0.015)


def test_biased_ascertainment_ruins_genomic_control_alone(monkeypatch):
    monkeypatch.setattr(review_designs, "island_sizes", lambda settings: (1, 200, 1500))
    monkeypatch.setattr(review_designs, "ODDS_RATIO", 2.0)
    power = reproduce("review-figure-9", size="quick", seed=5).values.set_index("false_positive_rate")
    review_designs.island_results.cache_clear()
    power = power.loc[(power.index > 0.02) & (power.index < 0.1), [*review_designs.METHODS]].mean()
    assert power["GC"] < power.drop("GC").min()


@pytest.mark.realdata
def test_hgdp_groups_its_populations_as_in_the_paper(data):
    result = reproduce("mclr-figure-2c", data=data)
    assert result.source.startswith("Real")
    # The count of clusters is a known miss: a sixth takes a minority of the French and North Italians.
    assert result.table["ours"][1] == result.table["paper"][1]


def test_the_command_writes_a_page_and_says_that_it_simulated(tmp_path, capsys):
    for figure in ("mclr-figure-2c", "review-figure-6"):
        assert main(["reproduce", "--out", str(tmp_path), "--size", "quick", "--only", figure]) == 0
    page = (tmp_path / "reproductions.md").read_text()
    assert "(mclr-figure-2c.png)" in page
    assert "(review-figure-6.png)" in page
    assert "Simulated: 156 people" in capsys.readouterr().out
    assert (tmp_path / "review-figure-6.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_table(tmp_path / "review-figure-6.tsv")) == 1000


def test_a_users_page_is_not_replaced(tmp_path, capsys):
    (tmp_path / "reproductions.md").write_text("mine")
    assert main(["reproduce", "--out", str(tmp_path)]) == 2
    assert "did not write it" in capsys.readouterr().err
    assert (tmp_path / "reproductions.md").read_text() == "mine"


def test_bad_options_are_refused(tmp_path):
    assert main(["reproduce", "--out", str(tmp_path / "out"), "--only", "figure-1"]) == 2
    with pytest.raises(bm.InputError, match="holds none of"):
        reproduce("mclr-figure-2c", data=tmp_path)
    with pytest.raises(bm.InputError, match="size cannot be"):
        reproduce("mclr-figure-2c", size="huge")
