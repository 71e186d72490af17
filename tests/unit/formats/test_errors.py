import json
import re

import pytest

from duly.formats import limits
from duly.formats.spreadsheet import read_tasks_csv
from duly.formats.task_files import read_data, read_files
from duly.model.bundle import Source
from tests.support.bundles import faults, read, tasks_of


def test_every_error_is_reported_at_once_with_its_line():
    bundle = read("""\
        taks: {}
        tasks:
          good: {command: x}
          backup:
            Command: x
            schedule:
              cron: 0 1 * * *
              timzone: UTC
            every: 10s
            retries: many
            isolation: thred
            priority: 2000000
            locks: {nam: db}
          bare: echo hello
          a/b: {command: x}
        """)
    assert faults(bundle) == [
        "tasks.yaml:1: unknown key 'taks'. Did you mean 'tasks'?",
        "tasks.yaml:5: tasks.backup: unknown key 'Command'. Keys are in lower case, with no spaces around them. "
        "Did you mean 'command'?",
        "tasks.yaml:8: tasks.backup.schedule: unknown key 'timzone'. Did you mean 'timezone'?",
        "tasks.yaml:9: tasks.backup: unknown key 'every'. It belongs under 'schedule'",
        "tasks.yaml:10: tasks.backup.retries.count: must be a whole number, not 'many'",
        "tasks.yaml:11: tasks.backup.isolation: must be 'process', 'thread' or 'loop', not 'thred'. "
        "Did you mean 'thread'?",
        "tasks.yaml:12: tasks.backup.priority: 2000000 is too large: the most is 1000000",
        "tasks.yaml:13: tasks.backup.locks.0: unknown key 'nam'. Did you mean 'name'?",
        "tasks.yaml:14: tasks.bare: a task is a mapping of keys to values, such as 'command: …', not 'echo hello'",
        "tasks.yaml:15: tasks.a/b: the name 'a/b' holds '/'. Use letters, digits, spaces, '.', '_' and '-'",
    ]
    assert [entry.name for entry in bundle.entries] == ["good"]
    assert bundle.broken == {("task", "backup"), ("task", "bare"), ("task", "a/b")}


TOML = '''\
[[tasks."a b".steps]]
name = "one" # [not.a.table]
command = """
[nor.this]
"""
[[tasks."a b".steps]]
name = 'two'
command = [
  "x", # comment
]
http.headers = { A = "1" }
http.methd = "GET"
http.url = "http://localhost"
'''
STEPS = [{"name": "one", "command": 'say "{['}, {"name": "two", "http": {"url": "http://localhost", "methd": "GET"}}]


@pytest.mark.parametrize(
    ("format", "text", "line"),
    [
        ("toml", TOML, 12),
        ("toml", TOML.replace("\n", "\r\n"), 12),
        ("json", json.dumps({"tasks": {"a b": {"steps": STEPS}}}, indent=1), 13),
        ("yaml", f"x-s: &s\n- {json.dumps(STEPS[0])}\n- {json.dumps(STEPS[1])}\ntasks:\n  a b: {{steps: *s}}\n", 3),
    ],
)
def test_lines_are_found_in_every_format(format, text, line):
    assert faults(read(text, format)) == [
        f"tasks.{format}:{line}: tasks.a b.steps.1.http: unknown key 'methd'. Did you mean 'method'?"
    ]


