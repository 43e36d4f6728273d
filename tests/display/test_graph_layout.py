from hypothesis import given, settings
from hypothesis import strategies as st

from cltutor.display.graph_layout import compute_layout


@st.composite
def draw_graph(draw):
    count = draw(st.integers(0, 40))
    return [[]] + [draw(st.lists(st.integers(0, i), max_size=3, unique=True)) for i in range(count)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(draw_graph())
def test_edges_point_down_and_no_two_vertices_share_a_position(sources):
    layout = compute_layout(sources)
    assert len(set(zip(layout.rows, layout.columns, strict=True))) == len(sources)
    assert set(layout.rows) == set(range(layout.row_count))
    assert max(layout.columns) < layout.column_count <= 3
    for target, predecessors in enumerate(sources):
        for source in predecessors:
            assert layout.rows[source] < layout.rows[target]
            assert layout.is_column_free(source, target) != ((source, target) in layout.lanes)


def test_skip_connections_nest_on_the_side_that_has_no_branches():
    layout = compute_layout([[], [0], [1], [1], [2, 3], [4, 1], [5, 0], [6], [7, 6]])
    assert layout.columns == [0, 0, 0, 1, 0, 0, 0, 0, 0]
    assert layout.lanes == {(1, 5): (-0.5, 0), (0, 6): (-0.5, 1), (6, 8): (-0.5, 0)}


def test_a_chain_of_constants_ends_just_above_its_reader():
    layout = compute_layout([[], [], [1], [0], [3], [4], [5], [6, 2]])
    assert layout.rows == [0, 3, 4, 1, 2, 3, 4, 5]
    assert layout.columns == [0, 1, 1, 0, 0, 0, 0, 0]


def test_the_slices_and_the_results_of_an_unrolled_loop_take_one_lane_each():
    sources, steps = [[]], [0]
    for _ in range(20):
        sources += [[0], [steps[-1], len(sources)]]
        steps.append(len(sources) - 1)
    layout = compute_layout([*sources, steps[1:]])
    assert set(layout.lanes.values()) == {(-0.5, 0), (1.5, 0)}
    assert all(layout.rows[step] - layout.rows[step - 1] == 1 for step in steps[1:])
