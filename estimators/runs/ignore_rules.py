"""The first ignore file that a source directory has."""

from __future__ import annotations

import re
from pathlib import Path

from estimators.store.patterns import lazy_pattern
from estimators.store.text_files import read_text

IGNORE_FILES = (".amlignore", ".detignore", ".gitignore")
# Valid to git, but a leading space is part of the name and a backslash is no separator.
LIKELY_MISTAKE = lazy_pattern(r"\s+[^\s#]|[^#]*\\\w")
OUTPUTS_WANTED = lazy_pattern(r"!/?outputs(/|\s*$)")
AT_ANY_DEPTH = "^(?:.+/)?"


class IgnoreRules:
    """Names are relative, and a folder's ends in a slash."""

    def __init__(self, root: Path) -> None:
        self.file = next((name for name in IGNORE_FILES if (root / name).is_file()), None)
        self.warnings: list[str] = []
        self._lines = read_text(root / self.file, "ignore file").split("\n") if self.file else []
        # Not from a .gitignore, where such a line is for keeping the empty folder.
        self.wants_outputs = self.file == ".amlignore" and any(map(OUTPUTS_WANTED.match, self._lines))
        if self.file:
            self._compile()

    def ignores(self, name: str) -> bool:
        return bool(self.file and self._may_match(f"/{name}") and self._spec.match_file(name))

    def blame(self, name: str) -> str | None:
        """The rule that ignores a name, in words."""
        if not self.ignores(name):
            return None
        rules = [(number, line) for number, line in enumerate(self._lines, start=1) if line]
        number, line = rules[self._spec.check_file(name).index or 0]
        return f"the rule {line.rstrip()!r} ({self.file}, line {number})"

    def _compile(self) -> None:
        import pathspec

        patterns = []
        for index, line in enumerate(self._lines):
            try:
                parsed = [each for each in pathspec.GitIgnoreSpec.from_lines([line]).patterns if each.regex]
                is_valid = True
            except (ValueError, re.error):
                parsed, is_valid = [], False  # Git lets such a line match nothing.
            if not is_valid or LIKELY_MISTAKE.match(line):
                advice = "Put / between folders, and no space in front."
                self.warnings.append(f"{self.file}, line {index + 1}: {line!r} will not match as meant. {advice}")
            self._lines[index] = line if parsed else ""
            patterns += parsed
        self._spec = pathspec.GitIgnoreSpec(patterns)
        # Nearly every name matches no rule, which one search of "/name" shows several times sooner than each rule's.
        texts = [re.sub(r"\?P<\w+>", "?:", each.regex.pattern) for each in patterns if each.regex and each.include]
        starts = [text.removeprefix(AT_ANY_DEPTH) if text[0] == "^" else f".*?(?:{text})" for text in texts]
        self._may_match = re.compile(f"/(?:{'|'.join(text.removeprefix('^') for text in starts)})", re.DOTALL).search
