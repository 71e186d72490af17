"""Finds the commands and flags in a page that `duly` does not have."""

import re
import shlex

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


def faults_in_page(page):
    return faults_in(*page.code_spans(), *(block.text for block in page.blocks("sh", "console", "")))
