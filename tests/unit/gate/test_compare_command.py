import json
from dataclasses import replace

import pytest

from ansible_collections.shakedown.cluster.plugins.plugin_utils._baselines.save import save
from ansible_collections.shakedown.cluster.plugins.plugin_utils._cases import Status
from tests.support.results import case, results, steady, write


@pytest.fixture
def old(tmp_path):
    return write(tmp_path / "old" / "results.json", results(case(steady(100))))


def test_it_takes_files_directories_and_baselines(shakedown, tmp_path, old):
    slow = write(tmp_path / "slow" / "results.json", results(case(steady(70))))
    save(tmp_path / "old.yml", results(case(steady(100))))
    save(tmp_path / "slow.yml", results(case(steady(70))))
    for before in (old, old.parent, "old.yml"):
        for after in (slow, slow.parent, "slow.yml"):
            ended = shakedown("compare", before, after)
            assert ended.code == 1
            assert (
                " ".join(ended.out.split()[7:20]) == "regressed sweep / a / point rate 100 ops/s 70 ops/s -30% beyond"
            )
        assert shakedown("compare", before, old).code == 0
    assert "1 improved" in shakedown("compare", slow, old).out
    assert shakedown("compare", old, slow, "--tolerance", "35%").code == 0


def test_an_earlier_comparison_plays_no_part(shakedown, tmp_path, old):
    slow = write(tmp_path / "slow.json", results(case(steady(70))))
    assert shakedown("compare", old, slow, "--report-dir", "judged").code == 1
    assert "<failure" in (tmp_path / "judged" / "junit.xml").read_text()
    assert shakedown("compare", slow, "judged").code == 0
    assert shakedown("compare", "judged", slow).code == 0


@pytest.mark.parametrize(
    "cases", [[replace(case(), status=Status.ERROR, message="crashed")], [case([100], "other"), case()]]
)
def test_a_run_that_lost_its_figures_exits_1(shakedown, tmp_path, old, cases):
    assert shakedown("compare", old, write(tmp_path / "new.json", results(*cases))).code == 1


def changed(**keys):
    data = results(case([100])).to_json()
    data["cases"][0]["metrics"]["rate"].update(keys)
    return json.dumps(data)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "No such file"),
        ("", "not JSON"),
        (changed()[:90], "cut short"),
        ("[]", "not a results.json"),
        ('{"format": 1}', "it lacks 'run'"),
        ('{"format": 2}', "format 2"),
        (changed(samples=[]), "finite samples"),
        (changed(samples=[float("nan")]), "finite samples"),
        (changed(samples=["100"]), "not a results.json"),
        (changed(better="up"), "higher, lower or null"),
        (json.dumps(results(case([100]), complete=False).to_json()), "interrupted"),
        (json.dumps(results().to_json()), "no cases"),
        (json.dumps(results(case([1]), case([1])).to_json()), "twice"),
        (json.dumps(results(case([100], target="b")).to_json()), "no case in common"),
    ],
)
def test_bad_input_exits_2_by_name(shakedown, tmp_path, old, text, said):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    for pair in ((old, "bad.json"), ("bad.json", old)):
        ended = shakedown("compare", *pair)
        assert ended.code == 2
        assert "bad.json" in ended.err
        assert said in ended.err


def test_its_reports_never_replace_its_input(shakedown, old):
    before = old.read_text()
    assert shakedown("compare", old, old, "--report-dir", old.parent).code == 2
    assert old.read_text() == before


def test_report_renders_again_and_touches_nothing_else(shakedown, tmp_path, old):
    before = old.read_bytes()
    assert shakedown("report", old.parent).code == 0
    assert shakedown("report", old, "--report-dir", "copy").code == 0
    assert old.read_bytes() == before
    for name in ("junit.xml", "summary.md", "report.html"):
        assert (old.parent / name).read_text() == (tmp_path / "copy" / name).read_text()
    assert shakedown("report", write(tmp_path / "results.json", results(case([1]), complete=False))).code == 1
    assert shakedown("report", "nowhere").code == 2
