from duly.model.tasks.defaults import Defaults
from duly.model.tasks.task import Task
from tests.support.bundles import faults, read, tasks_of


def test_every_key_of_a_task_can_be_a_default_unless_it_says_what_the_task_does():
    own = Task.model_fields.keys() - Defaults.model_fields.keys()
    assert own == {*Task.ACTION_FIELDS, "description", "for_each", "undo", "registered", "signature"}


def test_defaults_give_the_task_that_has_them_written_out():
    keys = """host: web1, user: app, expect: {success_every: 25h}, params: {a: 1}, locks: db, priority: 5, window: true,
        when: {file_exists: ready}, schedule: "0 2 * * *", stdin: text, folder: /srv"""
    assert tasks_of(read(f"defaults: {{{keys}}}\ntasks: {{a: {{command: x}}}}")) == tasks_of(
        read(f"tasks: {{a: {{command: x, {keys}}}}}")
    )


def test_mappings_are_merged_by_key_and_all_else_is_replaced():
    tasks = tasks_of(
        read("""
        defaults:
          {params: {a: 1, b: 2}, expect: {success_every: 25h, max_runtime: 1h}, locks: [db], host: web1, window: true,
           schedule: "0 2 * * *", misfire: skip}
        tasks:
          some: {command: x, params: {b: 3}, expect: {max_runtime: 2h}, locks: [disk], schedule: every 1h}
          none: {command: x, params: , expect: , locks: , host: , window: false, schedule: }
        """)
    )
    written_out = """
        tasks:
          some:
            {command: x, params: {a: 1, b: 3}, expect: {success_every: 25h, max_runtime: 2h}, locks: [disk], host: web1,
             window: true, schedule: {every: 1h, misfire: skip}}
          none: {command: x}
        """
    assert tasks == tasks_of(read(written_out))


def test_a_default_that_a_task_cannot_have_is_left_out_and_a_lost_user_is_pointed_out():
    bundle = read("""
        defaults: {user: app, stdin: text, interpreter: venv, timeout: 1h}
        tasks:
          shell: {command: x}
          function: {python: "a:b"}
          thread: {python: "a:b", isolation: thread, user: }
        """)
    assert {name: task.keys() - {"command", "python"} for name, task in tasks_of(bundle).items()} == {
        "shell": {"user", "stdin", "timeout"},
        "function": {"interpreter", "timeout"},
        "thread": {"isolation"},
    }
    (warning,) = bundle.warnings
    assert (warning.line, "so these run as the worker's account: function." in warning.message) == (2, True)


def test_errors_name_only_what_was_written():
    bundle = read("""
        defaults: {stdin: text, priority: 2000000, command: x}
        tasks:
          a: {python: "a:b", setup: "a:b", retries: many}
          b: {http: "http://localhost", setup: "a:b"}
        """)
    assert [fault.split(". ")[0] for fault in faults(bundle)] == [
        "tasks.yaml:2: defaults.priority: 2000000 is too large: the most is 1000000",
        "tasks.yaml:2: defaults: unknown key 'command'",
        "tasks.yaml:4: tasks.a.retries.count: must be a whole number, not 'many'",
        "tasks.yaml:5: tasks.b: 'interpreter' and 'setup' are for a python action only",
    ]


def test_null_turns_off_one_key_of_a_default_but_is_a_value_to_a_parameter():
    text = """
    defaults: {env: {A: 1, B: 2}, params: {a: 1}, exit_codes: {3: skipped}}
    tasks: {job: {command: x, env: {A: null}, params: {a: null}, exit_codes: {3: null}}}
    """
    bundle = read(text)
    assert bundle.problems == []
    task = bundle.entries[0].spec
    assert (task.env, task.params, task.exit_codes) == ({"B": "2"}, {"a": None}, {})
