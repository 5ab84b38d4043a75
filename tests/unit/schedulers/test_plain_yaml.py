import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML, YAMLError

from ansible_collections.shakedown.cluster.plugins.module_utils._schedulers.kubernetes.plain_yaml import (
    YamlError,
    parse,
)

words = st.text("ab:#-_/'\",=[]{} é", max_size=40).map(lambda text: text.lstrip(":"))  # ruamel miswrites those
documents = st.recursive(
    words | st.booleans() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab-: ", max_size=3).map("k{}".format), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(documents, st.booleans(), st.sampled_from([(2, 2, 0), (2, 4, 2), (4, 6, 4)]), st.sampled_from([30, 200]))
def test_it_reads_what_a_real_library_writes(document, flow, indents, width):
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = flow, 200 if flow else width
    yaml.indent(*indents)
    yaml.dump({"top": document}, text)
    assert parse(text.getvalue()) == yaml.load(text.getvalue())


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            ["a", "b c", ": ", ":", "- ", "\n", "\n  ", " ", " #x", "'", '"', "[", "]", ", ", "|", "{", "}"]
        ),
        max_size=12,
    )
)
def test_odd_text_is_read_as_a_real_library_reads_it_or_refused(pieces):
    text = "top:\n  " + "".join(pieces) + "\n"
    with suppress(YamlError, YAMLError):
        assert parse(text) == YAML(typ="safe", pure=True).load(text)


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n---\na: b # why\n\nc:   # none\nd: https://h:1/x#y\n...\n",
        "args:\n- --region\n- eu\nhint: Install it by following\n  https://example.org/how\nenv: null\n",
        "hint: |\n  one\n\n    two\nkey: >-\n  abc\n  def\n\n  ghi\nlast: |-\n  x\n",
        "users: [ {name: a,  # first\n   user: {}}, ]\n",
        'a: "x\\ty\\u00e9\\x41 \\\n   z"\n',
        "name: arn:aws:eks:eu:1:cluster/x\r\nlist:\r\n  -\r\n    a: b\r\n",
    ],
)
def test_the_forms_that_kubeconfigs_have(text):
    assert parse(text) == YAML(typ="safe", pure=True).load(text)


@pytest.mark.parametrize(
    "line", ["b: &x secret", "b: *secret", "b: !!str secret", "\tb: secret", "b: 'secret", "b: c: secret", "--- secret"]
)
def test_a_refusal_gives_the_line_but_not_its_text(line):
    with pytest.raises(YamlError, match=r"^line 2 ") as refusal:
        parse(f"a: {{}}\n{line}\n")
    assert "secret" not in str(refusal.value)
