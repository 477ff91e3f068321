"""A damaged model file either gives settings that arithmetic can use, or is refused with a message."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bayesmclr import InputError
from bayesmclr.bayes import MODELS
from bayesmclr.bayes.settings import FOLDER, Settings
from tests.fuzzing import EXAMPLES, NUMBERS, damaged

FILES = [
    "".join(line for line in (FOLDER / f"{name}.toml").read_text().splitlines(True) if line[0] != "#")
    for name in MODELS
]
VALUES = [*NUMBERS, "true", "[]", "[[1]]", "{a = 1}", "2020-01-01", "'x'", "[" * 2000, str([0.5] * 5000)]


@st.composite
def with_another_value(draw):
    lines = draw(st.sampled_from(FILES)).splitlines()
    at = draw(st.sampled_from([number for number, line in enumerate(lines) if "=" in line]))
    lines[at] = f"{lines[at].split('=')[0]}= {draw(st.sampled_from(VALUES))}"
    return "\n".join(lines).encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing") / "model.toml"


@settings(max_examples=EXAMPLES)
@given(content=damaged(FILES, [*"[]={}", "model", "prior."]) | with_another_value())
@example(content=b"[sampler]\ndraws = 1_000_000_000_000")
@example(content=b"[prior]\nlevel_spread = 1e12")
@example(content=b"[prior]\nlevel_spread = " + b"9" * 5000)
@example(content=b"prior = " + b"[" * 2000)
@example(content=f"[prior]\nscales = {[*range(1, 5001)]}\nweights = {[1e-4] * 5000}".encode())
def test_model_files(path, content):
    path.write_bytes(content)
    with suppress(InputError):
        found = Settings.load(path)
        values = np.hstack([*found.prior.values(), *found.sampler.values()]).astype(float)
        assert len(values) < 1000
        assert values.min() >= 1e-9 and values.max() <= 1e6
        assert found.sampler["chains"] * found.sampler["draws"] < 10**7
