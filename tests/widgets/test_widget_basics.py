import gc
import weakref
from typing import ClassVar

import anywidget
import ipywidgets
import numpy as np
import pytest
import traitlets
from picture_helpers import (
    get_cells,
    get_control,
    get_texts,
    run_code,
    send_changes,
)

import cltutor as ct
from cltutor.display import draw
from cltutor.opencl import drivers
from cltutor.widgets.controls import make_slider
from cltutor.widgets.explorer import Explorer, Scene

NAMES = [name for name in ct.widgets.__all__ if name[0].isupper()]

INVALID_AND_VALID_SETTINGS = {
    "Layouts": ({"layout": "bbfx"}, {"layout": "fyxb"}),
    "Strides": ({"strides.3": 0}, {"strides.3": -1}),
    "Gather": ({"indices": "9"}, {"indices": "1"}),
    "Debugger": ({"item": 99}, {"item": 1}),
    "Convolution": ({"dilation": 3}, {"dilation": 2}),
    "Gates": ({"clip": -1}, {"clip": 0}),
    "Timeloop": ({"lengths.1": 11}, {"lengths.1": 2}),
    "Arguments": ({"op": "sort"}, {"op": "lstm_elt"}),
    "Attention": ({"head": 4}, {"head": 3}),
    "Network": ({"node": "no such node"}, {"node": "conv2"}),
    "Selector": ({"device": "no such device"}, {"device": None}),
    "TraceView": ({"item": 99}, {"item": 9}),
}


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_simply_and_every_preset_has_a_small_deterministic_picture(name):
    widget_class = getattr(ct.widgets, name)
    widget = widget_class()
    assert 1 <= sum(control["open"] for control in widget.view["controls"]) <= 4
    data, metadata = widget._repr_mimebundle_()
    assert metadata == anywidget.AnyWidget._repr_mimebundle_(widget)[1]
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == widget.model_id
    second_data, _ = widget_class()._repr_mimebundle_()
    assert all(data[mime] == second_data[mime] for mime in ("image/svg+xml", "text/plain"))
    for preset in widget_class.presets:
        assert not send_changes(widget, preset=preset)["error"]
        assert get_texts(widget.picture.svg) == get_texts(widget.view["svg"])
        assert len(widget.picture.svg) < 40_000
        assert widget.picture.width <= 800


@pytest.mark.parametrize("name", NAMES)
def test_an_invalid_setting_shows_its_error_and_the_next_one_recovers(name):
    widget = getattr(ct.widgets, name)()
    invalid, valid = INVALID_AND_VALID_SETTINGS[name]
    before = dict(widget.settings)
    with pytest.raises(ct.Error) as raised:
        widget.set(**invalid)
    assert widget.settings == before
    assert send_changes(widget, **invalid)["error"] == str(raised.value)
    assert send_changes(widget, **valid)["error"] == ""


@pytest.mark.parametrize(
    "settings", [{"colour": 1}, {"preset": "None such"}, {"controls": ["nothing"]}, {"window": "a"}]
)
def test_a_wrong_keyword_is_named(settings):
    with pytest.raises(ct.Error, match=r"colour|None such|nothing|window"):
        ct.widgets.Layouts(**settings)


def count_resources():
    """Widgets, bytes on the device, and kernels built so far."""
    gc.collect()
    context = drivers.get_context()
    widgets = sum(issubclass(type(value), ipywidgets.Widget) for value in gc.get_objects())
    return widgets, context.pool.active_bytes, context.get_kernel.cache_info().misses


def test_a_thousand_changes_leak_no_widgets_memory_or_builds():
    widget = ct.widgets.Gather(shape=(2, 3), axis="b", indices=[0])
    before, first = count_resources(), weakref.ref(widget.result)
    for change in range(1000):
        assert not send_changes(widget, shape=[1 + change % 40, 1 + change // 500])["error"]
    widget.set(shape=(2, 3))
    assert count_resources() == before
    assert first() is None


@pytest.mark.parametrize("name", NAMES)
def test_a_second_pass_over_the_presets_holds_no_more_than_the_first(name):
    widget, after = getattr(ct.widgets, name)(), []
    for _ in range(2):
        for preset in widget.presets:
            widget.set(preset=preset)
        after.append(count_resources())
    assert after[0] == after[1]


def test_selector_takes_a_device_and_a_type_as_objects():
    device = drivers.get_context().device
    widget = ct.widgets.Selector("reorder", device=device, dtype=np.int8)
    assert not send_changes(widget)["error"]
    assert run_code(widget).buffers["input"].desc.dtype == np.int8


def test_selector_shows_misses_reasons_and_times_and_keeps_the_device():
    device = drivers.get_context().device
    widget = ct.widgets.Selector("lstm_elt", dtype="bool", device=len(ct.devices()) - 1)
    assert dict(get_cells(widget, "bool"))["bool.bfyx"] == "miss"
    assert "has no kernel for (bool, bfyx)" in " ".join(get_texts(widget.view["svg"]))
    assert drivers.get_context().device is device
    widget.set(op="reorder", dtype="int8", size=3, device=None)
    drawn = " ".join(get_texts(widget.view["svg"]))
    for candidate in run_code(widget).candidates:
        assert candidate.name in drawn
        assert (candidate.cause or "") in drawn
    user_widget = ct.widgets.Selector(ct.lstm_elt, np.ones((2, 8)))
    assert "← best" not in user_widget.view["svg"]
    assert "← best" in send_changes(user_widget, measure=True)["svg"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda w: w.Layouts(np.ones(3), preset="Padded"), "presets belong to the examples"),
        (lambda w: w.Layouts(np.ones(3)).set(shape=(4,)), "only the examples"),
        (lambda w: w.Selector(ct.reorder, [1], "b").set(size=3), "only the examples"),
        (lambda w: w.Selector("reorder", [1]), "the op itself"),
        (lambda w: w.Selector(dtype="float99"), "must be one of"),
        (lambda w: w.Timeloop(text="abc"), "encode"),
        (lambda w: w.Timeloop(unit=4), "no unit 4"),
        (lambda w: w.TraceView(example="None such"), "no example"),
        (lambda w: w.draw.row(np.ones(2)), "expected a picture"),
        (lambda w: w.Layouts(shape=(9999, 9999)), "at most"),
        (lambda w: w.Selector(size=100_000), "at most"),
        (lambda w: w.Gates(dtype="int32"), "float32, float16"),
        (lambda w: w.Gates(f="a"), "must be a number"),
        (lambda w: w.Gates(cell=[[1]]), "together with"),
        (lambda w: w.Timeloop(x=np.ones((2, 3))), "together with"),
        (lambda w: w.TraceView([1]), "ct.trace"),
    ],
)
def test_what_cannot_be_shown_is_refused_and_never_ignored(make, cause):
    with pytest.raises(ct.Error, match=cause):
        make(ct.widgets)


