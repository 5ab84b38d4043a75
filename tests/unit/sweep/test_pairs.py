import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.shakedown.cluster.plugins.plugin_utils._suites.sweep.pairs import plan_rounds


def names(count):
    return [f"node{number}" for number in range(count)]


def pairs_of(rounds):
    for pairs in rounds:
        hosts = [host for pair in pairs for host in pair]
        assert hosts and len(hosts) == len(set(hosts)), "a round is empty, or uses a host twice"
    found = [pair for pairs in rounds for pair in pairs]
    assert len(found) == len(set(found))
    return found


@settings(max_examples=40)
@given(st.integers(0, 120), st.booleans())
@example(301, False)
def test_all_has_every_pair_once_in_the_fewest_rounds(count, both):
    rounds = plan_rounds("all", names(count), both)
    found = pairs_of(rounds)
    assert len(found) == count * (count - 1) // (1 if both else 2)
    assert set(map(frozenset, found)) == set(map(frozenset, itertools.combinations(names(count), 2)))
    assert len(rounds) == (1 + both) * (count - 1 + count % 2 if count > 1 else 0)
    if count > 2:
        assert {source for source, _ in found} == {destination for _, destination in found} == set(names(count))


@given(st.integers(0, 2000), st.booleans(), st.sets(st.integers(0, 30)))
@example(3, False, set())
@example(5, True, {0})
def test_neighbours_pairs_every_host_that_is_there(count, both, gone):
    absent = {f"node{number}" for number in gone}
    present = set(names(count)) - absent
    rounds = plan_rounds("neighbours", names(count), both, absent)
    found = pairs_of(rounds)
    assert {host for pair in found for host in pair} == (present if len(present) > 1 else set())
    assert not both or {pair[::-1] for pair in found} == set(found)
    if len(present) > 3:
        assert len(rounds) == (1 + both) * (1 + len(present) % 2)
        untouched = {pair for pair in plan_rounds("neighbours", names(count), both)[0] if absent.isdisjoint(pair)}
        assert untouched <= set(found)


@given(st.lists(st.permutations(names(7)).map(lambda hosts: tuple(hosts[:2])), unique=True), st.booleans())
def test_a_list_gives_exactly_its_pairs(pairs, both):
    assert set(pairs_of(plan_rounds(pairs, names(7), both))) == {*pairs, *(pair[::-1] for pair in pairs if both)}
