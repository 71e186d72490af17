import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duly.errors import BadValue
from duly.execution.output import LineBuffer, Output
from duly.model.runs.outcome import LogLine
from duly.model.secrets import Secrets, hide_password, map_text, verbatim


def test_references_resolve_once_and_can_be_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "${file:key}")
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbffrom a file\r\n")
    text = "${env:KEY} ${file:key} $${env:KEY} ${HOME}"
    assert Secrets().resolve(text, tmp_path) == "${file:key} from a file ${env:KEY} ${HOME}"


@pytest.mark.parametrize("reference", ["${env:NOT_SET}", "${file:not-there}", "${file:.}"])
def test_a_missing_secret_is_named(tmp_path, reference):
    with pytest.raises(BadValue) as refusal:
        Secrets().resolve(reference, tmp_path)
    assert reference in str(refusal.value)


def test_verbatim_values_stay_as_written_at_any_depth():
    value = {"a": ["${env:HOME}", {"b": "$${"}], "c": 1}
    assert map_text(verbatim(value), Secrets().resolve) == value


@pytest.mark.parametrize(
    ("secret", "printed", "masked"),
    [
        ("p@ss word", "p@ss word p%40ss%20word p%40ss+word", "*** *** ***"),
        ("line one\nline two", "> line two", "> ***"),
        ("line one\nline two", '"line one\\nline two"', '"***"'),
        ("postgresql://me:s%2Fcret@db/x", "password s/cret refused", "password *** refused"),
        ("on", "a connection", "a connection"),
        ("other", "see amqp://me:p@ss@host/ and redis://:pw@h", "see amqp://me:***@host/ and redis://:***@h"),
        ("other", "http://host:80/a@b", "http://host:80/a@b"),
    ],
)
def test_a_secret_is_masked_in_the_forms_that_it_is_printed_in(monkeypatch, secret, printed, masked):
    monkeypatch.setenv("KEY", secret)
    secrets = Secrets()
    secrets.resolve("${env:KEY}")
    assert secrets.mask(printed) == masked


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://me:a/b@c@db/x", "postgresql://me:***@db/x"),
        ("postgresql://me:123/b@db/x", "postgresql://me:***@db/x"),
        ("postgresql://${env:USER}:secret@db/x", "postgresql://${env:USER}:***@db/x"),
        ("postgresql://db/x?password=secret&a=b", "postgresql://db/x?password=***&a=b"),
        ("mailtos://me:secret@host?to=ops@example.com", "mailtos://me:***@host?to=ops@example.com"),
        ("mailtos://me:${env:PASSWORD}@host?to=ops@example.com", None),
        ("mailto://host:25?to=ops@example.com", None),
        ("postgresql://${env:USER}@db/x", None),
        ("sqlite:///plant.db", None),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert hide_password(url) == (shown or url)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(before=st.integers(8100, 9300), size=st.integers(7, 3000), limit=st.sampled_from([4000, 30_000]))
def test_no_way_of_cutting_a_long_line_shows_part_of_a_secret(before, size, limit):
    secrets, lines = Secrets(), []
    secrets.remember("SÉCRET")
    output = Output(lines.extend, secrets, limit)
    stream = LineBuffer(lambda text: output.add(LogLine("info", text)), secrets)
    data = ("." * before + "SÉCRET." * 2000).encode()
    for start in range(0, len(data), size):
        stream.feed(data[start : start + size])
    stream.close()
    output.close()
    assert set("".join(line.text for line in lines if line.level == "info")) == {".", "*"}
