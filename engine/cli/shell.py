"""`tephra shell`: a prompt, or a script when the input is not a terminal."""

import contextlib
import os
import sys
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.filters import completion_is_selected, is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style
from pygments.lexers.sql import PostgresLexer

from engine.cli import catalog_text
from engine.cli.completion import SqlCompleter
from engine.cli.interpreter import Interpreter, Stopped
from engine.cli.messages import warn
from engine.cli.output import Output
from engine.cli.script import is_finished
from engine.cli.sources import read_text
from engine.connection import Connection
from engine.display.escapes import visible

_NAMED_TABLES = 10
# The terminal's own colours suit both dark and light backgrounds.
_STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "prompt-continuation": "ansibrightblack",
        "pygments.keyword": "ansigreen",
        "pygments.name.builtin": "ansicyan",
        "pygments.literal.string": "ansiyellow",
        "pygments.literal.string.name": "ansidefault",
        "pygments.literal.number": "ansimagenta",
        "pygments.comment": "ansibrightblack",
    }
)


def run(con: Connection, format: str, bail: bool) -> int:
    """Returns the exit status."""
    interpreter = Interpreter(con, Output(sys.stdout.buffer, format), bails=bail)
    if sys.stdin.isatty():
        _converse(interpreter)
        return 0
    with contextlib.suppress(Stopped):
        interpreter.run(read_text(None))
    return int(interpreter.failed)


def _converse(interpreter: Interpreter) -> None:
    prompt = _prompt(interpreter.con)
    print(_greeting(interpreter.con), file=sys.stderr)
    while not interpreter.ended:
        try:
            script = prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            with contextlib.suppress(Stopped):
                interpreter.run(script)
        except KeyboardInterrupt:
            print("\rcancelled", file=sys.stderr)


def _greeting(con: Connection) -> str:
    names = catalog_text.names(con)
    more = f" and {len(names) - _NAMED_TABLES} more" if len(names) > _NAMED_TABLES else ""
    tables = visible(", ".join(names[:_NAMED_TABLES])) + more
    return "Tephra. End a statement with a semicolon; .help lists the commands.\n" + (
        f"Tables: {tables}" if names else "Try FROM 'a/file.parquet'; or .data DIR"
    )


def _prompt(con: Connection) -> PromptSession[str]:
    return PromptSession(
        [("class:prompt", "tephra> ")],
        prompt_continuation="     ·> ",
        multiline=True,
        key_bindings=_keys(),
        lexer=PygmentsLexer(PostgresLexer),
        style=_STYLE,
        include_default_pygments_style=False,
        completer=SqlCompleter(con),
        complete_while_typing=False,
        complete_in_thread=True,
        auto_suggest=AutoSuggestFromHistory(),
        history=_history(),
        enable_suspend=True,
        enable_open_in_editor=True,
        tempfile_suffix=".sql",
        output=create_output(always_prefer_tty=True),
    )


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching & ~completion_is_selected)
    def run_or_continue(event: KeyPressEvent) -> None:
        if is_finished(event.current_buffer.text):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.newline(copy_margin=False)

    @keys.add("enter", filter=completion_is_selected)
    def keep_completion(event: KeyPressEvent) -> None:
        event.current_buffer.complete_state = None

    return keys


def _history() -> History:
    default = platformdirs.user_state_path("tephra") / "history"
    path = Path(os.environ.get("TEPHRA_HISTORY") or default)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Statements can hold secrets.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError as error:
        warn(f"history is not kept: {path}: {error.strerror}")
        return InMemoryHistory()
    return FileHistory(path)
