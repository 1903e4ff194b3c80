"""A profile, operator by operator and in words, for EXPLAIN ANALYZE and the page."""

from collections.abc import Callable

from engine.plan.explain import explain
from engine.plan.fragment import Fragment, Step
from engine.plan.physical import BroadcastExchange, ScanPrel
from engine.plan.profile import QueryProfile, StepProfile, TaskProfile, fragment_label

_PEAK_BYTES = "peak bytes"


def explain_analyzed(
    fragments: list[Fragment], profile: QueryProfile, first: Callable[[Step], str] | None = None
) -> str:
    """The plan with what each operator did, then the totals and each departure from the plan."""

    def note(step: Step) -> str:
        facts = [f"{name} = {value}" for name, value in measures(step, profile).items()]
        return ", ".join([first(step), *facts] if first else facts)

    tasks = f"{len(profile.tasks)} task{'s' * (len(profile.tasks) != 1)}"
    totals = f"{duration(elapsed(profile))}, {tasks}, {size(bytes_exchanged(profile))} exchanged"
    events = [f"{event.label} {event.kind}: {event.text}" for event in profile.events]
    return "\n".join([explain(fragments, note), "", totals, *events])


def measures(step: Step, profile: QueryProfile) -> dict[str, str]:
    """Rows, time and memory are summed over the operator's tasks."""
    total = profile.total(step.label)
    if step.sender is not None:
        for name, count in profile.total(fragment_label(step.sender)).counters.items():
            total.count(name, count)
    found = {
        "estimated rows": f"{step.estimated_rows:.0f}",
        "actual rows": str(rows_of(step, profile)),
        "time": duration(seconds_in(step, profile)),
    }
    if peak := total.counters.pop(_PEAK_BYTES, 0):
        found["memory"] = size(peak)
    if step.sender is not None and (senders := tasks_of(step.sender, profile)):
        found["sent"] = size(sum(sum(task.bytes_sent) for task in senders))
        found["skew"] = f"{skew(senders):.2f}"
    if isinstance(step.node, ScanPrel):
        found |= _reading(step.node, total)
    for name, count in total.counters.items():
        if not name.startswith("splits"):
            is_size = name.endswith("bytes")
            found[name.removesuffix(" bytes")] = size(count) if is_size else str(count)
    return found


def rows_of(step: Step, profile: QueryProfile) -> int:
    """Like its estimate, the count of a broadcast leaves out the copies."""
    if isinstance(step.node, BroadcastExchange) and step.sender is not None:
        return sum(sum(task.rows_sent) for task in tasks_of(step.sender, profile))
    return profile.total(step.label).rows


def seconds_in(step: Step, profile: QueryProfile) -> float:
    """An exchange's time is that of its senders and its receivers. The driver's receivers are left
    out, since they mostly wait for the rest of the plan."""
    if step.sender is None:
        return profile.total(step.label).seconds
    receiving = 0.0 if step.label.startswith("00-") else profile.total(step.label).seconds
    return receiving + profile.total(fragment_label(step.sender)).seconds


def tasks_of(fragment: int, profile: QueryProfile) -> list[TaskProfile]:
    tasks = (task for task in profile.tasks if task.fragment == fragment)
    return sorted(tasks, key=lambda task: task.partition)


def skew(senders: list[TaskProfile]) -> float:
    """The rows of the busiest receiver over the mean; with one receiver, of the busiest sender."""
    shares = [sum(sent) for sent in zip(*(task.rows_sent for task in senders), strict=False)]
    if len(shares) < 2:
        shares = [sum(task.rows_sent) for task in senders]
    return max(shares) * len(shares) / sum(shares) if any(shares) else 1.0


def bytes_exchanged(profile: QueryProfile) -> int:
    return sum(sum(task.bytes_sent) for task in profile.tasks)


def elapsed(profile: QueryProfile) -> float:
    ends = [task.finished for task in profile.tasks]
    return max(ends) - min(task.started for task in profile.tasks) if ends else 0.0


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s" if seconds < 1000 else f"{seconds:.3g} s"
    return f"{seconds * 1e3:.1f} ms"


def size(count: float) -> str:
    return _scaled(count, (" B", " kB", " MB", " GB", " TB"))


def amount(count: float) -> str:
    return _scaled(count, ("", "K", "M", "G", "T"))


def _scaled(count: float, units: tuple[str, ...]) -> str:
    power = sum(count >= 999.5 * 1000**step for step in range(len(units) - 1))
    return f"{count / 1000**power if power else round(count):.3g}{units[power]}"


def _reading(scan: ScanPrel, total: StepProfile) -> dict[str, str]:
    """What was not read was skipped: for its path, its statistics or a runtime filter."""
    stored = {group for split in scan.table.whole.splits for group in split.row_groups}
    files, files_read = ({file for file, _ in groups} for groups in (stored, total.row_groups))
    counts = {
        "files read": len(files_read),
        "files skipped": len(files - files_read),
        "row groups read": len(total.row_groups),
        "row groups skipped": len(stored - total.row_groups),
        "cache hits": total.counters.get("cache hits", 0),
    }
    return {name: str(count) for name, count in counts.items()} if stored else {}
