"""This machine's NVIDIA cards, and whether a catalogue entry's builds run on them."""

from __future__ import annotations

import os
from typing import NamedTuple

from estimators.compute.gpu_use import ask_driver
from estimators.config.catalogue import Entry, version_order


class Card(NamedTuple):
    """`capability` is empty where the driver does not tell it."""

    name: str
    capability: str


def visible_cards() -> list[Card]:
    """As CUDA sees them: in the order of CUDA_VISIBLE_DEVICES, up to its first word that names no card."""
    # The drivers that old cards need do not know the field compute_cap.
    query = "--query-gpu=index,uuid,name"
    rows = ask_driver(f"{query},compute_cap") or [[*row, ""] for row in ask_driver(query)]
    cards = {(index, uuid): Card(", ".join(name), capability) for index, uuid, *name, capability in rows}
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return list(cards.values())
    visible = []
    for word in map(str.strip, chosen.split(",")):
        named = [key for key in cards if word == key[0] or (word.startswith("GPU-") and key[1].startswith(word))]
        # A MIG slice has a name of its own, which this query does not list.
        if not named and word.startswith("MIG-"):
            named = list(cards)
        if not named:
            break
        visible.append(cards[named[0]])
    return visible


def fits(entry: Entry, card: Card) -> bool:
    newest = entry.gpu.newest_card
    return not entry.gpu.unavailable and (not newest or version_order(card.capability) <= version_order(newest))


def too_new_warnings(entry: Entry, cards: list[Card]) -> list[str]:
    warnings = []
    for card in dict.fromkeys(card for card in cards if not fits(entry, card)):
        better = next((other for other in entry.siblings() if fits(other, card)), None)
        advice = f"{better.name} fits it." if better else "No entry of this framework fits it; try --cpu."
        warnings.append(
            f"The {card.name} (compute capability {card.capability}) is too new for {entry.name}, "
            f"whose CUDA {entry.gpu.cuda} builds reach {entry.gpu.newest_card}. {advice}"
        )
    return warnings
