import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.shakedown.cluster.plugins.plugin_utils._baselines.model import SavedMetric
from ansible_collections.shakedown.cluster.plugins.plugin_utils._cases import Metric
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate.noise import Spread, difference, typical_spread
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate.rule import judge_metric
from ansible_collections.shakedown.cluster.plugins.plugin_utils._gate.student import upper_tail
from benchmarks import gate_simulation
from tests.support.results import steady

ALPHA = 0.01 / 60


def judge(runs, samples, better="higher", resolution=None, fresh=(), **saved):
    direction = Metric(runs[0], "u", better, resolution).better
    before = SavedMetric(runs, "u", direction, resolution, **saved)
    return judge_metric(before, Metric([*samples, *fresh], "u", better, resolution), ALPHA, Spread(), len(samples))


@pytest.mark.parametrize(
    ("t", "freedom", "tail"),
    [(6.3138, 1, 0.05), (22.327, 2, 0.001), (3.7469, 4, 0.01), (5.0413, 8, 0.0005), (1.9623, 1000, 0.025), (0, 5, 0.5)],
)
def test_t_distribution_agrees_with_the_tables(t, freedom, tail):
    assert upper_tail(t, freedom) == pytest.approx(tail, rel=1e-3)
    assert upper_tail(-t, freedom) == pytest.approx(1 - tail, rel=1e-3)


def test_one_run_a_side_is_students_test_on_logarithms():
    old, new = [math.exp(each) for each in (1, 2, 3)], [math.exp(each) for each in (4, 5, 6)]
    assert difference([old], new, 1, 0, Spread()).p == pytest.approx(upper_tail(3 / math.sqrt(2 / 3), 4))


@pytest.mark.parametrize(
    ("better", "now", "outcome"),
    [
        ("higher", 70, "regressed"),
        ("higher", 88, "regressed"),
        ("higher", 90, "unchanged"),
        ("higher", 130, "improved"),
        ("lower", 130, "regressed"),
        ("lower", 110, "unchanged"),
        ("lower", 70, "improved"),
        (None, 1, "not gated"),
    ],
)
def test_a_regression_is_beyond_both_tolerance_and_noise(better, now, outcome):
    assert judge([steady(100)], steady(now), better).outcome == outcome


def test_a_doubt_names_repeats_that_do_settle_it():
    finding = judge([steady(100, 3, 0.05)], steady(75, 3, 0.05))
    assert finding.outcome == "inconclusive"
    assert f"{finding.repeats} repeats would settle it" in finding.reason
    alike = (steady(75, 3, 0.05) * finding.repeats)[: finding.repeats]
    assert judge([steady(100, 3, 0.05)], alike).outcome == "regressed"


def test_one_sample_a_side_decides_only_a_collapse():
    assert judge([[100]], [51]).outcome == "inconclusive"
    assert judge([[100]], [51]).repeats > 1
    assert judge([[100]], [50]).outcome == "regressed"
    assert judge([[100]], [0]).outcome == "regressed"
    assert judge([[100]], [200], "lower").outcome == "regressed"
    assert judge([[0]], [3], "lower").outcome == "regressed"


def test_a_collapse_must_survive_measuring_again():
    assert "confirmed" in judge([[100]], [20], fresh=[45]).reason
    assert judge([[100]], [5, 6], fresh=[100]).outcome == "inconclusive"
    assert judge([[300, 310]], [90, 95, 92], fresh=[90, 95, 305]).outcome == "inconclusive"


def test_a_known_drift_excuses_a_loss_only_until_the_baseline_knows_better():
    def outcome(runs, now):
        metric = Metric([now] * 5, "x", "higher", drift=1.5)
        return judge_metric(SavedMetric([[100, 101, 99]] * runs, "x", "higher"), metric, 0.01, Spread(), 5).outcome

    assert [outcome(1, 70), outcome(1, 60), outcome(3, 70)] == ["inconclusive", "regressed", "regressed"]
    assert [outcome(1, 140), outcome(3, 140)] == ["unchanged", "improved"]


def test_nothing_is_gated_within_the_resolution():
    assert judge([[2] * 9], [3] * 9, "lower", resolution=1).outcome == "unchanged"
    assert judge([[0] * 9], [1] * 9, "lower", resolution=1).outcome == "not gated"
    assert judge([[2]], [4], "lower", resolution=1).outcome == "inconclusive"


def test_leaving_the_resolution_far_behind_is_gated():
    assert judge([[0, 0, 1]], [30, 31, 30], "lower", resolution=1).outcome == "regressed"
    assert judge([[90, 91]], [0, 0], "higher", resolution=1).outcome == "regressed"


def test_the_spread_between_runs_counts_as_noise():
    assert judge([steady(100)] * 4, steady(75)).outcome == "regressed"
    finding = judge([steady(level) for level in (100, 80, 120, 101)], steady(75))
    assert (finding.outcome, finding.repeats) == ("inconclusive", None)
    assert "gather more runs" in finding.reason
    assert judge([steady(level) for level in (100, 30, 120)], steady(45)).outcome == "inconclusive"


def test_runs_that_agree_by_luck_borrow_the_spread_of_their_peers():
    lucky = [steady(100), steady(100.5)]
    typical = typical_spread([lucky, *([steady(90), steady(110)] for _ in range(5))])
    saved, now = SavedMetric(lucky, "u", "higher"), Metric(steady(85), "u", "higher")
    assert judge_metric(saved, now, ALPHA, Spread(), 5).outcome == "regressed"
    assert judge_metric(saved, now, ALPHA, typical, 5).outcome == "inconclusive"


def test_limits_are_absolute():
    assert judge([[100]], [97], floor=98).outcome == "out of bounds"
    assert judge([[100]], [98], floor=98).outcome == "unchanged"
    assert judge([[100]], [101], None, ceiling=100, tolerance=None).outcome == "out of bounds"
    assert judge([[100]], [1], tolerance=None).outcome == "not gated"


def test_another_unit_is_not_compared():
    finding = judge_metric(SavedMetric([[1]], "s", "lower"), Metric([1], "ms", "lower"), ALPHA, Spread(), 1)
    assert finding.outcome.fails
    assert "'ms'" in finding.reason


VALUES = st.lists(st.integers(-3, 3) | st.floats(1e-12, 1e15) | st.floats(-1e6, -1e-6), min_size=1, max_size=6)


@given(st.lists(VALUES, min_size=1, max_size=3), VALUES, st.sampled_from([None, 1e-3, 1]), st.sampled_from([1, -1]))
def test_any_samples_get_a_finding_and_a_gain_never_fails(runs, samples, resolution, sign):
    finding = judge(runs, samples, "higher" if sign > 0 else "lower", resolution)
    assert all(math.isfinite(each) for each in (finding.change or 0, finding.badness, finding.p or 0))
    assert sign * (finding.value - finding.baseline) < 0 or not finding.outcome.fails


@pytest.mark.parametrize("scenario", gate_simulation.TARGETS)
def test_the_simulation_meets_its_targets(scenario):
    assert gate_simulation.share_failing(scenario, drop=0, runs=200) <= gate_simulation.MOST_FALSE_ALARMS
    assert gate_simulation.share_failing(scenario, drop=0.3, runs=60) >= gate_simulation.LEAST_CAUGHT
