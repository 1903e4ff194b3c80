"""Check that a task's rows have the distribution and order that its plan claims."""

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.columns.ordering import sort_rows
from engine.columns.rows import all_rows
from engine.columns.words import partition_rows
from engine.errors import Error
from engine.exec.task import Task
from engine.plan.explain import Printer, operator_name
from engine.plan.traits import Collation, Placement
from engine.settings.checks import CHECK_TRAITS


class TraitError(Error):
    """An operator's rows are not where, or not in the order, that the plan relies on."""


def checking_traits(task: Task, batches: Iterator[Batch]) -> Iterator[Batch]:
    return _checked(task, batches) if task.settings[CHECK_TRAITS] else batches


def _checked(task: Task, batches: Iterator[Batch]) -> Iterator[Batch]:
    traits, width = task.fragment.root.node.traits, task.fragment.width
    distribution, order = traits.distribution, traits.collation
    columns = [key.column for key in order]
    last_row: list[Batch] = []
    for batch in batches:
        if distribution.placement is Placement.HASH:
            homes = partition_rows(batch.vectors(distribution.keys), width)
            if strays := int((homes != task.partition % width).sum()):
                raise _false_claim(task, f"has {strays} rows that belong to another")
        if order:
            keys = Batch.concat(columns, [*last_row, batch])
            if not _is_sorted(keys, order):
                raise _false_claim(task, "has its rows in another order")
            last_row = [keys.slice(keys.rows - 1, keys.rows)]
        yield batch


def _is_sorted(batch: Batch, order: Collation) -> bool:
    keys = batch.vectors(key.column for key in order)
    rows = sort_rows(keys, [key.direction for key in order], batch.rows)
    return bool((rows == all_rows(batch.rows)).all())


def _false_claim(task: Task, fact: str) -> TraitError:
    root = task.fragment.root
    claim = Printer(()).show(root.node.traits)
    return TraitError(
        f"{root.label} {operator_name(root.node)} claims {claim}, but task {task.partition} {fact}"
    )
