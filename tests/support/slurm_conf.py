"""Hypothesis strategies that write given settings in the many ways that sites do."""

from hypothesis import strategies as st

_COMMENTS = st.sampled_from(["", "", " # note", "# MinJobAge=1", "\t# ends in a backslash \\", " # Zürich #2"])
_SPACES = st.sampled_from(["", "", " ", "\t "])


@st.composite
def spelt(draw, pairs, line_end):
    """One logical line with these (key, value) pairs."""
    text = draw(_SPACES)
    for name, value in pairs:
        key = draw(st.sampled_from([name, name.lower(), name.upper()]))
        pieces = [each.replace("\\", "\\\\").replace("#", "\\#") for each in value]
        for at in draw(st.lists(st.integers(0, len(pieces)), max_size=2)):
            pieces.insert(at, f"\\{draw(_SPACES)}{draw(_COMMENTS).replace('#', ' #', 1)}{line_end}")
        quote = '"' if " " in value or draw(st.booleans()) else ""
        text += f"{key}{draw(_SPACES)}={draw(_SPACES)}{quote}{''.join(pieces)}{quote} "
    return text[:-1] + draw(_SPACES) + draw(_COMMENTS) + line_end


@st.composite
def written(draw, lines):
    """A file with these logical lines, among comments and blank lines."""
    line_end = draw(st.sampled_from(["\n", "\r\n"]))
    filler = st.lists(_COMMENTS.map(lambda comment: comment + line_end), max_size=2).map("".join)
    text = "".join(draw(filler) + draw(spelt(pairs, line_end)) for pairs in lines)
    return text.removesuffix(line_end) if draw(st.booleans()) else text
