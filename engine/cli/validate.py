"""`tephra validate`."""

import enum
import json
import os
from pathlib import Path
from typing import Any

import click

from engine.cli import messages
from engine.connection import Connection
from engine.display.escapes import visible, visible_lines
from engine.errors import Error, StorageError
from engine.validate.report import Report
from engine.validate.runner import validate


class _Status(enum.IntEnum):
    """Exit statuses. Of several queries' statuses, the first in this order counts."""

    WRONG = 1
    ERROR = 2
    ALL_SKIPPED = 3
    AGREES = 0


def run(con: Connection, query: str, as_json: bool, html: Path | None, **options: Any) -> int:
    # Unlike Path's, these tests take text that is too long to be a path.
    is_folder, is_file = os.path.isdir(query), os.path.isfile(query) or query.endswith(".sql")
    sources: list[Path | str] = [Path(query) if is_file else query]
    if is_folder:
        sources = [*sorted(Path(query).glob("*.sql"))]
    if not sources:
        messages.report(StorageError(f"{query} has no .sql files"))
        return _Status.ERROR

    statuses: set[_Status] = set()
    entries: list[dict[str, Any]] = []
    for source in sources:
        name = source.stem if isinstance(source, Path) else "query"
        try:
            report = _validated(con, source, options)
            if html:
                _save(report, html / f"{name}.html" if is_folder else html)
        except Error as error:
            statuses.add(_Status.ERROR)
            entries.append({"name": name, "ok": False, "verdict": "error", "error": str(error)})
            messages.report(Error(f"{name}: {error}") if is_folder else error)
            continue
        statuses.add(_status_of(report))
        entries.append({"name": name, **report.to_dict()})
        if not as_json:
            _print(report, name if is_folder else None, with_plans=options["plan"] is not None)

    passed = sum(entry["ok"] for entry in entries)
    if as_json:
        whole = {"ok": passed == len(entries), "queries": entries} if is_folder else entries[0]
        click.echo(json.dumps(whole, indent=2))
    elif is_folder:
        click.echo(f"\n{passed} of {len(entries)} queries passed.")
    return next(status for status in _Status if status in statuses)


def _validated(con: Connection, source: Path | str, options: dict[str, Any]) -> Report:
    try:
        sql = source.read_text(encoding="utf-8-sig") if isinstance(source, Path) else source
    except (OSError, UnicodeError) as error:
        raise StorageError(f"cannot read {source}: {error}") from None
    try:
        return validate(con.session, sql, **options)
    except Error as error:
        error.sql = sql
        raise


def _save(report: Report, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from None
    report.page().save(path)


def _status_of(report: Report) -> _Status:
    if report.ok:
        return _Status.AGREES
    return _Status.WRONG if report.verdict.is_wrong else _Status.ALL_SKIPPED


def _print(report: Report, name: str | None, with_plans: bool) -> None:
    """A query of a folder has a `name`, and gets one line unless something is wrong with it."""
    if name:
        click.echo(f"{visible(name)}: {' '.join(report.summary())}")
    for plan in report.plans if with_plans else ():
        click.echo(f"{visible_lines(plan.text)}\n")
    if not name or not report.ok:
        click.echo(report)
