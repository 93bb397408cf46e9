"""Parse a file that holds one `pai` command. No message quotes a value, since a URL may hold a key."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from estimators.errors import ConfigurationError
from estimators.store.text_files import read_text

QUOTED = r"""'(?:[^'\\]|\\[\s\S])*'|"(?:[^"\\]|\\[\s\S])*\""""
# A space may follow the equals sign, and JSON may stand bare.
VALUE = rf"""(?:[ \t]*(?:{QUOTED})|[ \t]*\{{[^;]*?\}}(?=\s*(?:;|\Z|\s-[A-Za-z]))|(?:[ \t]+(?!-))?[^\s;'"]*)"""
TOKEN = re.compile(
    rf"""(?P<skip>\s+|\\\n|(?:#|--(?!\w+=)).*)|(?P<end>;)|-D(?P<key>[\w.]+)[ \t]*=(?P<value>{VALUE})(?=[\s;]|\Z)"""
    rf"""|(?P<word>{QUOTED}|[^\s;'"]+)"""
)
IN_ODPSCMD = re.compile(rf"(?m)^\s*\S*odpscmd\b[^\n]*?\s-e\s*({QUOTED})")


class Setting(NamedTuple):
    """`label` is the option as it was written, such as -Dscript."""

    label: str
    value: str
    file: Path
    line: int

    def error(self, problem: str, hint: str, kind: type[ConfigurationError] = ConfigurationError) -> Exception:
        return kind(f"{self.file}, line {self.line}: {self.label} {problem}.", hint)


def read_command(file: Path) -> dict[str, Setting]:
    """Its options by name: `name`, `project`, and each of the -D keys."""
    text, first_line = read_text(file, "job file"), 1
    if wrapped := IN_ODPSCMD.search(text):
        first_line += text.count("\n", 0, wrapped.start(1))
        text = re.sub(r'\\(["\\$`])', r"\1", wrapped[1][1:-1]) if wrapped[1][0] == '"' else wrapped[1][1:-1]
    commands = []
    for first, *rest in _statements(text, file, first_line):
        if first.label.lower() not in ("pai", "use", "set"):
            raise first._replace(label="this statement").error("is not `pai`, `use` or `set`", "Take it out.")
        if first.label.lower() == "pai":
            commands.append((first, rest))
    if not commands:
        raise ConfigurationError(f"{file} holds no pai command.", "Write `pai -name tensorflow1150 -Dscript=...;`.")
    if len(commands) > 1:
        raise commands[1][0].error("starts a second command", "Give each job a file of its own.")
    return _options(*commands[0])


def _statements(text: str, file: Path, line: int) -> Iterator[list[Setting]]:
    statement: list[Setting] = []
    position = 0
    while position < len(text):
        token = TOKEN.match(text, position)
        if token is None or (token["word"] or "").startswith("-D"):
            option = re.match(r"-D[\w.]*", text[position:])
            setting = Setting(option[0] if option else "a value", "", file, line)
            raise setting.error("has no = or an unclosed quote", "Write -Dkey=value or -Dkey='value'.")
        if token["key"]:
            statement.append(Setting(f"-D{token['key']}", _unquoted(token["value"].strip()), file, line))
        elif token["word"]:
            statement.append(Setting(_unquoted(token["word"]), "", file, line))
        elif token["end"] and statement:
            yield statement
            statement = []
        position, line = token.end(), line + token[0].count("\n")
    if statement:
        yield statement


def _unquoted(text: str) -> str:
    inner = text[1:-1] if text[:1] in ("'", '"') else text
    return re.sub(r"""\\(["'\\])""", r"\1", inner.replace("\\\n", " "))


def _options(start: Setting, words: list[Setting]) -> dict[str, Setting]:
    options: dict[str, Setting] = {}
    remaining = iter(words)
    for word in remaining:
        if word.label.lower() in ("-name", "-project"):
            following = next(remaining, None)
            if following is None or following.label.startswith("-"):
                raise word.error("has no value", "Write `-name tensorflow1150`, or `-project algo_public`.")
            key, word = word.label[1:].lower(), word._replace(value=following.label)
        elif word.label.startswith("-D"):
            key = word.label[2:]
        else:
            hint = "Write -name, -project or -Dkey=value, and put quotes round a value with spaces."
            raise word._replace(label="a word").error("is not an option of pai", hint)
        if key in options:
            raise word.error(f"repeats line {options[key].line}", "Keep one of them.")
        options[key] = word
    for key, example in {"name": "-name tensorflow1150", "script": "-Dscript=train.py"}.items():
        if key not in options or not options[key].value:
            raise start.error(f"has no {re.split('[ =]', example)[0]}", f"Add one, such as {example}.")
    return options
