from duly.formats.schema import json_schema
from tools.reference import FOLDER, pages


def test_the_reference_is_what_the_code_says():
    written = {path: path.read_text(encoding="utf-8") for path in pages()}
    assert written == pages(), "The reference is stale. Run `make reference`."


def test_no_key_of_a_task_file_is_left_out():
    page = pages()[FOLDER / "task-files.md"]
    keys = {key for model in json_schema(plugins=False)["$defs"].values() for key in model.get("properties", {})}
    assert {key for key in keys if f"\n| `{key}` |" not in page} == set()
