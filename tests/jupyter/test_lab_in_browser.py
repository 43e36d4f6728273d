"""`cltutor lab` in Chromium, after a lesson was run and saved and the server was restarted."""

import jupyter_lab
import nbformat
import pytest
from jupyter_lab import KERNEL, open_notebook, run_cell, run_command

import cltutor as ct
from cltutor.cli import lessons

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=1000 * jupyter_lab.ACTION_TIMEOUT_SECONDS)
pytestmark = pytest.mark.skipif(not jupyter_lab.CHROMIUM, reason="Chromium is not installed")

LESSON_NAME = lessons.list_shipped_lessons()[4].name
WIDGET_CELL, INTERACT_CELL, PREDICTION_CELL, EXERCISE_CELL, SCRATCH_CELL = range(5)
SOURCES = [
    "import cltutor as ct\nct.widgets.Layouts()",
    "import ipywidgets\nipywidgets.interact(lambda n: print(n), n=(1, 4));",
    'ct.check("predict_rounds", int(np.log2(64)))',
    f"%%kernel add_vectors\n{ct.exercises['add_vectors'].solution}",
    "",
]


def get_cell(page, index):
    return page.locator(".jp-CodeCell").nth(index)


def restart_kernel(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    jupyter_lab.wait_until_idle(page)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The page that `cltutor lab` opens on its second start."""
    directory = tmp_path_factory.mktemp("leçons de noyaux")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, SOURCES)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, directory / LESSON_NAME)
    with jupyter_lab.launch_browser() as browser:
        with jupyter_lab.start_server(directory, ("cltutor", "lab", ".")) as get_url:
            page, _ = open_notebook(browser, get_url(LESSON_NAME))
            expect(run_cell(page, WIDGET_CELL).locator(".ct-widget")).to_be_visible()
            expect(run_cell(page, INTERACT_CELL).get_by_role("slider")).to_be_visible()
            run_command(page, "docmanager:save")
            page.close()
        with jupyter_lab.start_server(directory, ("cltutor", "lab")) as get_url:
            page, errors = open_notebook(browser, get_url(""))
            # Later tests run these cells, so keep their first rendering.
            expect(page.locator(".ct-saved-note")).to_have_count(2)
            page.wait_for_function("[...document.images].every((image) => image.complete)")
            page.initial_outputs = page.locator(".jp-OutputArea-output").evaluate_all(
                "(nodes) => nodes.map((n) => [n.textContent, n.querySelector('img')?.naturalWidth])"
            )
            page.initial_errors = list(errors)
            yield page


def test_the_last_lesson_reopens_with_its_saved_picture(page):
    assert page.evaluate("jupyterapp.shell.currentWidget.context.path") == LESSON_NAME
    (widget_text, image_width), (interact_text, _) = page.initial_outputs
    assert widget_text == "This is a saved picture. Run the cell again to use its controls."
    assert image_width > 100
    assert interact_text == "This widget is not running. Run the cell again to use it."
    assert page.initial_errors == []


def test_a_prediction_works_as_the_first_cell_and_shows_on_the_start_page(page):
    restart_kernel(page)
    run_cell(page, PREDICTION_CELL)
    page.get_by_role("tab", name="All lessons").click()
    rows = page.locator(".ct-lesson")
    expect(rows).to_have_count(len(lessons.list_shipped_lessons()))
    for row in rows.all():
        expect(row).to_be_in_viewport(ratio=0.99)
    expect(rows.filter(has_text="7. Local memory")).to_contain_text("1 of ")
    expect(rows.filter(has_text="3. Layouts")).to_contain_text("0 of ")
    page.get_by_role("button", name="Continue with 5.").click()
    expect(get_cell(page, WIDGET_CELL)).to_be_visible()


def test_an_exercise_works_as_the_first_cell_and_a_restart_disables_other_widgets(page):
    output = run_cell(page, INTERACT_CELL)
    expect(output.get_by_role("slider")).to_be_visible()
    restart_kernel(page)
    expect(output).to_contain_text("Run the cell again to use these controls.")
    assert output.locator("[inert] [role=slider]").count() == 1

    assert not ct.exercises.progress().passed["add_vectors"]
    run_cell(page, EXERCISE_CELL)
    assert ct.exercises.progress().passed["add_vectors"]


def test_a_widget_is_live_after_its_cell_runs_and_after_a_page_reload(page):
    output = run_cell(page, WIDGET_CELL)
    expect(output.locator(".ct-widget")).to_be_visible()
    run_command(page, "docmanager:save")
    page.reload()
    page.wait_for_function(KERNEL)
    expect(output.locator(".ct-widget")).to_be_visible()
    expect(output.locator(".ct-saved-note")).to_have_count(0)


def test_a_kernel_cell_is_highlighted_as_c(page):
    cell = get_cell(page, SCRATCH_CELL)
    for text, language in (("%%kernel\nint x;", "cpp"), ("x = 1", "python")):
        cell.locator(".cm-content").fill(text)
        expect(cell.locator(".cm-content")).to_have_attribute("data-language", language)
