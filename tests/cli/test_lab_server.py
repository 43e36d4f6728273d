import builtins
import json
import symtable
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from jupyter_lab import start_server

import cltutor as ct
from cltutor.cli import lab_server, lessons


def test_lab_serves_progress_only_with_the_token(tmp_path):
    assert ct.check("predict_rounds", 6).passed
    with start_server(tmp_path, ("cltutor", "lab", "mes leçons")) as get_url:
        base_url, _, query = get_url("").partition("?")
        with urlopen(f"{base_url}cltutor/lessons?{query}") as response:
            lesson = json.load(response)[6]
        with pytest.raises(HTTPError, match="403") as raised:
            urlopen(f"{base_url}cltutor/lessons")
        raised.value.close()
    assert lesson["path"] == "07-local-memory-and-barriers.ipynb"
    assert lesson["title"] == "7. Local memory, barriers and races"
    assert [entry["name"] for entry in lesson["exercises"] if entry["passed"]] == ["predict_rounds"]


def test_lesson_paths_are_relative_to_a_hub_users_home(tmp_path):
    lessons.install_lessons(tmp_path / "cltutor-lessons")
    path = lab_server.describe_lessons(tmp_path)[0]["path"]
    assert path == "cltutor-lessons/01-a-tensor-is-a-line-of-memory.ipynb"


def test_every_lesson_and_exercise_is_on_the_start_page_in_its_part(tmp_path):
    described = lab_server.describe_lessons(tmp_path)
    parts = [lesson["part"].partition(":")[0] for lesson in described]
    assert parts == ["Part one"] * 16 + ["Part two"] * (len(described) - 16)
    names = [entry["name"] for lesson in described for entry in lesson["exercises"]]
    assert sorted(names) == sorted(ct.exercises)


def find_global_reads(table):
    names = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return names.union(*map(find_global_reads, table.get_children()))


def test_every_python_exercise_needs_only_the_names_that_a_restarted_kernel_has():
    namespace = {}
    exec(lab_server.KERNEL_STARTUP_CODE, namespace)
    undefined_names = {}
    for name, exercise in ct.exercises.items():
        if not exercise.cell.startswith("%%kernel"):
            table = symtable.symtable(exercise.cell, name, "exec")
            bound = [symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()]
            undefined_names[name] = find_global_reads(table) - {*bound, *namespace, *dir(builtins)}
    assert {name: names for name, names in undefined_names.items() if names} == {}
    assert "timeloop_arguments" in undefined_names
