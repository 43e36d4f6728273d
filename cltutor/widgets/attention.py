"""Attention: where each head of the character transformer looks, on a text that the user types."""

from typing import Any, ClassVar

import numpy as np

from cltutor.display import attention_diagram as diagram
from cltutor.display.attention_diagram import format_character
from cltutor.display.picture import add_title, column, text
from cltutor.display.regions import Regions, make_region
from cltutor.models.tokenizer import ALPHABET, START, UNKNOWN, normalize_text, tokenize_text
from cltutor.models.transformer_sizes import HEAD_COUNT, LAYER_COUNT, MAX_TEXT_LENGTH
from cltutor.widgets.attention_capture import AttentionRun, capture_attention
from cltutor.widgets.controls import Control, make_slider, make_text_box
from cltutor.widgets.explorer import Explorer, Scene, Settings

MIN_LISTED_WEIGHT = 0.05
MAX_LISTED_COUNT = 3
CONTEXT_WIDTH = 8  # the characters before a position that the readout quotes


class Attention(Explorer):
    """Attention(text=..., layer=..., head=..., query=None). `query` defaults to the last token.

    `result` is the selected head's (queries, keys) scores. Token 0 is the start token.
    """

    defaults: ClassVar[Settings] = {
        "text": "my name is zorbik. hello, zor",
        "layer": 1,
        "head": 1,
        "query": None,
    }
    presets: ClassVar[dict[str, Settings]] = {
        "Copy a name": {},
        "One step back": {"layer": 0, "head": 1},
        "Is or are?": {"text": "the cats near the tower ", "head": 0},
        "Which animal?": {"text": "what do the bees eat? they eat ", "head": 0},
    }
    unfolded = ("text", "layer", "head")
    resets: ClassVar = {"text": ["query"]}
    hint = (
        "Type a text. Click a row or a character to make it the query, and a head to select it.\n"
        f"Stronger orange is a larger weight. {START} is the start token, and · is a space."
    )

    def __init__(self, text: str | None = None, **settings: Any) -> None:
        self._last_run: tuple[str, AttentionRun] | None = None
        super().__init__(**settings | ({} if text is None else {"text": text}))

    def _controls(self) -> list[Control]:
        settings, drawn = self.settings, self._scene.resolved_settings
        return [
            make_text_box("text", "text", str(settings["text"])),
            make_slider("layer", "layer", drawn["layer"], 0, LAYER_COUNT - 1),
            make_slider("head", "head", drawn["head"], 0, HEAD_COUNT - 1),
            make_slider("query", "query", drawn["query"], 0, len(self.result) - 1, play=True),
        ]

    def _draw(self) -> Scene:
        whole_text = normalize_text(self.settings["text"])
        read_text = whole_text[:MAX_TEXT_LENGTH]
        characters = START + read_text
        layer = self._resolve_index("layer", LAYER_COUNT)
        head = self._resolve_index("head", HEAD_COUNT)
        query = self._resolve_index("query", len(characters), default=-1)
        if not self._last_run or self._last_run[0] != read_text:
            self._last_run = read_text, capture_attention(tokenize_text(read_text))
        run = self._last_run[1]

        row = layer, head, query, slice(query + 1)
        likeliest = _format_largest(run.probabilities[query], list(map(_quote_text, ALPHABET)))
        pictures = [
            add_title(
                f"Layer {layer}, head {head}",
                "the softmax of the kernel's scores; a query sees no later key",
                diagram.draw_weight_matrix(run.weights[layer, head], characters, query),
            ),
            add_title(
                f"Query {query}, {_quote_text(characters[query])}",
                f"the model expects next: {likeliest}",
                column(
                    diagram.draw_score_row(run.scores[row], run.maxima[row], characters),
                    diagram.draw_head_rows(
                        run.weights[:, :, query, : query + 1], len(characters), (layer, head)
                    ),
                    gap=3,
                ),
            ),
        ]
        notes = []
        if len(whole_text) > len(read_text):
            notes.append(
                f"The model has positions for {len(read_text)} characters, so the last "
                f"{len(whole_text) - len(read_text):,} are left out."
            )
        if UNKNOWN in read_text:
            notes.append(f"{UNKNOWN} stands for a character other than a letter, a space or . , ?")
        code = (
            "from cltutor.models import transformer\n"
            f"transformer.load_network()(transformer.encode({read_text!r}), "
            f"'layer{layer}/scores')['layer{layer}/scores'][{head}]"
        )
        return Scene(
            column(*pictures, text(" ".join(notes), "note"), gap=8),
            code,
            run.scores[layer, head].copy(),
            _make_regions(run, characters, layer, head, query),
            {"layer": layer, "head": head, "query": query},
        )

    def __repr__(self) -> str:
        return f"<Attention: {self.text[:MAX_TEXT_LENGTH]!r}, layer {self.layer}, head {self.head}>"


def _make_regions(run: AttentionRun, characters: str, layer: int, head: int, query: int) -> Regions:
    names = [f"{index} {_quote_text(character)}" for index, character in enumerate(characters)]
    regions = {}
    for index, name in enumerate(names):
        context = characters[max(0, index - CONTEXT_WIDTH) : index + 1]
        weights = run.weights[layer, head, index]
        regions[f"query{index}"] = make_region(
            f"Query {name}, the end of {_quote_text(context)}.\n"
            f"Its largest weights are on the keys {_format_largest(weights, names)}.",
            query=index,
        )
        tooltip = f"Key {name} comes after query {query}, so the kernel never computes its score."
        if index <= query:
            score, maximum, weight = (
                values[layer, head, query, index]
                for values in (run.scores, run.maxima, run.weights)
            )
            tooltip = (
                f"Query {names[query]} gives key {name} the score {score:z.2f}, "
                f"which becomes the weight {weight:.2f}.\n"
                f"After this key, the kernel's running maximum is {maximum:z.2f}."
            )
        regions[f"key{index}"] = make_region(f"{tooltip}\nClick to make it the query.", query=index)
    for other_layer, other_head in np.ndindex(LAYER_COUNT, HEAD_COUNT):
        largest = _format_largest(run.weights[other_layer, other_head, query], names)
        regions[f"head{other_layer}.{other_head}"] = make_region(
            f"Layer {other_layer}, head {other_head}.\n"
            f"The largest weights of query {names[query]} are on the keys {largest}.",
            layer=other_layer,
            head=other_head,
        )
    return regions


def _quote_text(characters: str) -> str:
    return f"“{''.join(map(format_character, characters))}”"


def _format_largest(weights: np.ndarray, names: list[str]) -> str:
    """List the largest of `weights` by name, and the next ones that reach MIN_LISTED_WEIGHT."""
    first, *others = np.argsort(-weights, kind="stable")[:MAX_LISTED_COUNT]
    listed = [first, *(index for index in others if weights[index] >= MIN_LISTED_WEIGHT)]
    return ", ".join(f"{names[index]} ({weights[index]:.0%})" for index in listed)
