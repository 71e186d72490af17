import sys
import time
from concurrent.futures import ThreadPoolExecutor

from duly.execution.actions.python.call import find_function


class SlowFinder:
    """Lets the other threads in while one is refreshing the import caches."""

    def invalidate_caches(self):
        time.sleep(0.05)


def test_the_first_jobs_of_a_worker_may_import_at_the_same_time(tmp_path, monkeypatch):
    (tmp_path / "first_jobs.py").write_text("def job(): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "path_importer_cache", {"/slow": SlowFinder(), "/gone": None})
    with ThreadPoolExecutor(4) as threads:
        assert [job() for job in threads.map(find_function, ["first_jobs:job"] * 4)] == [1] * 4
