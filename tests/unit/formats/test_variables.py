import json

import pytest

from duly.errors import InvalidDefinition
from duly.formats.export import write_definitions
from duly.formats.variables import GivenVariables
from duly.formats.vars_files import given_variables, unused_variables
from tests.support.bundles import data_of, faults, read, tasks_of


def warnings(bundle):
    return [str(each) for each in bundle.warnings]


def test_a_file_with_variables_equals_the_file_with_their_values_in_place():
    with_variables = """
        vars:
          {db: pg1, n: 3, version: 1.10, on: true, hosts: [a, "${var:db}"], policy: {count: "${var:n}"},
           zone: Asia/Tokyo, url: "postgresql://app:${env:PASSWORD}@${var:db}/x", when: 30 2 * * *, mode: 010}
        defaults: {timezone: "${var:zone}", env: {VERSION: "${var:version}", MODE: "${var:mode}"}}
        connections: {warehouse: "${var:url}"}
        locks: {db: "${var:n}"}
        tasks:
          a:
            command: run v${var:version} --n=${var:n} --on=${var:on}
            host: ${var:db}
            for_each: ${var:hosts}
            retries: ${var:policy}
            params: {n: "${var:n}", on: "${var:on}", text: "${var:n}${var:n}"}
            schedule: ${var:when}
          b: {steps: [{name: "load-${var:db}", sql: {connection: warehouse, run: "select ${var:n}"}}]}
        """
    plain = """
        defaults: {timezone: Asia/Tokyo, env: {VERSION: "1.10", MODE: "010"}}
        connections: {warehouse: "postgresql://app:${env:PASSWORD}@pg1/x"}
        locks: {db: 3}
        tasks:
          a:
            command: run v1.10 --n=3 --on=true
            host: pg1
            for_each: [a, pg1]
            retries: 3
            params: {n: 3, on: true, text: "33"}
            schedule: 30 2 * * *
          b: {steps: [{name: load-pg1, sql: {connection: warehouse, run: select 3}}]}
        """
    assert (data_of(read(with_variables)), warnings(read(with_variables))) == (data_of(read(plain)), [])


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("toml", '[vars]\nv = 1.10\nday = 2027-01-05\n[tasks.a]\ncommand = "x ${var:v} ${var:day}"\n'),
        ("json", '{"tasks": {"a": {"command": "x ${var:v} ${var:day}"}}, "vars": {"v": 1.10, "day": "2027-01-05"}}'),
    ],
)
def test_every_format_has_variables(format, text):
    assert tasks_of(read(text, format))["a"]["command"] == "x 1.10 2027-01-05"


def test_what_is_given_wins_and_takes_the_type_of_what_it_replaces():
    own = {"a": "own", "b": "own", "c": "own", "n": 1, "flag": False, "list": [1], "code": "1", "wait": 5}
    params = {name: f"${{var:{name}}}" for name in own} | {"new": "${var:new}"}
    by_name = {"a": "named", "n": "7", "flag": "true", "list": "[x, 2]", "code": "2", "wait": "5m", "new": "8"}
    given = GivenVariables({"a": "file", "b": "file"}, by_name)
    text = json.dumps({"vars": own, "tasks": {"t": {"command": "x", "params": params}}})
    expected = {"a": "named", "b": "file", "c": "own", "n": 7, "flag": True, "list": ["x", 2], "code": "2"}
    assert tasks_of(read(text, "json", given=given))["t"]["params"] == expected | {"wait": "5m", "new": "8"}


def test_an_empty_value_from_outside_leaves_a_key_empty():
    text = "vars: {host: web1}\ntasks: {a: {command: x, host: '${var:host}'}}"
    assert "host" not in tasks_of(read(text, given=GivenVariables({"host": None})))["a"]


