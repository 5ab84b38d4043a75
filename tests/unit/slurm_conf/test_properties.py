import re

from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf import edit, records
from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.config import Config
from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.declarations import read_declarations
from ansible_collections.shakedown.cluster.plugins.module_utils._slurm_conf.lines import parse_lines
from tests.support.slurm_conf import written

KEYS = ["MailProg", "MailDomain", "TmpFS"]
VALUES = st.text("ab1/=,#\\ é", min_size=1, max_size=6)
ITEMS = st.lists(st.sampled_from(["a", "b", "ab", "a=1", "a=2", "c=3"]), min_size=1, max_size=5)


def apply(text, **declared):
    """The result as it is read back from its text. A second pass must change nothing, and no comment may be lost."""
    declarations = read_declarations({f"slurm_config_{kind}": value for kind, value in declared.items()})
    config = Config.from_text(text)
    edit.apply(config, declarations, (26, 5, 4))
    again = Config.from_text(config.content)
    edit.apply(again, declarations, (26, 5, 4))
    assert again.content == config.content
    for comment in ("# note", "# MinJobAge=1", "# ends in a backslash \\", "# Zürich #2"):
        assert config.content.count(comment) == text.count(comment)
    if text.count("\r\n"):
        assert not re.search(r"(?<!\r)\n", config.content)
    return again


@given(st.text('Aa=\\#" \t\r\n,', max_size=30))
def test_any_text_is_kept_whole(text):
    assert "".join(line.raw for line in parse_lines(text)) == text


@settings(max_examples=60)
@given(st.data(), st.lists(st.tuples(st.sampled_from(KEYS), VALUES), max_size=4), VALUES)
def test_setting_one_key_touches_one_line(data, pairs, value):
    text = data.draw(written([[pair] for pair in pairs]))
    assert {key: Config.from_text(text).get(key) for key, _ in pairs} == dict(pairs)
    config = apply(text, set={"MailProg": value})
    assert {key: config.get(key) for key in KEYS} == {**dict.fromkeys(KEYS), **dict(pairs), "MailProg": value}

    def others(content):
        return [line.raw.rstrip("\r\n") for line in parse_lines(content) if line.key != "mailprog"]

    assert others(config.content) == others(text)


@settings(max_examples=80)
@given(st.data(), ITEMS, st.sampled_from([[], ["a=9"], ["d", "a"]]), st.sampled_from([[], ["b"], ["c", "ab", "b"]]))
def test_lists_gain_and_lose_only_what_is_declared(data, items, include, exclude):
    text = data.draw(written([[("P", "earlier")], [("P", ",".join(items))]]))
    value = apply(text, include={"P": include}, exclude={"P": exclude}).get("P")
    result = value.split(",") if value else []
    named = {item.partition("=")[0] for item in include + exclude}
    assert [each for each in result if each not in include] == [
        each for each in items if each.partition("=")[0] not in named
    ]
    assert sorted(each for each in result if each in include) == sorted(include)


@settings(max_examples=60)
@given(st.data(), st.integers(1, 5), st.sets(st.integers(1, 8), min_size=1))
def test_declaring_some_nodes_leaves_the_others_as_they_were(data, last, chosen):
    lines = [
        [("NodeName", "DEFAULT"), ("Weight", "3")],
        [("NodeName", f"n[1-{last}]"), ("NodeAddr", f"10.0.0.[1-{last}]"), ("Port", f"7001-{7000 + last}")],
        [("NodeName", "n6"), ("Reason", "bad #1 disk")],
    ]
    text = data.draw(written(lines))
    before = records.nodes_of(Config.from_text(text))
    names = [f"n{number}" for number in sorted(chosen)]
    after = records.nodes_of(apply(text, nodes={",".join(names): {"Weight": 9, "Features": "x"}}))
    assert after == {**before, **{name: {**before.get(name, {}), "weight": "9", "features": "x"} for name in names}}
