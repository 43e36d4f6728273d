"""Drive each widget in the real JupyterLab, and compare what is drawn with NumPy."""

import re

import numpy as np
import pytest
from jupyter_lab import CHROMIUM, KERNEL, change_control, run_cell, run_notebook, use_theme
from oracles import compute_expected_lstm

import cltutor as ct

playwright = pytest.importorskip("playwright.sync_api", reason="browser tests need playwright")
expect = playwright.expect
expect.set_options(timeout=20_000)

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="browser tests need Chromium or Chrome on the PATH"),
    pytest.mark.xdist_group("browser"),
]

NAMES = [name for name in ct.widgets.__all__ if name[0].isupper()]
WEIGHTS = {"W": [[[0.5], [-1.0], [1.5], [2.0]]], "R": [[[0.3], [0.6], [-0.4], [0.8]]]}
CELLS = {name: f"ct.widgets.{name}()" for name in NAMES} | {
    "Gates": "(gates := ct.widgets.Gates())",
    "text input": f"ct.widgets.Timeloop(ct.LSTM(**{WEIGHTS}), text='ab',\n"
    "    encode=lambda text: [[ord(char) / 100] for char in text])",
}


@pytest.fixture(scope="module")
def lab():
    with run_notebook(list(CELLS.values())) as opened:
        yield opened


@pytest.fixture
def reset_widget(lab):
    """Finds a widget by name, at its first preset. Any console error fails the test."""
    page, errors = lab

    def widget(name):
        found = page.locator(".ct-widget").nth(list(CELLS).index(name))
        if name in NAMES:
            redraws = found.get_attribute("data-redraws")
            found.locator(".ct-presets > button").first.click()
            expect(found).not_to_have_attribute("data-redraws", redraws)
        return found

    yield widget
    assert errors == []


def make_counting_array(*shape):
    return np.arange(1, np.prod(shape) + 1).reshape(shape)


def locate_regions(widget, prefix):
    return widget.locator(f'[data-key^="{prefix}"]')


def to_texts(*arrays):
    return [str(value) for array in arrays for value in np.ravel(array)]


def test_layouts_follows_the_keyboard_and_explains_an_address(reset_widget):
    widget = reset_widget("Layouts")
    widget.get_by_label("layout", exact=True).press("ArrowRight")  # from byxf to bfxy
    widget.get_by_label("size of x").press("ArrowLeft")
    x = make_counting_array(1, 3, 2, 3)
    expect(locate_regions(widget, "in")).to_have_text(to_texts(x, x, x.transpose(0, 1, 3, 2)))
    widget.locator('[data-key="in11"]').first.hover()
    expect(widget.locator(".highlighted")).to_have_text(["12"] * 3)
    formula = "after:  address 11 = offset 0 + b 0×18 + f 1×6 + y 1×1 + x 2×2"
    expect(widget.locator(".ct-readout")).to_contain_text(formula)


def test_a_real_drag_moves_the_padding(reset_widget):
    widget = reset_widget("Layouts")
    slider = widget.get_by_label("pad before x")
    slider.drag_to(slider, source_position={"x": 6, "y": 12}, target_position={"x": 180, "y": 12})
    expect(locate_regions(widget, "padding")).to_have_count(3 * 3 * 2)


def test_a_fast_drag_skips_to_its_last_value(reset_widget):
    widget = reset_widget("Layouts")
    before = int(widget.get_attribute("data-redraws"))
    change_control(widget, "shape.3", *[1, 2, 3, 4, 5, 6] * 20, 2)
    assert int(widget.get_attribute("data-redraws")) == before + 2
    assert locate_regions(widget, "in").all_text_contents()[:12] == to_texts(
        make_counting_array(1, 3, 2, 2)
    )


