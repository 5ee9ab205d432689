import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STORE, cli, needs_git, skills, states, write

from skillctl.merging.text import merge_text

pytestmark = needs_git


def text(shape):
    """`a B` is the lines a and b, of which the capital one ends in CRLF."""
    return "".join(w.lower() + ("\r\n" if w.isupper() else "\n") for w in shape.split()).encode()


@pytest.mark.parametrize(
    ("base", "local", "upstream", "merged"),
    [
        ("A B C D", "a b c d", "A B C X Y", "a b c x y"),
        ("A B C D", "m b c d", "A B C X", "m b c x"),
        ("a b c d", "A B C D", "a b c x", "A B C X"),
        ("a b c d", "m b c d", "A B C X", "M B C X"),
        ("a b c d", "a b c d", "A B C X", "A B C X"),
        ("a B c D e f", "m B c D e f", "a B c D e x", "m B c D e x"),
        ("A b C D E", "M b C D E", "A b C D X", "M b C D X"),
        ("a b c d e", "m b C d e", "a b c d X", "m b C d X"),
        ("a B c D e", "a b c d e", "a B c D x", "a b c d x"),
        ("a B c D e", "a b c D e", "a B x D e", "a b x D e"),
        ("a B c D e", "A B C D E", "a B c D x", "A B C D X"),
        ("a b c d e", "a B c d e", "a x c d e", "a x c d e"),
    ],
)
def test_update_keeps_line_ends(base, local, upstream, merged):
    write("kit", skills("a") | {"skills/a/run.sh": text(base)})
    cli("install", "kit")
    write(STORE / "a", {"run.sh": text(local)})
    write("kit", {"skills/a/run.sh": text(upstream)})
    cli("update")
    assert (STORE / "a/run.sh").read_bytes() == text(merged)
    assert states()["a"] == ("modified" if "m" in local.lower() else "clean")


@pytest.mark.parametrize(
    ("strategy", "middle"),
    [
        ("ours", b"m\r\n"),
        ("theirs", b"x\n"),
        ("markers", b"<<<<<<< local\nm\r\n=======\nx\n>>>>>>> upstream\n"),
    ],
)
def test_a_conflict_leaves_the_other_lines_alone(strategy, middle):
    versions = map(text, ("A b c d E f g", "A b M d E f g", "A b x d E f g"))
    assert merge_text(*versions, strategy) == (text("A b") + middle + text("d E f g"), True)


def test_a_long_mixed_file_keeps_its_ends_where_the_raw_lines_conflict():
    lines = [b"%d%s" % (n, b"\n" if n % 7 else b"\r\n") for n in range(3000)]
    local, upstream = [*lines[:-2], b"2998\r\n", lines[-1]], [*lines[:-1], b"last"]
    merged = merge_text(*map(b"".join, (lines, local, upstream)), None)
    assert merged == (b"".join([*local[:-1], b"last"]), False)


LINES = st.lists(st.sampled_from([b"\n", b"\r\n", b"x\n", b"x\r\n", b"y\r\r\n"]), max_size=6)


@settings(max_examples=60)
@given(top=LINES, mine=LINES, bottom=LINES, theirs=LINES)
def test_edits_far_apart_are_joined_byte_for_byte(top, mine, bottom, theirs):
    def file(first, last):
        return b"".join([*first, text("p Q r S t U"), *last])

    merged = merge_text(file(top, bottom), file(mine, bottom), file(top, theirs), None)
    assert merged == (file(mine, theirs), False)
