"""What one task's function changes in its warm child, no other task sees."""

import pytest

from duly.execution.process import sharing

JOBS = """
import builtins, decimal, gc, json, locale, logging, os, pathlib, random, resource, signal, socket, string
import contextvars, csv, functools, sqlite3, subprocess, sys, tempfile, threading, time, urllib.request, warnings

SEEN = []
CONFIG = {"db": {"schema": "public"}}
_tenant = None
HERE = pathlib.Path(__file__).parent / "out"
log = logging.getLogger(__name__)

class Client:
    def __init__(self):
        self.headers = {}

client = Client()
parser = __import__("configparser").ConfigParser()
local = threading.local()
tenant = contextvars.ContextVar("tenant", default=None)

@functools.cache
def settings():
    return {}

def counter(count=0):
    def step():
        nonlocal count
        count += 1
        return count
    return step, lambda: count

step, peek = counter()

def job(ctx, do="", look="0"):
    answer = repr(eval(look))
    exec(do)
    with ctx.reading():
        ctx.count(read=1)
    return [os.getpid(), answer]

def other(look):
    return [os.getpid(), repr(eval(look))]

def patch_late(patch):
    import colorsys
    if patch:
        colorsys.rgb_to_hsv = lambda *_: "patched"
    return colorsys.rgb_to_hsv(0, 0, 0)
"""

CHANGES = {
    "os.chdir('/')": "os.getcwd()",
    "os.umask(0o777)": "oct(os.umask(old := os.umask(0)) or old)",
    "os.environ['LEFT'] = 'x'": "os.environ.get('LEFT')",
    "os.putenv('LEFT', 'x')": "subprocess.getoutput('echo $LEFT')",
    "os.nice(3)": "os.nice(0)",
    "os.dup2(os.open(os.devnull, os.O_WRONLY), 1)": "os.path.samestat(os.fstat(1), os.stat(os.devnull))",
    "signal.signal(signal.SIGTERM, signal.SIG_IGN)": "signal.getsignal(signal.SIGTERM) == signal.SIG_IGN",
    "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])": "signal.pthread_sigmask(signal.SIG_BLOCK, [])",
    "signal.alarm(600)": "signal.getitimer(signal.ITIMER_REAL)",
    "resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))": "resource.getrlimit(resource.RLIMIT_NOFILE)",
    "locale.setlocale(locale.LC_ALL, 'C.UTF-8')": "locale.setlocale(locale.LC_ALL)",
    "os.environ['TZ'] = 'JST-9'; time.tzset(); del os.environ['TZ']": "time.tzname",
    "logging.disable()": "logging.root.isEnabledFor(logging.ERROR)",
    "logging.getLogger('jobs').setLevel('ERROR')": "logging.getLogger('jobs').level",
    "logging.basicConfig(force=True)": "len(logging.root.handlers)",
    "sys.path.insert(0, '/elsewhere')": "sys.path",
    "sys.setrecursionlimit(200)": "sys.getrecursionlimit()",
    "sys.modules['string'] = None": "sys.modules['string'] is None",
    "gc.disable()": "gc.isenabled()",
    "socket.setdefaulttimeout(0.001)": "socket.getdefaulttimeout()",
    "decimal.getcontext().prec = 2": "decimal.Decimal(1) / 3",
    "warnings.simplefilter('error')": "warnings.filters",
    "random.seed(1)": "random.random() == random.Random(1).random()",
    "threading.Thread(target=time.sleep, args=[600], daemon=True, name='x').start()": (
        "'x' in [thread.name for thread in threading.enumerate()]"
    ),
    "time.time = lambda: 0": "time.time() > 0",
    "json.dumps = lambda *_, **__: '[0, 0]'": "json.dumps(1)",
    "string.Template.substitute = lambda self: 'patched'": "string.Template('a').substitute()",
    "string.digits = ''": "string.digits",
    "tempfile.tempdir = '/elsewhere'": "tempfile.gettempdir()",
    "SEEN.append(1)": "SEEN",
    "CONFIG['db']['schema'] = 'other'": "CONFIG",
    "globals()['_tenant'] = 'a'": "_tenant",
    "client.headers['token'] = 'a'": "client.headers",
    "import helper; helper.LEFT.append(1)": "sys.modules.get('helper') and sys.modules['helper'].LEFT",
    "parser.add_section('left')": "parser.sections()",
    "local.tenant = 'a'": "vars(local)",
    "tenant.set('a')": "tenant.get()",
    "settings()['a'] = 1": "settings.cache_info().currsize",
    "step()": "peek()",
    "other.left = 1": "vars(other)",
    "builtins.left = 1": "hasattr(builtins, 'left')",
    "decimal.DefaultContext.prec = 3": "decimal.DefaultContext.copy().add(decimal.Decimal('1234.56'), 1)",
    "sqlite3.register_adapter(decimal.Decimal, float)": "len(sqlite3.adapters)",
    "csv.field_size_limit(5)": "csv.field_size_limit()",
    "sys.stdout.reconfigure(encoding='ascii')": "sys.stdout.encoding",
    "os.set_blocking(1, False)": "os.get_blocking(1)",
    "os.set_blocking(0, False)": "os.get_blocking(0)",
    "urllib.request.install_opener(urllib.request.build_opener())": "urllib.request._opener",
}


