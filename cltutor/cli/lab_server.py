"""The Jupyter Server extension of `cltutor lab`: kernel start-up imports, and start page data."""

import asyncio
import json
from pathlib import Path

from ipykernel.kernelspec import make_ipkernel_cmd
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

import cltutor
from cltutor.cli import lessons

LESSONS_ENDPOINT = "cltutor/lessons"
KERNEL_STARTUP_CODE = "import numpy as np, cltutor as ct"
PART_TITLES = {1: "Part one: one layer", 17: "Part two: a whole network"}  # by first lesson number


class LessonKernelSpecManager(KernelSpecManager):
    """Runs the default kernel in this environment, with the imports that an exercise cell needs."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = super().get_kernel_spec(kernel_name)
        if kernel_name == NATIVE_KERNEL_NAME:
            option = f"--IPKernelApp.code_to_run={KERNEL_STARTUP_CODE}"
            spec.argv = make_ipkernel_cmd(extra_arguments=[option])
        return spec


class LessonsHandler(APIHandler):
    @web.authenticated
    async def get(self) -> None:
        root_directory = Path(self.contents_manager.root_dir)
        self.finish(json.dumps(await asyncio.to_thread(describe_lessons, root_directory)))


def describe_lessons(root_directory: Path) -> list[dict[str, object]]:
    """Return each lesson's title, part, exercises, and path relative to `root_directory`."""
    directory = lessons.find_lesson_directory(root_directory)
    current_name = lessons.find_current_lesson(directory).name
    relative_directory = directory.relative_to(root_directory, walk_up=True)
    passed = cltutor.exercises.progress().passed

    def describe_lesson(lesson: Path) -> dict[str, object]:
        number = int(lesson.name.partition("-")[0])
        return {
            "title": json.loads(lesson.read_bytes())["cells"][0]["source"][0].strip("# \n"),
            "part": PART_TITLES[max(first for first in PART_TITLES if first <= number)],
            "path": (relative_directory / lesson.name).as_posix(),
            "is_current": lesson.name == current_name,
            "exercises": [
                {"name": name, "passed": passed[name]}
                for name, exercise in cltutor.exercises.items()
                if exercise.lesson == number
            ],
        }

    return list(map(describe_lesson, lessons.list_shipped_lessons()))


# Jupyter Server calls the three functions below by name.
def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _link_jupyter_server_extension(server: ServerApp) -> None:
    server.kernel_spec_manager_class = LessonKernelSpecManager


def _load_jupyter_server_extension(server: ServerApp) -> None:
    url = url_path_join(server.base_url, LESSONS_ENDPOINT)
    server.web_app.add_handlers(".*$", [(url, LessonsHandler)])
    server.web_app.settings.setdefault("page_config_data", {})["cltutorEndpoint"] = LESSONS_ENDPOINT