def test_strides_keeps_text_and_sliders_synchronized_and_recovers(reset_widget):
    widget, x = reset_widget("Strides"), make_counting_array(1, 2, 3, 5)
    widget.locator('[name="slice"]').fill("0, :, ::-1, 1:4")
    expect(locate_regions(widget, "out")).to_have_text(to_texts(x[0, :, ::-1, 1:4]) * 2)
    expect(widget.get_by_label("end[3]")).to_have_value("4")
    widget.get_by_label("strides[3]").press("ArrowLeft")
    expect(widget.get_by_role("alert")).to_contain_text("the stride on axis 3 is 0")
    widget.get_by_label("strides[3]").fill("2")
    expect(widget.get_by_role("alert")).to_be_hidden()
    widget.locator('[data-key="show_arguments"]').click()
    widget.locator('[data-key="end_mask.3"]').click()
    expect(widget.locator('[name="slice"]')).to_have_value("0, :, ::-1, 1::2")
    expect(locate_regions(widget, "out")).to_have_text(to_texts(x[0, :, ::-1, 1::2]) * 2)


def test_gather_links_an_output_to_its_source(reset_widget):
    widget, x = reset_widget("Gather"), make_counting_array(1, 2, 4, 5)
    widget.get_by_label("indices").fill("3, 1")
    expect(locate_regions(widget, "out")).to_have_text(to_texts(np.take(x, [3, 1], 2)))
    widget.locator('[data-key="out0"]').hover()
    expect(widget.locator(".highlighted")).to_have_text(["16", "3", "16", "16"])
    widget.get_by_label("reverse", exact=True).press("Space")
    expect(locate_regions(widget, "out")).to_have_text(to_texts(np.flip(x, 3)))
    expect(widget.locator("svg")).not_to_contain_text("INPUT 1")


def test_gates_follows_a_slider(reset_widget):
    widget = reset_widget("Gates")
    widget.get_by_label("forget f").fill("-1")
    cell = 1.5 / (1 + np.exp(1)) + np.tanh(-1) / (1 + np.exp(-0.5))
    expect(widget.locator('[data-key="c"]')).to_have_text(f"{cell:.2f}")
    expect(widget.locator('[data-key="h"]')).to_have_text(f"{np.tanh(cell) / (1 + np.exp(-1)):.2f}")


def test_timeloop_reverses_from_each_length_and_plays(reset_widget):
    widget = reset_widget("Timeloop")
    widget.get_by_label("direction").select_option("reverse")
    widget.get_by_label("lengths[1]").fill("4")
    expect(locate_regions(widget, "b1d0")).to_have_text(to_texts(np.arange(4)[::-1]) + [""] * 6)
    widget.get_by_label("step", exact=True).fill("7")
    widget.get_by_role("button", name="play").click()
    expect(widget.locator(".mark")).to_have_text(["9"])


def test_timeloop_reads_what_is_typed_as_text(reset_widget):
    widget, source_text = reset_widget("text input"), "<b>(</b>"
    widget.get_by_label("text").clear()
    widget.get_by_label("text").press_sequentially(source_text)
    expect(widget.locator(".ct-code")).to_contain_text(source_text)
    expect(widget.locator("b")).to_have_count(0)
    weights = {name: np.float32(values) for name, values in WEIGHTS.items()}
    _, _, cell = compute_expected_lstm(weights, {}, [[[ord(char) / 100] for char in source_text]])
    widget.locator('[data-key="t7"]').hover()
    expect(widget.locator(".ct-readout")).to_contain_text(f"c {cell.item():.2f}")


def test_arguments_shift_and_link_to_the_signature(reset_widget):
    widget = reset_widget("Arguments")
    widget.get_by_label("last_cell").check()
    expect(widget.locator('[data-key="argument4"]')).to_contain_text("INPUT 2last_cell")
    widget.get_by_label("last_hidden").check()
    expect(widget.locator('[data-key="argument5"]')).to_contain_text("INPUT 3last_cell")
    widget.locator('[data-key="argument5"]').hover()
    expect(widget.locator(".source.highlighted")).to_contain_text("* last_cell")


def test_selector_shows_a_miss_and_measures(reset_widget):
    widget = reset_widget("Selector")
    widget.get_by_label("op", exact=True).select_option("lstm_elt")
    expect(widget.locator("svg")).to_contain_text("3. lstm_elt_ref")
    widget.locator('[data-key="bool.bfyx"]').click()
    expect(widget.locator("svg")).to_contain_text("has no kernel for (bool, bfyx)")
    widget.get_by_label("type").select_option("float32")
    widget.get_by_role("button", name="Measure").click()
    expect(widget.locator("svg")).to_contain_text(re.compile(r"\d ms\s+← best"))