def test_a_later_error_finds_the_line_of_a_cleaned_name_or_the_nearest_key():
    (entry,) = read("tasks:\n  ' cafe\u0301':\n    command: x\n    locks: db\n").entries
    assert entry.name == "café"
    assert (entry.problem("no such lock", "locks", 0, "name").line, entry.problem("", "notify").line) == (4, 2)


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("*/5 * * * *", "Put it in quotes: '*/5 * * * *'"),
        ("* * * * *", "Put it in quotes: '* * * * *'"),
        ("{start: *-2mo}", 'Put the value in quotes: "*-2mo"'),
        ("@daily", "Put it in quotes: '@daily'"),
        ("echo note: done", "colon and a space"),
        ("{url: ${env:URL}}", "Put the whole value in quotes"),
        ("[ -f x ] && y", "Put the whole value in quotes"),
        ("! grep x y", "Put the value in quotes"),
        ("!!python/object/apply:os.getcwd []", "task files have none"),
        ('"C:\\data"', "backslash"),
        ("'open", "never closed"),
        ("{every: 10s", "not closed"),
    ],
)
def test_yaml_that_needs_fixing_says_how(value, advice):
    (problem,) = read(f"tasks:\n  a:\n    schedule: {value}\n    command: x\n").problems
    assert (problem.line, advice in problem.message) == (3, True)


@pytest.mark.parametrize(
    ("format", "data", "line", "cause"),
    [
        ("yaml", "tasks:\n  a:\n    command: x\n    command: y\n", 4, "'command' is given twice"),
        ("json", '{"tasks": {"a": {"command": "x",\n"command": "y"}}}', 2, "'command' is given twice"),
        ("toml", "[tasks.a]\ncommand = 'x'\ncommand = 'y'\n", 3, "'command' or a key within it is given twice"),
        ("yaml", "tasks:\n  é: {command: x}\n  e\u0301: {command: y}\n", 3, "the same name"),
        ("yaml", "tasks:\n\ta: {command: x}\n", 2, "tab"),
        ("yaml", "tasks:\n\xa0a: {command: x}\n", 2, "special space U+00A0"),
        ("yaml", "locks:\n  a:\xa01\n  b: 2\n", 2, "special space U+00A0"),
        ("toml", "[locks]\na =\xa01\n", 2, "special space U+00A0"),
        ("toml", "[locks]\ra = 1\r", 1, "CR alone"),
        ("json", "```json\n{}\n```\n", 1, "code fence"),
        ("yaml", "tasks: {}\n---\nlocks: {}\n", 2, "one YAML document"),
        ("yaml", "tasks:\n  - name: a\n", 1, "no '-'"),
        ("yaml", "backup: {command: x}\n", 1, "belongs under 'tasks'"),
        ("yaml", "tasks:\n  é: {}".encode("latin-1"), 2, "UTF-8"),
        ("yaml", "tasks: {}".encode("utf-16"), 1, "UTF-8"),
        ("yaml", "tasks:\n  \ud800: {}", 2, "lone surrogate"),
        ("yaml", 'tasks:\n  a: {command: "x\\0"}', 2, "NUL"),
        ("yaml", "tasks:\n  a: {command: x, params: {p: .nan}}", 2, "nan cannot be stored"),
        ("toml", "[tasks.a]\ncommand = 'x'\nparams.p = inf", 3, "inf cannot be stored"),
        ("json", '{"tasks": {"a": {"command": "x",\n"description": "\\udc00"}}}', 2, "lone surrogate"),
        ("json", '{"tasks": {"a": {"command": "x",\n"params": {"\\u0000": 1}}}}', 2, "NUL"),
        ("json", '{"tasks": {},\n}', 1, "no comma after the last"),
        ("json", "{\n// later\n}", 2, "no comments"),
        ("toml", "[tasks.a]\ntimeout = 90s\n", 2, "in quotes"),
    ],
)
def test_a_refusal_names_line_and_cause(format, data, line, cause):
    (problem,) = read(data, format).problems
    assert problem.line == line
    assert cause in problem.message


