"""What Tab offers in the shell."""

import contextlib
import re
from collections.abc import Iterable, Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from engine.cli import catalog_text
from engine.cli.catalog_text import KEYWORDS, identifier
from engine.cli.interpreter import COMMANDS
from engine.connection import Connection
from engine.errors import Error
from engine.functions.resolve import function_names
from engine.settings.definition import DEFINITIONS

Offer = tuple[str, str]
"""A word, and a note on what it is."""

_SETTING = re.compile(r"(?:^|;|\bSESSION)\s*(?:RE)?SET\s+([\w.]*)$", re.IGNORECASE)
_WORD = re.compile(r"(?:(\w+)\.)?(\w*)$")
_BEFORE_TABLE = re.compile(r"\b(?:FROM|JOIN|DESCRIBE|TABLE|VIEW)\s+$", re.IGNORECASE)
_BEFORE_PATH = re.compile(r"(?:\b(?:FROM|JOIN|TO)\s+|\bread_\w+\(\s*)'([^']*)$", re.IGNORECASE)
_CONTEXT = 500
_MOST_TABLES = 20
"""Learning a table's columns reads its files' footers."""


class SqlCompleter(Completer):
    def __init__(self, con: Connection) -> None:
        self._con = con

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        before, line = document.text_before_cursor[-_CONTEXT:], document.current_line_before_cursor
        if document.text.lstrip().startswith("."):
            return self._for_command(line.lstrip().split(" "), event)
        if path := _BEFORE_PATH.search(before):
            return _paths(path[1], event)
        if setting := _SETTING.search(before):
            return _matching(setting[1], ((s.name, s.meaning) for s in DEFINITIONS.values()))
        word = _WORD.search(before)
        assert word is not None
        qualifier, typed = word.groups()
        if _BEFORE_TABLE.search(before[: word.start()]):
            return _matching(typed, self._tables())
        if qualifier:
            return _matching(typed, self._columns(self._behind(qualifier, document.text)))
        return _matching(typed, self._in_expression(typed, document.text))

    def _for_command(self, words: list[str], event: CompleteEvent) -> Iterable[Completion]:
        name, typed = words[0], words[-1]
        if len(words) == 1:
            return _matching(typed, ((n, each.run.__doc__ or "") for n, each in COMMANDS.items()))
        if name in (".tables", ".schema"):
            return _matching(typed, self._tables())
        if name in (".read", ".data", ".register"):
            return _paths(typed, event)
        choices = COMMANDS[name].choices if name in COMMANDS else ()
        return _matching(typed, ((choice, "") for choice in choices))

    def _in_expression(self, typed: str, sql: str) -> Iterator[Offer]:
        tables = catalog_text.names(self._con)
        words = set(re.findall(r"\w+", sql.lower()))
        yield from self._columns([name for name in tables if name.lower() in words] or tables)
        yield from self._tables()
        if typed:
            yield from (
                (word.lower() if typed.islower() else word, "") for word in sorted(KEYWORDS)
            )
            functions = {*function_names(), *self._con.session.catalog.functions}
            yield from ((f"{name}(", "function") for name in sorted(functions))

    def _tables(self) -> Iterator[Offer]:
        return ((identifier(name), "table") for name in catalog_text.names(self._con))

    def _behind(self, alias: str, sql: str) -> list[str]:
        """The tables that `alias` may stand for."""
        aliased = re.findall(rf'(\w+)"?\s+(?:as\s+)?{alias.lower()}\b(?!\.)', sql.lower())
        named = {alias.lower(), *aliased}
        return [name for name in catalog_text.names(self._con) if name.lower() in named]

    def _columns(self, tables: list[str]) -> Iterator[Offer]:
        for table in tables[:_MOST_TABLES]:
            with contextlib.suppress(Error):
                for name, type in catalog_text.columns(self._con, table):
                    yield identifier(name), f"{str(type).lower()} in {table}"


def _matching(typed: str, offers: Iterable[Offer]) -> Iterator[Completion]:
    seen = set()
    for word, note in offers:
        if word.lstrip('"').lower().startswith(typed.lower()) and word not in seen:
            seen.add(word)
            yield Completion(word, -len(typed), display_meta=note)


def _paths(typed: str, event: CompleteEvent) -> Iterable[Completion]:
    return PathCompleter(expanduser=True).get_completions(Document(typed), event)