@pytest.mark.parametrize(
    ("variables", "value", "message"),
    [
        ("{db_host: x}", "${var:db_hots}", "unknown variable 'db_hots'. Did you mean 'db_host'?"),
        ("", "${var:n}", "unknown variable 'n'. Define it under 'vars', or give it with --vars or --var. If it is"),
        ("{a: '${var:zzz}'}", "${var:a}", "unknown variable 'zzz', which the variable 'a' uses."),
        ("{n: }", "${var:n}", "the variable 'n' has no value. Give it with --vars FILE or --var n=VALUE"),
        ("{a: ['${var:b}'], b: '${var:a}'}", "${var:a}", "these variables refer to each other in a cycle: a → b → a."),
        ("{n: [1]}", "1${var:n}", "${var:n} is a list, so it must be the whole value"),
        ("{flag: true}", "${var:flag}", "the variable 'flag' is true or false, and was given 'maybe'"),
    ],
)
def test_a_bad_reference_is_one_error_at_its_line(variables, value, message):
    given = GivenVariables(by_name={"flag": "maybe"} if "flag" in value else {})
    (fault,) = faults(read(f"vars: {variables}\ntasks:\n  a:\n    command: x\n    retries: '{value}'\n", given=given))
    assert fault.startswith(f"tasks.yaml:5: tasks.a.retries: {message}")


def test_a_value_that_does_not_fit_is_reported_where_it_is_used():
    assert faults(read("vars: {n: many, 1st: x}\ntasks:\n  a: {command: x, priority: '${var:n}'}")) == [
        "tasks.yaml:1: vars.1st: '1st' cannot name a variable. Start with a letter, and then use letters, digits, "
        "'_', '-' or '.'",
        "tasks.yaml:3: tasks.a.priority: must be a whole number, not 'many'",
    ]


@pytest.mark.parametrize("variables", ["", "vars: {x: 1}"])
@pytest.mark.parametrize(
    "text", ["${var:-x}", "${var:0:3}", "${var:=x}", "${var:?x}", "${var:+x}", "${var: -1}", "${var:x:1}", "$${var:x}"]
)
def test_what_a_shell_reads_stays(variables, text):
    bundle = read(f"{variables}\ntasks: {{a: {{command: 'echo {text}'}}}}")
    assert (tasks_of(bundle)["a"]["command"], warnings(bundle)) == (f"echo {text}", [])


@pytest.mark.parametrize(
    "task",
    [
        {"command": "var=hello i=2; echo ${var:i}"},
        {"command": "for var in *; do echo ${var:t}; done"},
        {"command": "while read -r var; do echo ${var:i}; done"},
        {"command": "echo ${var:i}", "env": {"var": "hello", "i": "2"}},
        {"command": "x", "description": "Fills ${var:name} in templates"},
    ],
)
def test_a_file_without_variables_keeps_text_that_worked_before_them(task):
    bundle = read(json.dumps({"tasks": {"a": task}}), "json")
    assert tasks_of(bundle)["a"] == task
    (warning,) = warnings(bundle)
    assert "is left as text. If that is right, add 'vars: false'" in warning


def test_the_folder_var_is_no_shell_variable():
    assert faults(read("tasks: {a: {command: 'for x in /var/log; do y --var=${var:n}; done'}}"))


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_stored_text_that_looks_like_a_variable_survives_an_export(format):
    stored = {"task": {"a": {"command": "x", "params": {"template": "${var:name}"}}}}
    bundle = read(write_definitions(stored, format), format, given=GivenVariables({"name": "other"}))
    assert (data_of(bundle), warnings(bundle)) == (stored, [])


