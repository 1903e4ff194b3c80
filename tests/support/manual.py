"""Run the examples of a page of the manual, as docs/contributing.md describes."""

import contextlib
import doctest
import io
import re
import shlex
from dataclasses import dataclass

import engine
from engine.cli import main
from engine.cli.interpreter import Interpreter
from engine.cli.output import Output

_BLOCK = re.compile(
    r"(?P<skipped>^<!-- (?:not run|from (?P<source>\S+)) -->\n+)?"
    r"^```(?P<language>\w*)\n(?P<body>.*?)^```$",
    re.M | re.S,
)
_COMMAND = re.compile(r"""^\$ ((?:\\\n|"[^"]*"|'[^']*'|.)*)\n((?:(?!\$ ).*\n)*)""", re.M)


@dataclass
class Example:
    language: str
    code: str
    output: slice | None
    """Where the page shows what the code prints."""


def examples(page):
    blocks = list(_BLOCK.finditer(page))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block["skipped"]:
            continue
        if block["language"] == "console":
            for command in _COMMAND.finditer(page, *block.span("body")):
                if command[1].startswith("tephra "):
                    shown = slice(*command.span(2)) if command[2].strip() else None
                    yield Example("console", command[1], shown)
        elif block["language"] in ("sql", "python"):
            adjoins = following and not page[block.end() : following.start()].strip()
            shown = adjoins and following["language"] == "text"
            output = slice(*following.span("body")) if shown else None
            yield Example(block["language"], block["body"], output)


def excerpts(page):
    """Each block that quotes a file, with that file's path."""
    return [(block["source"], block["body"]) for block in _BLOCK.finditer(page) if block["source"]]


def refreshed(page, con):
    """The page, with what its examples print in place of each output that does not match."""
    namespace = {"engine": engine, "con": con, "__name__": "__main__"}
    parts, done = [], 0
    for example in examples(page):
        printed, failed = _run(example, con, namespace)
        shown = page[example.output] if example.output else ""
        assert not failed or "error" in shown, f"{example.code}\n{printed}"
        if example.output and not _matches(shown, printed):
            parts += [page[done : example.output.start], printed]
            done = example.output.stop
    return "".join([*parts, page[done:]])


def _run(example, con, namespace):
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        if example.language == "console":
            failed = main.run(shlex.split(example.code.replace("\\\n", " "), comments=True)[1:])
        elif example.language == "sql":
            interpreter = Interpreter(con, Output(stream.buffer))
            interpreter.run(example.code)
            failed = interpreter.failed
        else:
            exec(example.code, namespace)
            failed = False
    return _trimmed(stream.buffer.getvalue().decode()), failed


def _trimmed(text):
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").splitlines())


def _matches(shown, printed):
    return doctest.OutputChecker().check_output(_trimmed(shown), printed, doctest.ELLIPSIS)
