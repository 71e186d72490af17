"""Everything that a program may be written against, a line each.

`python -m tests.compatibility.public_names` adds what is new to the snapshot. It never takes a line away.
"""

import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import typer

import duly
from duly.cli import app
from duly.formats.schema import json_schema
from duly.service.views import View
from duly.web.api import router
from duly.web.api.openapi import build_document
from duly.web.application import create_app

SNAPSHOT = Path(__file__).with_name("public-names.txt")


def python_names():
    for name in duly.__all__:
        yield f"python duly.{name}"
        public = getattr(duly, name)
        if not inspect.isclass(public):
            continue
        for owner in (each for each in public.__mro__ if each.__module__.startswith("duly.")):
            for member in [*vars(owner), *inspect.get_annotations(owner)]:
                if member == "__init__" and public in (duly.Scheduler, duly.Schedule):
                    yield from _parameters(f"python duly.{name}", public.__init__)
                elif not member.startswith(("_", "model_")):
                    yield f"python duly.{name}.{member}"
                    if inspect.isfunction(method := getattr(public, member, None)):
                        yield from _parameters(f"python duly.{name}.{member}", method)


def testing_names():
    for name in duly.testing.__all__:
        public, prefix = getattr(duly.testing, name), f"python duly.testing.{name}"
        yield prefix
        if inspect.isclass(public):
            yield from (f"{prefix}.{member}" for member in vars(public) if not member.startswith("_"))
        else:
            yield from (f"{prefix}({each})" for each in inspect.signature(public).parameters)


def _parameters(prefix, function):
    for place, parameter in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        yield f"{prefix}({parameter.name}{f', place {place}' if positional else ''})"


def answer_fields(view=View):
    for each in view.__subclasses__():
        if each.__module__.startswith("duly.") and "[" not in each.__name__:
            yield from (f"field {each.__name__}.{name}" for name in each.model_fields)
            yield from answer_fields(each)


def flags(command, words="duly"):
    yield f"command {words}"
    for parameter in command.params:
        yield from (f"command {words} {flag}" for flag in parameter.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{words} {name}")


def routes():
    described = create_app(duly.Scheduler("sqlite://")).openapi()
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            yield from (f"{route} {each['name']}" for each in operation.get("parameters", ()) if each["in"] != "path")
            if body := operation.get("requestBody"):
                for reference in re.findall(r"#/components/schemas/([\w-]+)", json.dumps(body)):
                    keys = described["components"]["schemas"][reference].get("properties", ())
                    yield from (f"{route} body.{key}" for key in keys)


def api_types():
    """A generated client has a class for each of these, and a function for each operation."""
    document = build_document(router.routes)
    for name, schema in document["components"]["schemas"].items():
        yield f"type {name}"
        yield from (f"type {name}.{key}" for key in schema.get("properties", ()))
    for operations in document["paths"].values():
        yield from (f"operation {operation['operationId']}" for operation in operations.values())


def task_file_keys():
    schema = json_schema()
    for name, part in {"file": schema, **schema["$defs"]}.items():
        yield from (f"key {name}.{key}" for key in part.get("properties", ()))


def current():
    # A view is found only once its module is imported, and some are imported late.
    for module in pkgutil.walk_packages(duly.__path__, "duly."):
        importlib.import_module(module.name)
    return {
        *python_names(),
        *testing_names(),
        *answer_fields(),
        *flags(typer.main.get_command(app)),
        *routes(),
        *api_types(),
        *task_file_keys(),
    }


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
