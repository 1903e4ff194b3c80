"""Read a statement that is simple enough to need no syntax tree."""

from sqlglot.tokenizer_core import TokenType

from engine.errors import ParseError
from engine.sql.parse import unexpected
from engine.sql.statement import Source


class Words:
    def __init__(self, source: Source, usage: str) -> None:
        self.rest, self._usage = source, usage

    def __bool__(self) -> bool:
        return bool(self.rest.tokens)

    def accept(self, *words: str) -> bool:
        if rest := self.rest.after(*words):
            self.rest = rest
        return rest is not None

    def expect(self, *words: str) -> None:
        if not self.accept(*words):
            raise self._error()

    def name(self) -> str:
        token = self.rest.tokens[0] if self else None
        if not token or not (token.token_type is TokenType.IDENTIFIER or token.text.isidentifier()):
            raise self._error()
        self.rest = self.rest.part(1)
        return token.text

    def names(self) -> tuple[str, ...]:
        """A list in parentheses, which may be empty."""
        self.expect("(")
        names: list[str] = []
        while not self.accept(")"):
            if names:
                self.expect(",")
            names.append(self.name())
        return tuple(names)

    def end(self) -> None:
        if self:
            raise self._error()

    def _error(self) -> ParseError:
        error = unexpected(self.rest.tokens[0]) if self else ParseError("syntax error at the end")
        error.hint = f"write {self._usage}"
        return error
