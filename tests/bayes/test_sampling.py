import _thread
import signal
from concurrent.futures import ThreadPoolExecutor

import pymc as pm
import pytest

import bayesmclr as bm
from bayesmclr.bayes.backend import compilation
from bayesmclr.bayes.backend.compilation import Compiled
from bayesmclr.bayes.backend.sampling import sample

SAMPLER = {"chains": 2, "draws": 5000, "tune": 100, "target_accept": 0.8}


def normal(variants):
    with pm.Model(coords={"variant": range(variants)}) as model:
        pm.Normal("beta", dims="variant")
    return model


def test_ctrl_c_stops_the_fit_and_is_not_taken_for_its_end(monkeypatch, request):
    # A shell starts a background job with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls, density = [], Compiled.density

    def interrupted(self, point):
        calls.append(None)
        if len(calls) == 2000:
            _thread.interrupt_main()
        return density(self, point)

    monkeypatch.setattr(Compiled, "density", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sample(normal(2), SAMPLER, 0)


def test_draws_that_would_not_fit_in_memory_are_refused():
    with pytest.raises(bm.InputError, match="640,000,000 values"):
        sample(normal(100), SAMPLER | {"chains": 64, "draws": 100_000}, 0)


def test_threads_share_one_compilation(monkeypatch):
    monkeypatch.setattr(compilation, "_COMPILED", [])
    cohort = bm.simulate(trios=50, cases=0, controls=0, variants=5).cohort
    with ThreadPoolExecutor(2) as pool:
        chosen = [["snp1", "snp2"], ["snp3", "snp4", "snp5"]]
        fits = pool.map(lambda names: bm.posterior(cohort, variants=names, model="fixed"), chosen)
        assert [len(fit.table) for fit in fits] == [2, 3]
    assert len(compilation._COMPILED) == 1
