"""This machine's NVIDIA cards, and whether a catalogue entry's builds run on them."""

from __future__ import annotations

import os
import subprocess
from typing import NamedTuple

from estimators.config.catalogue import Entry, version_order


class Card(NamedTuple):
    name: str
    capability: str


def visible_cards() -> list[Card]:
    command = ["nvidia-smi", "--query-gpu=index,uuid,name,compute_cap", "--format=csv,noheader"]
    try:
        rows = subprocess.check_output(command, text=True, timeout=30, stderr=subprocess.DEVNULL).splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = []
    for index, uuid, *name, capability in (row.split(", ") for row in rows if row.count(", ") >= 3):
        if chosen is None or any(
            word == index or (len(word) > 4 and uuid.startswith(word)) for word in chosen.split(",")
        ):
            cards.append(Card(", ".join(name), capability))
    return cards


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
