"""What can be checked of the image with no container engine."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

import duly
from tests.support.postgres import free_port
from tests.support.user_programs import DULY, python, running
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def instructions(word):
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    return [line.removeprefix(word).strip() for line in text.splitlines() if line.startswith(f"{word} ")]


def test_the_files_that_the_image_copies_pass_dockerignore_and_build_the_package(tmp_path):
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    copied = [name for line in instructions("COPY") if not line.startswith("--from") for name in line.split()[:-1]]
    assert sorted(copied) == sorted(allowed)
    for name in copied:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    python(tmp_path, "-m", "hatchling", "build", "--target", "wheel")
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {"duly/py.typed", "duly/store/migrations/env.py"} <= set(wheel.namelist())


def test_compose_agrees_with_the_image():
    service = SERVICES["duly"]
    assert (DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]).samefile(DEPLOY / "Dockerfile")
    port = str(duly.Settings().port)
    assert [service["ports"][0].rpartition(":")[2]] == instructions("EXPOSE") == [port]
    assert f"DULY_PORT={port}" in instructions("ENV")
    database = SERVICES["postgres"]["environment"]
    user, password = database["POSTGRES_USER"], database["POSTGRES_PASSWORD"]
    assert service["environment"]["DULY_DATABASE_URL"] == f"postgresql://{user}:{password}@postgres/{user}"


def test_the_containers_command_runs_its_tasks_on_postgresql_and_the_health_check_tells(tmp_path, postgres_url):
    service = SERVICES["duly"]
    outside, inside, _ = service["volumes"][0].split(":")
    assert json.loads(instructions("ENTRYPOINT")[0])[-1] == "duly"
    command = [word.replace(inside, str(DEPLOY / outside)) for word in service["command"]]
    check = [sys.executable, *json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])[1:]]
    variables = {"DULY_DATABASE_URL": postgres_url, "DULY_PORT": str(free_port())}

    def is_healthy():
        return subprocess.run(check, env=os.environ | variables, capture_output=True).returncode == 0

    assert not is_healthy()
    observer = duly.Scheduler(postgres_url)
    with running(tmp_path, DULY, *command, **variables) as process:
        wait_for(lambda: observer.runs(state="succeeded"))
        wait_for(is_healthy, "the health check to pass", 20)
    assert process.returncode == 0
    observer.stop()