def test_trace_view_is_navigated_by_keyboard(reset_widget):
    widget = reset_widget("TraceView")
    widget.get_by_label("work-item", exact=True).fill("3")
    expect(widget.locator('[data-key="step1"]')).to_have_text("write tile[4]")
    widget.locator('[data-key="line5"]').hover()
    expect(widget.locator('.highlighted[data-key^="a["]')).to_have_count(16)
    picture = widget.locator(".ct-picture")
    widget.locator(".ct-code").hover()
    for key in ["ArrowDown"] * 5 + ["ArrowRight", "Enter"]:
        picture.press(key)  # past lines 5, 6 and 7 and the steps to work-item 0, then the next
    expect(widget.locator('[data-key="step1"]')).to_have_text("write tile[6]")


def test_network_walks_the_passes_and_opens_a_node(reset_widget):
    widget = reset_widget("Network")
    picture, boxes = widget.locator(".ct-picture"), locate_regions(widget, "vertex")
    widget.get_by_label("pass", exact=True).fill("4")
    expect(picture).to_contain_text("3 changes; saves 3 launches")
    boxes.filter(has_text="conv+add+relu").hover()
    expect(widget.locator(".ct-readout")).to_contain_text("residual: fused into conv2")
    boxes.filter(has_text="softmax").click()
    expect(picture).to_contain_text("From Softmax in the model.")
    locate_regions(widget, "tab.values").click()
    expect(picture).to_contain_text("mean 0.1")  # of ten probabilities
    widget.get_by_role("button", name="LSTM").click()
    boxes.filter(has_text="lstm").click()
    locate_regions(widget, "tab.timeloop").click()
    widget.get_by_label("step", exact=True).fill("3")
    expect(picture).to_contain_text("at t = 3")


@pytest.mark.parametrize("name", NAMES)
def test_tab_reaches_every_control_and_the_picture(lab, reset_widget, name):
    page, widget = lab[0], reset_widget(name)
    stops = widget.locator(
        ":is(button, input, select, summary, .ct-picture):not(:disabled):visible"
    )
    stops.first.focus()
    for stop in stops.all()[1:]:
        page.keyboard.press("Tab")
        expect(stop).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(widget.locator(".highlighted").first).to_be_attached()


def test_a_widget_waits_for_a_busy_python_and_then_redraws(lab, reset_widget, tmp_path):
    page, widget, flag = lab[0], reset_widget("Layouts"), tmp_path / "go"
    wait = f"import os, time\nwhile not os.path.exists({str(flag)!r}): time.sleep(0.05)"
    page.evaluate(f"(code) => void {KERNEL}.requestExecute({{code}})", wait)
    try:
        widget.get_by_label("size of x").fill("2")
        expect(widget.locator(".ct-picture")).to_have_css("opacity", "0.4")
        expect(widget.locator(".ct-note")).to_contain_text("Waiting for Python")
    finally:
        flag.touch()
    x = make_counting_array(1, 3, 2, 2)
    expect(locate_regions(widget, "in")).to_have_text(to_texts(x, x, x.transpose(0, 2, 3, 1)))
    expect(widget.locator(".ct-picture")).to_have_css("opacity", "1")
    expect(widget.locator(".ct-note")).to_be_hidden()


def is_on_screen(locator):
    """Return whether the whole element is inside the window, and clipped by nothing."""
    return locator.evaluate("""(element) => new Promise((resolve) => {
      const report = ([entry]) => resolve(entry.intersectionRatio > 0.99);
      new IntersectionObserver(report).observe(element);
    })""")


@pytest.mark.parametrize("name", NAMES)
def test_the_readout_is_on_screen_wherever_the_region_is(lab, reset_widget, name):
    page, widget = lab[0], reset_widget(name)
    assert page.viewport_size == {"width": 1280, "height": 720}
    readout, regions = widget.locator(".ct-readout"), widget.locator("[data-key]")
    region = regions.nth(0) if name != "TraceView" else widget.locator('[data-key="line5"]')
    for alignment in (
        "end",
        "center",
    ):
        region.evaluate("(element, block) => element.scrollIntoView({ block })", alignment)
        box = region.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
        expect(readout).not_to_contain_class("ct-hint")
        assert is_on_screen(readout)
        readout_box = readout.bounding_box()
        offset = box["y"] - readout_box["y"]
        assert offset >= readout_box["height"] or offset <= -box["height"]


