"""Data that a remote target already has, and that is therefore not sent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from estimators.data.stores import Stores
from estimators.job import Binding
from estimators.runtime.file_lists import joined, split_pattern


def path_there(binding: Binding, compute: Mapping[str, Any] | None) -> str | None:
    """A table, an upload and a selection of files go through the client, which has to list or filter them."""
    place = binding.places[0]
    roots = {name.lower(): path for name, path in (compute or {}).get("datastores", {}).items()}
    is_whole = len(binding.places) == 1 and not split_pattern(place.url)[1] and not (binding.dataset or {}).get("steps")
    if place.datastore not in roots or not is_whole or binding.is_table or binding.mode == "upload":
        return None
    own = Stores(str(place.workspace)).get(str(place.datastore)).url
    return joined(roots[place.datastore].rstrip("/"), place.url.removeprefix(own).strip("/"))