@pytest.mark.parametrize("shape", ["{0}{0}", ["{0}", "{0}"]], ids=["text", "list"])
@pytest.mark.parametrize("levels", [24, 5000])
def test_variables_cannot_blow_a_file_up(shape, levels):
    variables = {
        f"v{n}": json.loads(json.dumps(shape).replace("{0}", f"${{var:v{n - 1}}}")) for n in range(1, levels + 1)
    }
    task = {"command": "x", "params": {"p": f"${{var:v{levels}}}"}}
    (fault,) = faults(read(json.dumps({"vars": {"v0": "x" * 1000, **variables}, "tasks": {"a": task}}), "json"))
    assert "the limit of" in fault


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("prod.yaml", "# Production\n\nhost: db1\nport: 5432\n"),
        ("PROD.YML", "\ufeffvars:\r\n  host: db1\r\n  port: 5432\r\n"),
        ("prod.toml", 'host = "db1"\nport = 5432\n'),
        ("prod.json", '{"vars": {"host": "db1", "port": 5432}}'),
    ],
)
def test_a_later_file_of_variables_wins(tmp_path, name, text):
    (tmp_path / "common.yaml").write_text("host: localhost\nuser: app\n")
    (tmp_path / name).write_bytes(text.encode())
    given = given_variables(None, [tmp_path / "common.yaml", tmp_path / name])
    assert given.from_files == {"host": "db1", "port": 5432, "user": "app"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.yaml", None, "v.yaml: there is no such file"),
        ("v.env", "A=1", "v.env: the name of a file of variables ends in .yaml, .yml, .toml or .json"),
        ("v.yaml", "host=db1\n", "v.yaml: this holds 'host=db1'. Write a line for each variable"),
        ("v.yaml", "a: 1\na: 2\n", "v.yaml:2: the key 'a' is given twice"),
        ("v.yaml", "vars:\n  a: 1\n  db host: 2\n", "v.yaml:3: vars.db host: 'db host' cannot name a variable"),
    ],
)
def test_a_bad_file_of_variables_is_refused(tmp_path, monkeypatch, name, text, message):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InvalidDefinition) as refused:
        given_variables(None, name)
    assert str(refused.value).startswith(message)


def test_an_empty_file_of_variables_is_pointed_out(tmp_path):
    (path := tmp_path / "prod.yaml").touch()
    assert [each.file for each in unused_variables(given_variables(None, path))] == [str(path)]


def test_a_misspelt_name_from_outside_is_pointed_out():
    given = GivenVariables({"DB_HOST": "db1", "for_other_files": 1}, {"prot": "1"})
    read("vars: {db_host: localhost, port: 1}\ntasks: {a: {command: x}}", given=given)
    assert [str(each) for each in unused_variables(given)] == [
        "No task file has the variable 'prot'. Did you mean 'port'?",
        "No task file has the variable 'DB_HOST'. Did you mean 'db_host'?",
    ]


def test_a_secret_is_warned_of_exactly_where_it_is_not_resolved():
    bundle = read("""
        vars: {where: "${env:S}"}
        defaults: {env: {A: "${env:S}"}, user: "${env:S}"}
        connections: {db: "${env:S}"}
        channels: {ops: {url: "${env:S}"}}
        timetables: {night: {entries: [{task: a, at: "1:00", params: {p: "${env:S}"}}]}}
        tasks:
          a:
            command: [x, "${env:S}"]
            cwd: ${env:S}
            stdin: ${file:s}
            host: ${var:where}
            when: [{file_exists: "${env:S}"}, {command: "${env:S}"}]
            for_each: ${env:S}
          b:
            description: $${env:S} and ${env:-x} are no references
            steps:
              - {name: one, http: "${env:S}", for_each: ["${env:S}"], undo: {command: "${env:S}"}}
              - {name: two, sql: {connection: "${env:S}", run: ["select '${file:s}'"]}, params: {p: ["${env:S}"]}}
              - {name: three, command: x, for_each: {connection: "${env:S}", query: "select '${env:S}'"}}
        """)
    assert faults(bundle) == []
    assert [(each.line, each.path) for each in bundle.warnings] == [
        (3, "defaults.user"),
        (12, "tasks.a.host"),
        (18, "tasks.b.steps.0.for_each.0"),
        (19, "tasks.b.steps.1.sql.run.0"),
        (20, "tasks.b.steps.2.for_each.query"),
    ]
    assert bundle.warnings[1].message == (
        "${env:S} is not resolved in this key, and stays as text. "
        "For a value that differs between environments, use ${var:NAME}"
    )


def test_an_error_says_so_if_a_secret_is_its_cause():
    (fault,) = faults(read("tasks: {a: {command: x, retries: '${env:N}'}}"))
    assert "not '${env:N}'. ${env:N} is not resolved in this key. For a value that differs" in fault