def test_arrow_keys_scroll_to_the_region_and_keep_the_readout_visible(lab, reset_widget):
    page, widget = lab[0], reset_widget("TraceView")
    widget.locator(".ct-picture").focus()
    widget.locator(".ct-panel").evaluate("(element) => element.scrollIntoView({ block: 'end' })")
    for _ in range(10):
        page.keyboard.press("ArrowDown")
        assert is_on_screen(widget.locator(".ct-readout"))
    expect(widget.locator(".ct-readout")).to_contain_text("Work-item 0")
    assert is_on_screen(widget.locator('[data-key="item0"]').last)


def test_a_slider_keeps_a_value_between_its_steps(lab, reset_widget):
    page, widget = lab[0], reset_widget("Gates")
    page.evaluate(f"() => void {KERNEL}.requestExecute({{code: 'gates.f = -0.73'}})")
    output, slider = widget.locator("output").first, widget.get_by_label("forget f")
    expect(output).to_have_text("-0.73")
    expect(slider).to_have_value("-0.73")
    slider.press("ArrowRight")
    expect(output).to_have_text("-0.6")


def test_a_fault_message_can_be_selected(lab, reset_widget):
    page, widget = lab[0], reset_widget("TraceView")
    widget.get_by_role("button", name="No guard").click()
    widget.locator(".alarm").first.click(click_count=3)
    assert "has 14 elements" in page.evaluate("getSelection().toString()")


def test_every_widget_fits_and_takes_the_dark_theme(lab):
    page, errors = lab
    use_theme(page, "Dark")
    for widget in page.locator(".ct-widget").all():
        assert widget.evaluate("root => root.scrollWidth <= root.clientWidth")
        expect(widget).to_have_css("background-color", "rgb(17, 17, 17)")
        # Chromium reports a colour from color-mix() as color(srgb ...), with channels from 0 to 1.
        light_fill = re.compile(r"rgba?\((1[5-9]\d|2\d\d),|color\(srgb 0\.[6-9]")
        expect(widget.locator("text.title, text.note").first).to_have_css("fill", light_fill)
    assert errors == []


def test_debugger_fits_the_screen_and_follows_clicks_and_keys(reset_widget):
    widget = reset_widget("Debugger")
    current_line = widget.locator(".source.mark")
    widget.locator('[data-key="out[2]"]').click()
    expect(widget.get_by_label("work-item")).to_have_value("2")
    widget.locator('[data-key="value scale"]').click()
    expect(current_line).to_contain_text("1 / n")
    for key in "bbb":
        widget.page.keyboard.press(key)
    expect(current_line).to_contain_text("sum +=")
    expect(widget.locator('[data-key="value sum"]')).to_have_text(f"{sum(range(16, 24))}.0")
    widget.evaluate("root => root.scrollIntoView({block: 'start'})")
    for part in (
        '[name="next"]',
        '[data-key="line10"]',
        '[data-key="value n"]',
        '[data-key="out[3]"]',
    ):
        expect(widget.locator(part)).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("action", ["restart", "shutdown"])
def test_controls_are_disabled_with_a_note_once_the_kernel_is_gone(lab, reset_widget, action):
    """This test is last, because it ends the kernel that the others share."""
    page, widget = lab[0], reset_widget("Layouts")
    picture = widget.locator("svg").text_content()
    page.evaluate(f"{KERNEL}.{action}()")
    for disconnected in page.locator(".ct-widget").all():
        expect(disconnected.locator(".ct-note")).to_contain_text("Run the cell again")
    expect(page.locator(".ct-widget :is(input, select, button):enabled, .clickable")).to_have_count(
        0
    )
    slider = widget.get_by_label("size of x")
    slider.click(force=True, position={"x": 150, "y": 12})
    expect(slider).to_have_value("4")
    assert widget.locator("svg").text_content() == picture
    if action == "restart":
        for index in (0, 1 + NAMES.index("Layouts")):  # the first cell has the imports
            run_cell(page, index)
        slider.fill("2")
        expect(locate_regions(widget, "in")).to_have_count(3 * 12)
        expect(widget.locator(".ct-note")).to_be_hidden()
