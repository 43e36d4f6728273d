"""Open a notebook in the real JupyterLab in Chromium. The tests and the benchmark share this."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
EXTENSION_DIRECTORY = Path(__file__).parents[1] / "cltutor" / "jupyter" / "labextension"
START_TIMEOUT_SECONDS = 120
ACTION_TIMEOUT_SECONDS = 60
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"

USER_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},  # keeps every cell in the page
}
PRIVATE_DIRECTORIES = {
    "JUPYTERLAB_SETTINGS_DIR": "settings",
    "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    "JUPYTER_RUNTIME_DIR": "runtime",
    "JUPYTER_CONFIG_DIR": "config",
    "JUPYTER_DATA_DIR": "data",
    "JUPYTER_PATH": "data",  # it outranks the environment's own extensions
}

# Set a control, and return the milliseconds until the browser has painted Python's reply.
TIMED_CHANGE_SCRIPT = """(root, [name, values]) => new Promise((resolve) => {
  const start = performance.now();
  const observer = new MutationObserver(() => {
    if (root.ariaBusy === "true") return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  observer.observe(root, { attributeFilter: ["data-redraws"] });
  const input = root.querySelector(`[name="${name}"]`);
  for (const value of values) {
    input[input.type === "checkbox" ? "checked" : "value"] = value;
    input.dispatchEvent(new Event("input"));
  }
})"""


def change_control(widget, name, *values):
    """Give a control each value in turn, as fast as a drag would, and wait for the picture."""
    return widget.evaluate(TIMED_CHANGE_SCRIPT, [name, values])


@contextmanager
def start_server(directory, command=("jupyterlab",)):
    """Run `python -m *command` in `directory`, with this checkout's extension.

    Yield a function that returns the URL of a file, or the default URL for "". Settings, the
    workspace and the trust database persist in `directory` from one start to the next.
    """
    state = Path(directory, ".jupyter-state")
    for name, values in USER_SETTINGS.items():
        path = state / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    shutil.copytree(EXTENSION_DIRECTORY, state / "data/labextensions/cltutor", dirs_exist_ok=True)
    shutil.rmtree(state / "runtime", ignore_errors=True)
    environment = os.environ | {
        name: str(state / path) for name, path in PRIVATE_DIRECTORIES.items()
    }
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex(16)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--LabApp.extension_manager=readonly", "--port=18888"]  # or the next free port
    log = state / "server.log"
    with log.open("w") as output:
        arguments = [sys.executable, "-m", *command, *options]
        server = subprocess.Popen(arguments, cwd=directory, env=environment, stderr=output)
    try:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not list(state.glob("runtime/jpserver-*-open.html")):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.1)
        base_url = json.loads(next(state.glob("runtime/jpserver-*.json")).read_text())["url"]
        yield lambda name: f"{base_url}{f'lab/tree/{name}' if name else ''}?token={token}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def launch_browser(**variables):
    """Yield a headless Chromium that has these extra environment variables."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, env=os.environ | variables)


def open_notebook(browser, url):
    """Return a 1280×720 page whose kernel is idle, and a list that collects its console errors."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(1000 * ACTION_TIMEOUT_SECONDS)
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(url)
    wait_until_idle(page)
    return page, errors


def wait_until_idle(page):
    page.wait_for_function(f"{KERNEL}?.status === 'idle'", timeout=1000 * START_TIMEOUT_SECONDS)


def run_command(page, command_id, **arguments):
    """Run a JupyterLab command, and wait until it has finished."""
    script = "([id, args]) => jupyterapp.commands.execute(id, args).then(() => {})"
    page.evaluate(script, [command_id, arguments])


def run_cell(page, index):
    """Run the cell at `index`, which counts Markdown cells too, and return its output area."""
    page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
    run_command(page, "notebook:run-cell")
    return page.locator(".jp-Cell").nth(index).locator(".jp-OutputArea").first


@contextmanager
def run_notebook(cells):
    """Run `cells`, each of which shows one widget. Yield the page and its console errors."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        sources = ["import numpy as np\nimport cltutor as ct", *cells]
        document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
        document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(document, Path(directory, "widgets.ipynb"))
        with start_server(directory) as get_url, launch_browser() as browser:
            page, errors = open_notebook(browser, get_url("widgets.ipynb"))
            run_command(page, "notebook:run-all-cells")
            assert not page.locator(".jp-OutputArea [data-mime-type$='stderr']").all_inner_texts()
            page.locator(".ct-widget").nth(len(cells) - 1).wait_for(state="attached")
            yield page, errors


def use_theme(page, theme):
    """`theme` is "Light" or "Dark"."""
    run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")
