"""SET, RESET and SHOW."""

import re

import pyarrow as pa

from engine.commands.dispatch import run
from engine.errors import SettingError
from engine.result import Result
from engine.session import Session
from engine.settings.definition import DEFINITIONS, definition
from engine.settings.planner import EXCLUDE_RULES
from engine.sql.statements.options import SetOption, ShowOptions


@run.register
def _(statement: SetOption, session: Session) -> None:
    name, value, old = statement.name, statement.value, session.settings
    settings = old.reset(name) if value is None else old.set(name, value)
    try:
        re.compile(settings[EXCLUDE_RULES])
    except re.error as error:
        raise SettingError(f"{EXCLUDE_RULES.name} must be a regular expression: {error}") from None
    session.settings = settings


@run.register
def _(statement: ShowOptions, session: Session) -> Result:
    """One option, all those of a group such as `planner`, or all."""
    group = f"{statement.prefix.lower()}." if statement.prefix else ""
    shown = [DEFINITIONS[name] for name in sorted(DEFINITIONS) if name.startswith(group)]
    shown = shown or [definition(statement.prefix)]
    columns = {
        "name": [setting.name for setting in shown],
        "value": [_spelled(session.settings[setting]) for setting in shown],
        "default": [_spelled(setting.default) for setting in shown],
        "meaning": [setting.meaning for setting in shown],
    }
    return Result.of(pa.table(columns))


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
