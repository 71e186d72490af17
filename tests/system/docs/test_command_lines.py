"""Each `duly …` in a page names a real command, and flags that this command has."""

import re
import shlex

import pytest

from tests.system.docs.manual import ALL_PAGES
from tools.reference.commands import walk

COMMANDS = dict(walk())
# `duly` as a line's program, also after variables, `$(` or `&&`, or by its path. Not the account of that name.
CALL = re.compile(r"(?:^(?:\$ )?(?:\w+=\S+ )*|\$\(|&& |\| |/bin/|exec duly )duly ((?:(?!&&)[^|;<>)\n])+)", re.MULTILINE)
PLACEHOLDER = re.compile(r"[A-Z]+|…")


def calls(text):
    return [shlex.split(call, comments=True) for call in CALL.findall(text.replace("\\\n", " "))]


def faults(words):
    name, words = "duly", iter(words)
    for word in words:
        command = COMMANDS[name]
        flags = {flag: param for param in command.params for flag in (*param.opts, *param.secondary_opts)}
        if (flag := word.strip("[]").partition("=")[0]).startswith("-") and flag not in ("-", "--help"):
            if flag not in flags:
                yield f"{name} has no {flag}"
            elif not flags[flag].is_flag and "=" not in word:
                next(words, None)
        elif hasattr(command, "commands") and word != "--help" and not PLACEHOLDER.fullmatch(word):
            name = f"{name} {word}"
            if name not in COMMANDS:
                yield f"there is no {name}"
                return


def faults_in(*texts):
    return [fault for text in texts for words in calls(text) for fault in faults(words)]


@pytest.mark.parametrize("page", ALL_PAGES, ids=str)
def test_commands_and_flags_exist(page):
    assert faults_in(*page.code_spans(), *(block.text for block in page.blocks("sh", "console", ""))) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("duly lsit", ["there is no duly lsit"]),
        ("duly lock take db", ["there is no duly lock take"]),
        ("A=b duly run x --wait && duly list --wait  # --no", ["duly list has no --wait"]),
        ("T=$(duly token create ci --rolle admin)", ["duly token create has no --rolle"]),
        ("duly --db x.db list --sort -errors | sort -r", []),
    ],
)
def test_a_wrong_command_line_is_noticed(text, found):
    assert faults_in(text) == found