LAUGHS = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("yaml", "[" * 1_000_000, "nested deeper"),
        ("yaml", "- " * 1_000_000, "nested deeper"),
        ("json", "[" * 1_000_000, "nested deeper"),
        ("json", '{"tasks": {"a": ' + "[" * 60 + "]" * 60 + "}}", "nested deeper"),
        ("toml", "a = " + "[" * 1_000_000, "nested deeper"),
        ("toml", "a." * 1_000_000 + "b = 1", "nested deeper"),
        ("yaml", "x-a: [" + "a," * limits.MAX_VALUES + "]", "keys and values"),
        ("yaml", LAUGHS, "aliases expand"),
        ("yaml", f"x-a: &a {'x' * 1_000_000}\nx-b: [{'*a,' * 100}]", "aliases expand"),
        ("json", "[" + "1," * (limits.MAX_VALUES + 1) + "1]", "keys and values"),
        ("json", json.dumps({"locks": dict.fromkeys(range(limits.MAX_DEFINITIONS + 1))}), "200,000 definitions"),
        ("json", "9" * 10_000, "digits"),
    ],
    ids=lambda value: value[:12],
)
def test_input_past_a_limit_is_refused(format, text, cause):
    (problem,) = read(text.encode(), format).problems
    assert cause in problem.message


def shared_variables(head, task, variables, tasks):
    env = ", ".join(f"VARIABLE_{n}: value" for n in range(variables))
    return f"# shared\n{head % env}\ntasks:\n" + "".join(f"  t{n}: {task}\n" for n in range(tasks))


@pytest.mark.parametrize(
    ("head", "task", "cause"),
    [
        ("defaults: {env: {%s}}", "{command: x}", "16 MiB plus 4 KiB a task"),
        ("x-env: &env {%s}", "{command: x, env: *env}", "16 MiB plus 100 times its own size"),
    ],
)
def test_many_variables_for_many_tasks_are_refused_and_either_alone_is_not(head, task, cause):
    (problem,) = read(shared_variables(head, task, 1500, 1500)).problems
    assert cause in problem.message and problem.line
    assert len(tasks_of(read(shared_variables(head, task, 1500, 50)))) == 50
    assert len(tasks_of(read(shared_variables(head, task, 50, 1500)))) == 1500


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(100 * limits.MAX_BYTES)
    assert "larger than the limit of 64 MiB" in faults(read_files([tmp_path / "huge.yaml"]))[0]


def test_python_values_that_hold_themselves_are_refused():
    params = {}
    params["again"] = params
    bundle = read_data({"tasks": {"a": {"command": "x", "params": params}}}, Source("program"))
    assert faults(bundle) == [f"tasks.a.params: {limits.TOO_DEEP}"]


def test_an_anchor_may_serve_thousands_of_tasks():
    text = "x-c: &c {command: x, schedule: every 1m}\ntasks:\n" + "".join(f"  t{n}: {{<<: *c}}\n" for n in range(3000))
    assert len(tasks_of(read(text))) == 3000


@pytest.mark.parametrize("key", ["foldr", "Folder", "plugins", "registerd", "options", "zzz"])
@pytest.mark.parametrize("task", ["{command: x, %s: 1}", "{steps: [{name: a, command: x, %s: 1}]}"])
def test_internal_keys_are_never_suggested(task, key):
    (problem,) = read(f"tasks: {{job: {task % key}}}").problems
    assert problem.message.startswith(f"unknown key {key!r}.")
    assert not re.search("plugin|folder|registered", problem.message.partition(".")[2])


def test_internal_keys_are_not_suggested_for_a_column():
    bundle = read_tasks_csv(b"name,command,registerd\njob,x,true", label="tasks.csv")
    assert [each.message for each in bundle.problems + bundle.warnings] == [
        "the column 'registerd' is not a key of tasks, and is left out"
    ]


def test_internal_keys_are_accepted():
    (entry,) = read("tasks: {job: {python: 'jobs:run', folder: /srv/jobs, registered: true}}").entries
    assert (entry.spec.folder, entry.spec.registered) == ("/srv/jobs", True)
    (problem,) = read("tasks: {job: {plugin: {name: absent}}}").problems
    assert "no installed package offers the action 'absent'" in problem.message


def test_the_folder_of_the_files_action_is_still_suggested():
    (problem,) = read("tasks: {job: {files: {action: delete, glob: '*', foldr: /srv}}}").problems
    assert problem.message == "unknown key 'foldr'. Did you mean 'folder'?"