@pytest.mark.parametrize("name", ["Layouts", "Strides", "Gather"])
@pytest.mark.parametrize("shape", [(5,), (2, 3), (2, 1, 2, 1, 2)])
def test_a_shape_of_another_rank_gets_an_example_that_fits(name, shape):
    widget = getattr(ct.widgets, name)(shape=shape)
    np.testing.assert_array_equal(run_code(widget), widget.result)


@pytest.mark.parametrize("name", NAMES)
def test_every_setting_is_a_trait_that_changes_only_with_the_picture(name):
    widget = getattr(ct.widgets, name)()
    assert set(widget.defaults) <= set(widget.trait_names())
    before = {setting: getattr(widget, setting) for setting in widget.defaults}
    changes = []
    widget.observe(changes.append, list(widget.defaults))
    send_changes(widget, **INVALID_AND_VALID_SETTINGS[name][0])
    assert changes == []
    send_changes(widget, preset=list(widget.presets)[1])
    assert changes
    for change in changes:
        assert (change.old, change.new) == (before[change.name], getattr(widget, change.name))


def test_assignment_redraws_or_raises():
    x = np.arange(24).reshape(2, 3, 4)
    widget = ct.widgets.Strides(x)
    widget.slice = "1, ::-1"
    with pytest.raises(ct.Error, match="must be an integer"):
        widget.slice = "1.5"
    assert widget.slice == "1, ::-1"
    np.testing.assert_array_equal(widget.result, x[1, ::-1])


def test_link_joins_widgets_and_ipywidgets_in_both_directions():
    layouts, strides = ct.widgets.Layouts(), ct.widgets.Strides()
    traitlets.link((layouts, "layout"), (strides, "layout"))
    assert get_control(strides, "layout")["value"] == get_control(layouts, "layout")["value"] == 1
    send_changes(strides, layout="yxfb")
    assert layouts.result.layout == "yxfb"

    timeloop, slider = ct.widgets.Timeloop(), ipywidgets.IntSlider()
    ipywidgets.link((timeloop, "step"), (slider, "value"))
    assert slider.value == 9  # the step that is drawn, where the setting is None
    slider.value = 4
    assert get_control(timeloop, "step")["value"] == 4


def test_an_observer_sees_the_new_picture_and_may_change_a_setting():
    widget, shapes = ct.widgets.Layouts(), []

    def reset_layout(_change):
        shapes.append(widget.result.shape)
        widget.layout = "bfyx"

    widget.observe(reset_layout, "shape")
    send_changes(widget, **{"shape.3": 2, "layout": "yxfb"})
    assert shapes == [(1, 3, 2, 2)]
    assert widget.layout == widget.result.layout == "bfyx"


def test_a_subclass_needs_only_the_documented_members():
    class Range(Explorer):
        defaults: ClassVar = {"start": 0, "stop": 3}
        presets: ClassVar = {"Long": {"stop": 9}}
        resets: ClassVar = {"stop": ["start"]}
        hint, unfolded = "", ("stop",)

        def _controls(self):
            return [make_slider("stop", "stop", self.settings["stop"], 1, 9)]

        def _draw(self):
            values = np.arange(self.settings["start"], self.settings["stop"])
            return Scene(draw.tensor(values), "np.arange", values)

    widget = Range(start=1)
    assert get_texts(widget.view["svg"]) == ["1", "2"]
    widget.stop = 4
    assert (widget.start, widget.result.tolist()) == (0, [0, 1, 2, 3])
    assert len(get_texts(send_changes(widget, preset="Long")["svg"])) == widget.stop == 9


@pytest.mark.parametrize("name", ["Arguments", "Selector"])
def test_every_registered_example_is_offered_and_reproduced_by_the_code(name):
    widget = getattr(ct.widgets, name)()
    operator_names = get_control(widget, "op")["options"]
    assert {"reorder", "strided_slice", "index_select", "lstm_elt", "lstm"} <= set(operator_names)
    for operator_name in operator_names:
        widget.op = operator_name
        assert repr(run_code(widget)) == repr(widget.result)
