import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.planning.designs import effective_sample_size, even_sets, given_sets
from bayesmclr.planning.evidence import rejection_rate
from tests.oracles.planning import dealt, simulated_power
from tests.studies import simulated


@pytest.mark.parametrize(("trios", "frequency", "risk"), [(500, 0.3, 1.7), (200, 0.1, 2.6), (900, 0.2, 0.6)])
def test_trios_alone_have_the_power_of_the_exact_binomial_test(trios, frequency, risk):
    raised = frequency * risk / (1 - frequency + frequency * risk)
    parents, share = np.arange(1, 2 * trios + 1), risk / (1 + risk)
    chances = binom.pmf(parents, 2 * trios, raised * (1 - frequency) + frequency * (1 - raised))
    fewest = binom.isf(2.5e-8, parents, 0.5) + 1
    exact = chances @ binom.sf(fewest - 1, parents, max(share, 1 - share))
    assert 0.2 < exact < 0.9
    planned = bm.power(trios=trios, frequency=frequency, relative_risk=risk).power
    assert planned == pytest.approx(exact, abs=0.01)


def test_a_huge_study_has_the_textbook_power():
    mean = np.log(1.015) * np.sqrt(2 * 0.25 * 400_000 * 3 / 4)
    planned = bm.power(cases=400_000, controls=1_200_000, frequency=0.5, relative_risk=1.015)
    assert planned.power == pytest.approx(norm.sf(norm.isf(2.5e-8) - mean), abs=0.003)


def test_lopsided_strata_have_the_power_of_the_real_screen():
    shapes = [(1, 0, 0)] * 20 + [(1, 2, 1)] * 15 + [(0, 1, 8)] * 30 + [(0, 3, 0), (0, 0, 2)]
    strata, [found] = simulated_power(0, shapes, 0.15, 2.3, [1e-4], 3000)
    assert 0.2 < found < 0.8
    planned = bm.power(strata, frequency=0.15, relative_risk=2.3, alpha=1e-4)
    assert planned.power == pytest.approx(found, abs=0.03)
    assert planned.table["effective_sample_size"].iloc[0] == pytest.approx(strata.effective_sample_size)


@given(st.integers(1, 12), st.integers(0, 12), st.integers(1, 40))
def test_even_sets_are_those_of_people_dealt_one_at_a_time(trios, cases, controls):
    _, strata = simulated(0, dealt(trios, cases, controls), 1)
    assert even_sets(trios, cases, controls) == given_sets(strata)


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 2000))
def test_a_further_control_never_loses_information(trios, cases, controls):
    before, after = (effective_sample_size(even_sets(trios, cases, controls + more)) for more in (0, 1))
    assert before <= after + 1e-9 <= 4 * (trios + cases)


@given(st.integers(0, 500), st.integers(0, 5000), st.floats(1e-6, 1 - 1e-6), st.floats(-4.6, 4.6))
def test_power_is_a_probability(trios, controls, frequency, beta):
    assert 0 <= rejection_rate(even_sets(trios, 7, controls), frequency, beta, 1e-3) <= 1


@pytest.mark.parametrize("risk", [1.55, 0.6])
def test_the_detectable_effect_and_the_controls_needed_give_the_target(risk):
    design = {"trios": 500, "cases": 200, "controls": 1000, "relative_risk": risk}
    plan = bm.power(**design)
    assert (plan.detectable_relative_risk > 1) == (risk > 1)
    at_effect = bm.power(**design | {"relative_risk": plan.detectable_relative_risk})
    assert at_effect.power == pytest.approx(0.8, abs=1e-4)
    assert 0.8 <= bm.power(**design | {"controls": plan.controls_needed}).power < 0.802


def test_nine_controls_a_case_bring_nine_tenths_of_the_information():
    assert bm.power(cases=100, controls=100).controls_worthwhile == 900


@pytest.mark.filterwarnings("error")
def test_cases_and_controls_can_trade_places():
    raised = 0.2 * 4 / (0.8 + 0.2 * 4)
    many_cases = rejection_rate(even_sets(0, 3000, 40), 0.2, np.log(4), 5e-8)
    assert 0.1 < many_cases < 0.9
    assert rejection_rate(even_sets(0, 40, 3000), raised, -np.log(4), 5e-8) == pytest.approx(many_cases)


def test_a_hopeless_design_says_so():
    plan = bm.power(trios=3)
    assert plan.power == 0
    assert plan.controls_needed is None
    assert "none is enough" in repr(plan)
    assert "rough" in plan._repr_html_()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"controls": 10}, "no affected person"),
        ({"trios": -1}, "whole number"),
        ({"trios": 2.5}, "whole number"),
        ({"trios": 9, "frequency": 20}, "frequency must be"),
        ({"trios": 9, "alpha": float("nan")}, "alpha must be"),
        ({"trios": 9, "relative_risk": 1}, "no effect"),
        ({"trios": 9, "target_power": 80}, "target_power must be"),
        ({"strata": 500}, "name the counts"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(bm.InputError, match=words):
        bm.power(**options)


def test_the_command_plans_a_stored_study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bm.simulate(trios=80, cases=0, controls=0, variants=50).write("trios")
    bm.run("trios", out="study", until="match", qc=False)
    assert main(["power", "--study=study", "--relative-risk=3", "--table=plan.tsv", "--plot=plan.png"]) == 0
    assert "80 trios, 0 cases, 0 controls" in capsys.readouterr().out
    expected = bm.power(trios=80, relative_risk=3).table["power"]
    np.testing.assert_allclose(pd.read_table("plan.tsv")["power"], expected)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    assert main(["power", "--study", "study", "--trios", "5"]) == 2
    assert main(["power", "--trios", "5", "--plot", "plan.doc"]) == 2
