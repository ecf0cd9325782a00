import json
import math

import numpy as np
import pytest
from conftest import ROOT
from runs import SIZES, showcase, stored, timed

from scaleup.cli.advising import shapes_to_measure
from scaleup.report.advice import advise


def cost(n):
    return 2e-5 + n * 1e-9


@pytest.fixture
def run(tmp_path):
    return showcase(tmp_path / "run")


def advised(run, rows, features=1, digits=0):
    return {one.backend: one for one in advise(run, rows, features, {}, digits)[1] if one.placement != "device"}


def test_a_fixed_cost_and_a_cost_a_row_are_followed_between_the_cells_and_beyond(run):
    for rows in (10**4, 31_623, 2_500_000, 10**8, 10**10):
        fused = advised(run, rows)["fused"]
        assert fused.seconds == pytest.approx(cost(rows), rel=0.03) and fused.low < cost(rows) < fused.high
        assert (fused.extrapolated, fused.fits_in_ram) == (rows > 10**7, rows < 10**10)
        assert fused.peak_ram_bytes == pytest.approx(16 * rows, rel=0.02)


def test_the_order_changes_with_the_size_and_wrong_answers_are_left_out(run):
    assert list(advised(run, 1000)) == ["small", "twin", "fused", "gpu"]
    assert list(advised(run, 10**7)) == ["fused", "gpu", "small", "twin"]
    assert advised(run, 10**7)["small"].extrapolated


def test_digits_narrow_the_list_and_features_are_interpolated(tmp_path):
    cells = [timed("rough", n, cost(n), digits=6.0, features=p) for n in SIZES for p in (1, 7)]
    cells += [timed("fine", n, cost(n) * (p + 1), features=p) for n in SIZES for p in (1, 7)]
    run = stored(tmp_path, cells)
    assert list(advised(run, 10**6)) == ["rough", "fine"] and list(advised(run, 10**6, digits=10)) == ["fine"]
    between = advised(run, 10**6, features=3)["fine"]
    assert between.seconds == pytest.approx(4 * cost(10**6)) and between.extrapolated


def test_a_wide_table_is_not_foretold_to_beat_its_arithmetic(run):
    rows, features, seconds_a_product = 10**6, 2000, 1e-10 / 2
    for one in advised(run, rows, features).values():
        assert one.high > one.seconds > rows * features**2 / 2 * seconds_a_product


@pytest.mark.parametrize("features", [1, 8, 200, 257, 1000, 4095])
@pytest.mark.parametrize("rows", [4096, 10**5, 10**9])
def test_a_shape_too_large_to_measure_gets_two_sizes_far_apart(rows, features):
    sizes, width = shapes_to_measure(rows, features)
    assert sizes[0] > width and sizes[-1] * width**2 <= 2e9
    assert (sizes[-1], width) == (rows, features) or sizes[-1] > 5 * sizes[0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--rows", "5", "--features", "8"], "more rows than features"),
        (["--rows", "1e3,1e4", "--features", "8"], "one number of rows"),
        (["--rows", "many", "--features", "8"], "many"),
        (["--rows", "1e6", "--features", "8", "--task", "ridge"], "only 'ols'"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(run, cli, arguments, complaint):
    done = cli("advise", run.folder, *arguments)
    assert done.returncode == 2 and complaint in done.stderr


def test_the_call_of_a_released_run_can_be_pasted(cli):
    done = cli("advise", ROOT / "tests/format-1", "--rows", "5e6", "--features", "1", "--json")
    found = json.loads(done.stdout)
    assert found and [one["seconds"] for one in found] == sorted(one["seconds"] for one in found)
    X = [[float(row)] for row in range(50)]
    for one in found:
        names = {"X": np.array(X), "y": np.array(X)[:, 0] * 2 + 1}
        exec(one["code"], names)
        assert math.isclose(names["coef"][0], 2) and math.isclose(names["intercept"], 1)
