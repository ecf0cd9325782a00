import json

import numpy as np
import pytest
from conftest import ROOT
from runs import stored, timed

from scaleup.gate import cases, judgement
from scaleup.records.model import BackendInfo, Cell


def rounds(folder, times, extra=None, cpu="a CPU", name="case", family=25):
    folder.mkdir()
    for index, seconds in enumerate(times):
        entry = {
            "name": name,
            "fullname": name,
            "stats": {"min": seconds, "data": [seconds, seconds * 1.02]},
            "extra_info": extra,
        }
        (folder / f"{index}.json").write_text(
            json.dumps({"machine_info": {"cpu": {"brand_raw": cpu, "family": family}}, "benchmarks": [entry]})
        )
    return folder


def verdicts(base, new):
    return {finding.name: finding.verdict for finding in judgement.compare(cases.read(base), cases.read(new))}


STEADY = 1 + 0.02 * np.random.default_rng(0).normal(size=12)


@pytest.mark.parametrize(
    ("times", "extra", "verdict"),
    [
        ([1] * 12, {}, "same"),
        ([1.02] * 12, {}, "same"),
        ([1.08] * 12, {}, "slower"),
        ([1.25] * 12, {}, "slower"),
        ([0.7] * 12, {}, "faster"),
        ([1.25] * 12, {"threshold": 0.5}, "same"),
        ([1] * 11 + [9], {}, "same"),  # one spoilt process
        ([1.3] * 6 + [1.02] * 6, {}, "ambiguous"),  # not confirmed
        ([0.7, 1.9] * 6, {}, "ambiguous"),  # not significant
        ([1.13], {}, "ambiguous"),
        ([1.5], {}, "slower"),
        ([1] * 12, {"digits": 9}, "less accurate"),
        ([1] * 12, {"peak_bytes": 2e8}, "more memory"),
        ([1] * 12, {"peak_bytes": 1.1e8}, "same"),
        ([0.1] * 12, {"failure": "2 digits"}, "wrong"),
    ],
)
def test_verdicts(tmp_path, times, extra, verdict):
    base = rounds(tmp_path / "base", STEADY.tolist(), {"digits": 15, "peak_bytes": 1e8})
    assert verdicts(base, rounds(tmp_path / "new", times, extra)) == {"case": verdict}


def test_noise_alone_rarely_fails():
    rng, threshold = np.random.default_rng(0), np.log(1.1)
    for shift, most, least in ((0, 0.002, 0), (np.log(1.25), 1, 0.95)):
        found = [
            judgement.paired_verdict((shift + 0.08 * rng.standard_t(4, 16)).tolist(), threshold)[0] for _ in range(2000)
        ]
        assert least <= found.count("slower") / 2000 <= most


def test_exit_statuses_and_markdown(cli, tmp_path):
    base = rounds(tmp_path / "base", [1])
    assert cli("compare", base / "0.json", base / "0.json").returncode == 0
    renamed = rounds(tmp_path / "renamed", [1], name="a|`b` <i>")
    done = cli("compare", base, renamed, "--markdown", "summary.md")
    assert done.returncode == 1 and "1 vanished, 1 new" in done.stdout
    assert "| new |  | 1 s |  |  | `` a\\|`b` <i> `` |" in (tmp_path / "summary.md").read_text()
    (tmp_path / "empty.json").touch()
    (tmp_path / "other.json").write_text("[]")
    assert cli("compare", base, "empty.json").returncode == 1
    for first, second, message in [
        ("empty.json", base, "measured nothing"),
        (base, "other.json", "not pytest-benchmark"),
        (base, "absent", "check the path"),
    ]:
        done = cli("compare", first, second)
        assert done.returncode == 2 and message in done.stderr


def test_run_folders(tmp_path):
    def stopped(name, status):
        return Cell(name, 100, 1, data_bytes=1600, status=status, reason="why")

    before = [timed(name, 100, 1e-3) for name in "abcde"] + [timed("near", 100, 4.9), stopped("never", "unavailable")]
    after = [
        timed("a", 100, 1.03e-3),
        timed("b", 100, 3e-3),
        timed("c", 100, 1e-4, status="wrong"),
        stopped("d", "error"),
    ]
    after += [stopped("e", "timeout"), stopped("near", "timeout"), stopped("never", "unavailable"), timed("f", 100, 1)]
    found = verdicts(stored(tmp_path / "base", before).folder, stored(tmp_path / "new", after).folder)
    assert list(found.values()) == ["same", "slower", "wrong", "vanished", "slower", "ambiguous", "new"]


