"""The grammar from which scripts/train_transformer.py generates its training text.

Most sentences repeat a word, or make a verb agree with a distant noun, so that predicting the next
character needs attention. Some names are invented, so that only copying can predict them.
"""

import random

NAMES = ["anna", "ben", "clara", "david", "emma", "felix", "grace", "hugo", "ivy", "jack", "kate"]
NAMES += ["leo", "mia", "noah", "olga", "paul", "quinn", "rosa", "sam", "tom", "uma", "victor"]
NAMES += ["wendy", "yuki", "zoe", "max"]
ONSETS = [*"bcdfghjklmnprstvwxyz", "qu", "ch", "sh", "th", "br", "cl", "st", "fr", "dr", ""]
VOWELS = [*"aeiou" * 3, "y", "ia", "ei", "ou", "au"]
CODAS = [*"bcdfghklmnprstvxz", *[""] * 22]
INVENTED_NAME_PROBABILITY = 0.6
COLOURS = ["red", "blue", "green", "yellow", "white", "black", "pink", "purple"]
THINGS = [
    "hat",
    "kite",
    "cup",
    "book",
    "ball",
    "boat",
    "lamp",
    "drum",
    "key",
    "map",
    "coat",
    "ring",
]
PLACES = ["river", "garden", "bridge", "market", "school", "forest", "tower", "road"]
STATES = ["hungry", "happy", "tired", "quiet", "awake", "lost", "wet", "small"]
VERBS = ["see", "follow", "like", "hear", "visit", "help"]
ANIMALS = {  # sound, food, home
    "cat": ("meow", "fish", "house"),
    "dog": ("woof", "meat", "kennel"),
    "cow": ("moo", "grass", "field"),
    "duck": ("quack", "bread", "pond"),
    "bee": ("buzz", "nectar", "hive"),
    "frog": ("croak", "flies", "swamp"),
    "horse": ("neigh", "hay", "stable"),
    "bird": ("tweet", "seeds", "nest"),
    "lion": ("roar", "zebras", "den"),
    "pig": ("oink", "apples", "barn"),
}
TEMPLATES = [
    "{name} has a {colour} {thing}. {name} likes the {colour} {thing}.",
    "{name} lost a {thing} near the {place}, so {name} went back to the {place}.",
    "{name} gives {other} a {thing}, and {other} thanks {name}.",
    "{name} met {other}. hello, {other}, said {name}.",
    "my name is {name}. hello, {name}.",
    "where is {name}? {name} is near the {place}.",
    "the {thing} is {colour}. what colour is the {thing}? it is {colour}.",
    "the {animal}{s} near the {place} {be} {state}.",
    "the {animal}{s} that {name} {verb}s {be} {state}, and {it} {be} in the {home}.",
    "the {animal}{s} say{verb_s} {sound} and eat{verb_s} {food}.",
    "what {do} the {animal}{s} eat? {it} eat{verb_s} {food}.",
    "where {do} the {animal}{s} live? {it} live{verb_s} in the {home}.",
]


def generate_name(rng: random.Random) -> str:
    if rng.random() >= INVENTED_NAME_PROBABILITY:
        return rng.choice(NAMES)
    parts = (ONSETS, VOWELS, CODAS) * rng.choice((1, 2, 2, 2, 3))
    return "".join(map(rng.choice, parts))


def generate_sentence(rng: random.Random) -> str:
    animal = rng.choice(list(ANIMALS))
    agreement = rng.choice([("", "s", "is", "it", "does"), ("s", "", "are", "they", "do")])
    return rng.choice(TEMPLATES).format(
        name=generate_name(rng),
        other=generate_name(rng),
        colour=rng.choice(COLOURS),
        thing=rng.choice(THINGS),
        place=rng.choice(PLACES),
        state=rng.choice(STATES),
        verb=rng.choice(VERBS),
        animal=animal,
        **dict(zip(("sound", "food", "home"), ANIMALS[animal], strict=True)),
        **dict(zip(("s", "verb_s", "be", "it", "do"), agreement, strict=True)),
    )


def generate_text(rng: random.Random, length: int) -> str:
    text = generate_sentence(rng)
    while len(text) < length:
        text += " " + generate_sentence(rng)
    return text[:length]
