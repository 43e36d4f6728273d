"""Attention weights and scores. Every picture here has one column for each character of a text."""

from collections.abc import Sequence

import numpy as np

from cltutor.display import colours
from cltutor.display.fonts import measure_text
from cltutor.display.grids import draw_heat_map
from cltutor.display.picture import MAX_WIDTH, Picture, overlay_pictures
from cltutor.display.svg import escape_text, make_group, make_path, make_rect, make_text

LEFT = 100  # the width of the labels, in pixels
AXIS_LENGTH = MAX_WIDTH - LEFT
MAX_COLUMN_WIDTH = 22
MAX_GLYPH_WIDTH = 11  # in any font
MATRIX_HEIGHT, SCORES_HEIGHT, HEAD_ROW_HEIGHT, CHARACTERS_HEIGHT = 140, 44, 12, 16
MIN_DRAWN_WEIGHT = 1 / 16  # a heat map rounds less than this to zero


def get_column_width(length: int) -> float:
    return min(MAX_COLUMN_WIDTH, AXIS_LENGTH * 10 // length / 10)


def format_character(character: str) -> str:
    return "·" if character == " " else character


def _draw_characters(characters: str, baselines: Sequence[float]) -> str:
    """Centre a character in each column, and set its width where a font could overflow."""
    width = get_column_width(len(characters))
    glyphs = map(format_character, characters)
    glyph_width = f"{min(width, measure_text('m')):.1f}"
    fit = f' textLength="{glyph_width}" lengthAdjust="spacingAndGlyphs"' * (width < MAX_GLYPH_WIDTH)
    texts = (
        f'<text x="{(i + 0.5) * width:.1f}" y="{y:.0f}"{fit}>{escape_text(glyph)}</text>'
        for i, (glyph, y) in enumerate(zip(glyphs, baselines, strict=True))
    )
    return f'<g text-anchor="middle">{"".join(texts)}</g>'


def _add_label(lines: Sequence[str], picture: Picture) -> Picture:
    height = max(picture.height, 12 * len(lines))
    top = height / 2 - 6 * len(lines) + 9
    labels = "".join(make_text(0, top + 12 * i, line, "tick") for i, line in enumerate(lines))
    return overlay_pictures(Picture(0, height, labels), picture.translate(LEFT, 0))


def _make_hit_area(key: str, x: float, y: float, width: float, height: float) -> str:
    """Unlike make_rect, it keeps fractions, since a long text has rows of about one pixel."""
    geometry = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return make_group(f'<rect class="hit-area" {geometry}/>', "", key)


def draw_weight_matrix(weights: np.ndarray, characters: str, query: int) -> Picture:
    """Draw (queries, keys) as rows "query0", ..., with each character above its diagonal cell."""
    length = len(characters)
    width, height = get_column_width(length), round(min(15, MATRIX_HEIGHT / length), 2)
    # One outline of the unmasked half is much shorter than a stroke for each weight near zero.
    body = make_path(f"M0 0{f'h{width}v{height}' * length}H0z", "skipped")
    visible = np.where(weights < MIN_DRAWN_WEIGHT, np.nan, weights)
    body += draw_heat_map(visible, width, height, has_frame=False).body
    body += make_rect(-2, query * height - 1, (query + 1) * width + 3, height + 2, "current")
    body += _draw_characters(characters, [row * height - 5 for row in range(length)])
    for row in range(length):
        body += _make_hit_area(f"query{row}", 0, row * height, length * width, height)
    matrix = Picture(length * width, length * height, body).translate(0, CHARACTERS_HEIGHT - 2)
    return _add_label(["a row for each", "query, a column", "for each key"], matrix)


def draw_score_row(scores: np.ndarray, maxima: np.ndarray, characters: str) -> Picture:
    """Draw the scores of one query above the characters "key0", ..., and their running maximum."""
    width, query = get_column_width(len(characters)), len(scores) - 1
    low, high = min(0, float(scores.min())), max(1, float(scores.max()))

    def to_y(value: float) -> int:
        return round(SCORES_HEIGHT * (high - value) / (high - low))

    bars = "".join(
        f"M{(key + 0.5) * width:.1f} {to_y(0)}V{to_y(score)}" for key, score in enumerate(scores)
    )
    stroke = f'stroke="{colours.READ_FILL}" stroke-width="{0.7 * width:.1f}"'
    steps = "".join(f"V{to_y(m)}H{(key + 1) * width:.1f}" for key, m in enumerate(maxima))
    top, axis_length = SCORES_HEIGHT + 2, len(characters) * width
    body = make_path(f"M0 {to_y(0)}h{axis_length:.0f}", "frame")
    body += f'<path {stroke} d="{bars}"/>' + make_path(f"M0 {to_y(maxima[0])}{steps}", "wire")
    body += make_rect(query * width, top, width, CHARACTERS_HEIGHT, "current")
    body += _draw_characters(characters, [top + 12] * len(characters))
    for key in range(len(characters)):
        body += _make_hit_area(f"key{key}", key * width, 0, width, top + CHARACTERS_HEIGHT)
    picture = Picture(axis_length, top + CHARACTERS_HEIGHT, body)
    return _add_label(["its scores, and", "their running", "maximum"], picture)


def draw_head_rows(weights: np.ndarray, length: int, selected: tuple[int, int]) -> Picture:
    """Draw one query's (layers, heads, keys), with a row "head0.0", ... for each head."""
    width, rows = get_column_width(length), []
    for index, (layer, head) in enumerate(np.ndindex(weights.shape[:2])):
        strip = draw_heat_map(weights[layer, head][None], width, HEAD_ROW_HEIGHT)
        row = _add_label([f"layer {layer}, head {head}"], strip)
        if (layer, head) == selected:
            row = overlay_pictures(
                Picture(body=make_rect(-2, 0, LEFT, row.height, "selected")), row
            )
        rows.append(row.with_region(f"head{layer}.{head}").translate(0, index * HEAD_ROW_HEIGHT))
    return overlay_pictures(*rows)
