"""The table of entries in docs/catalogue.md."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from pathlib import Path

from estimators.build.lock import Lock
from estimators.config.catalogue import Entry, list_entries

PAGE = Path(__file__).resolve().parent.parent / "docs/catalogue.md"
START, END = "<!-- `make catalogue` writes this table. -->\n", "<!-- End of the table. -->\n"
COLUMNS = ("Entry", "Python", "NumPy", "Horovod", "Trained as", "Size", "Checked")


def format_row(entry: Entry, lock: Lock, faults: Mapping[str, str | None], size: int) -> str:
    versions = [lock.versions().get(name, "") for name in ("python", "numpy", "horovod")]
    launches = ", ".join(f"**{launch} failed**" if fault else launch for launch, fault in faults.items())
    return _line(f"`{entry.name}`", *versions, launches, f"{size / 1e9:.1f} GB", datetime.date.today().isoformat())


def read_rows(page: Path = PAGE) -> dict[str, str]:
    table = page.read_text(encoding="utf-8").partition(START)[2].partition(END)[0]
    return {line.split("`")[1]: line for line in table.splitlines() if line.startswith("| `")}


def write_row(name: str, row: str, page: Path = PAGE) -> None:
    """The other entries keep their rows."""
    rows = read_rows(page) | {name: row}
    lines = [_line(*COLUMNS), "|---" * len(COLUMNS) + "|", *(rows[each] for each in list_entries() if each in rows)]
    before, _, rest = page.read_text(encoding="utf-8").partition(START)
    page.write_text("\n".join([before + START, *lines, "", END + rest.partition(END)[2]]), encoding="utf-8")


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