def call(rig, task, function="job", **params):
    return rig.run({"task": task}, python=f"jobs:{function}", params=params).result


@pytest.fixture
def many_tasks(monkeypatch):
    monkeypatch.setattr(sharing, "MANY_TASKS", 0)


def test_no_change_reaches_another_task_even_where_tasks_share_children(rig, many_tasks):
    rig.write("jobs.py", JOBS)
    rig.write("helper.py", "LEFT = []")
    for change, look in CHANGES.items():
        rig.launcher.reload()
        _, clean = call(rig, "first", look=look)
        call(rig, "careless", do=change)
        assert call(rig, "bystander", look=look)[1] == clean, change
    rig.launcher.reload()
    assert call(rig, "patches", "patch_late", patch=True) == "patched"
    assert call(rig, "bystander", "patch_late", patch=False) == [0, 0, 0]


def test_many_tasks_share_a_child_until_their_function_changes_one(rig, monkeypatch):
    monkeypatch.setattr(sharing, "MANY_TASKS", 2)
    rig.write("jobs.py", JOBS)
    assert len({call(rig, task)[0] for task in "ab"}) == 2
    ordinary = [
        "logging.getLogger('new').info(json.dumps(random.random())); tempfile.TemporaryFile().close()",
        "import asyncio; asyncio.run(asyncio.sleep(0)); sqlite3.connect(':memory:').close()",
        "subprocess.run(['true']); decimal.Decimal(1) / 3",
        "HERE.write_text('x'); log.info('done'); client.headers.get('a'); warnings.warn('old')",
        "SEEN.append(1)",
    ]
    assert len({call(rig, f"task{number}", do=do)[0] for number, do in enumerate(ordinary)}) == 1
    assert len({call(rig, task)[0] for task in "xyz"}) == 3


def test_no_change_reaches_another_task_of_the_same_function(rig, monkeypatch):
    monkeypatch.setattr(sharing, "MANY_TASKS", 1000)
    rig.write("jobs.py", JOBS)
    rig.write("helper.py", "LEFT = []")
    for number, (change, look) in enumerate(CHANGES.items()):
        _, clean = call(rig, f"first{number}", look=look)
        call(rig, f"careless{number}", do=change)
        assert call(rig, f"bystander{number}", look=look)[1] == clean, change
        assert call(rig, f"first{number}", look=look)[1] == clean, change


def test_a_module_that_the_function_imports_and_patches_reaches_no_other_task(rig):
    rig.write("jobs.py", JOBS)
    assert call(rig, "careless", "patch_late", patch=True) == "patched"
    assert call(rig, "bystander", "patch_late", patch=False) == [0, 0, 0]


def test_tasks_with_different_functions_share_nothing_and_each_stays_warm(rig):
    rig.write("jobs.py", JOBS)
    ours, _ = call(rig, "a", do="SEEN.append(1); string.digits = ''")
    theirs, seen = call(rig, "b", "other", look="SEEN")
    assert seen == "[]"
    assert call(rig, "c")[0] not in (ours, theirs)
    assert call(rig, "b", "other", look="SEEN")[0] == theirs
    assert call(rig, "a", "other", look="SEEN") == [ours, "[1]"]


def test_a_task_keeps_its_child_whatever_it_caches(rig):
    rig.write("jobs.py", JOBS)
    assert len({call(rig, "a", do="settings()[step()] = 1")[0] for _ in range(3)}) == 1


def test_a_changed_setting_of_the_process_does_not_reach_the_next_run(rig):
    rig.write("jobs.py", JOBS)
    look = CHANGES[change := "signal.signal(signal.SIGTERM, signal.SIG_IGN)"]
    assert [call(rig, "a", do=change, look=look)[1] for _ in range(2)] == ["False", "False"]