def test_what_is_in_doubt_is_never_a_regression(tmp_path):
    before = [timed(name, 100, 1e-3) for name in "abcde"]
    after = [
        timed("a", 100, 0.1, disturbed=True),
        Cell("b", 100, 1, status="timeout", disturbed=True),
        timed("c", 100, 2e-3, low=0.9e-3),
        timed("d", 100, 0.1, disturbed=True, status="wrong"),
    ]
    new = stored(tmp_path / "new", after, backends=[BackendInfo("e")], asked_sizes=[100])
    found = verdicts(stored(tmp_path / "base", before).folder, new.folder)
    assert list(found.values()) == ["ambiguous", "ambiguous", "ambiguous", "wrong", "ambiguous"]


@pytest.mark.parametrize(
    ("factors", "expected"),
    [((1, 1.7, 1), "ambiguous"), ((1, 1.7, 1.7), "slower"), ((1, 2, 1), "slower"), ((1, 0.6, 1), "ambiguous")],
)
def test_a_moderate_change_has_to_show_at_the_next_size_too(tmp_path, factors, expected):
    base = stored(tmp_path / "base", [timed("b", n, 1e-3) for n in (10, 100, 1000)])
    new = stored(tmp_path / "new", [timed("b", 10**i, 1e-3 * factor) for i, factor in enumerate(factors, 1)])
    assert list(verdicts(base.folder, new.folder).values())[1] == expected


def test_runs_of_different_patterns_say_so(cli, tmp_path):
    stored(tmp_path / "new", [timed("fused", 100, 1e-3, pattern="typical")])
    stored(tmp_path / "base", [timed("fused", 100, 1e-3)])
    done = cli("compare", "base", "new")
    assert done.returncode == 2 and "--pattern independent" in done.stderr
    assert cli("compare", ROOT / "tests/format-1", ROOT / "tests/format-1").returncode == 0


def test_other_machines_need_a_reference(cli, tmp_path):
    stored(tmp_path / "base", [timed("unit", 100, 1e-3), timed("b", 100, 2e-3)])
    for name, seconds, status in (("alike", 1e-2, 0), ("worse", 3e-2, 1)):
        stored(tmp_path / name, [timed("unit", 100, 5e-3), timed("b", 100, seconds)], cpu="slower")
        assert cli("compare", "base", name, "--reference", "unit").returncode == status
    done = cli("compare", "base", "alike")
    assert done.returncode == 2 and "cpu a CPU against slower" in done.stderr


def test_a_timeout_is_judged_in_the_references_units(tmp_path):
    base = stored(tmp_path / "base", [timed("unit", 100, 1e-3), timed("b", 100, 0.1)])
    new = stored(tmp_path / "new", [timed("unit", 100, 1e-3), Cell("b", 100, 1, "float64", status="timeout")])
    suites = [cases.relative_to(cases.read(run.folder), "unit") for run in (base, new)]
    assert [finding.verdict for finding in judgement.compare(*suites)] == ["slower"]


def test_a_large_and_uneven_slowdown_is_one(cli, tmp_path):
    base = rounds(tmp_path / "base", [1] * 5)
    assert verdicts(base, rounds(tmp_path / "uneven", [1.9, 4.2, 2.1, 3.9, 1.5])) == {"case": "slower"}
    for name, times, status, headline in [
        ("suspect", [0.9, 4.2, 1.1, 3.9, 1.5], 2, "Undecided"),
        ("open", [0.8, 1.3, 0.9, 1.2, 1.05], 0, "Passed, with cases undecided"),
        ("calm", [1.0, 1.01, 0.99, 1.0, 1.0], 0, "No regression"),
    ]:
        done = cli("compare", base, rounds(tmp_path / name, times))
        assert done.returncode == status and f"{headline}: 1" in done.stdout and "could have seen" in done.stdout
        assert ("case is undecided" in done.stderr and "quieter" in done.stderr) == (status == 2)


@pytest.mark.parametrize(("seconds", "status"), [(1.8e-3, 0), (2.2e-3, 2)])
def test_between_two_runs_a_doubling_is_never_let_through(cli, tmp_path, seconds, status):
    stored(tmp_path / "base", [timed("a", 100, 1e-3)])
    stored(tmp_path / "new", [timed("a", 100, seconds, disturbed=True)])
    done = cli("compare", "base", "new")
    assert done.returncode == status and "No regression" not in done.stdout


@pytest.mark.parametrize("bad", ["0", "-1", "NaN", "null", '"fast"'])
def test_a_time_that_is_no_positive_number(cli, tmp_path, bad):
    stored(tmp_path / "base", [timed("a", 100, 0.25)])
    cells = stored(tmp_path / "new", [timed("a", 100, 0.25)]).folder / "cells.jsonl"
    cells.write_text(cells.read_text().replace('"seconds": 0.25', f'"seconds": {bad}'))
    for command in (["compare", "base", "new"], ["report", "new"]):
        done = cli(*command)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1) and "line 1" in done.stderr


def test_two_generations_of_one_name_are_different_machines(tmp_path):
    with pytest.raises(ValueError, match="family 25 against 26"):
        verdicts(rounds(tmp_path / "base", [1.0] * 5), rounds(tmp_path / "new", [1.0] * 5, family=26))
