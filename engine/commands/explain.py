"""EXPLAIN."""

from collections.abc import Callable

from engine.commands.dispatch import run
from engine.errors import BindError
from engine.optimizer.phases import Optimized
from engine.plan.explain import Printer, explain, explain_logical, nodes_by_label
from engine.plan.fragment import Step
from engine.plan.logical import Screen
from engine.plan.measures import duration, explain_analyzed
from engine.result import Result
from engine.session import Session
from engine.sql.statements.explain import Detail, Explain
from engine.viewer.page import profile_of


@run.register
def _(statement: Explain, session: Session) -> Result:
    query, details = statement.plan, statement.details
    if Detail.LOGICAL not in details:
        text = plan_text(
            session, query, Detail.ANALYZE in details, Detail.ALL_ATTRIBUTES in details
        )
    elif Detail.ANALYZE in details:
        raise BindError("a plan WITHOUT IMPLEMENTATION cannot run", hint="leave out ANALYZE")
    else:
        text = explain_logical(session.optimize(query).logical)
    return Result.of_text("plan", text)


def plan_text(session: Session, query: Screen, analyze: bool, all_attributes: bool = False) -> str:
    optimized = session.optimize(query)
    fragments = optimized.fragments
    attributes = _attributes(optimized) if all_attributes else None
    if analyze:
        return explain_analyzed(fragments, profile_of(session, fragments), attributes)
    return explain(fragments, attributes)


def _attributes(optimized: Optimized) -> Callable[[Step], str]:
    plan, members = optimized.best
    planner, printer = optimized.search.planner, Printer.of(optimized.fragments)
    nodes = nodes_by_label(plan, optimized.fragments)

    def note(step: Step) -> str:
        node, member = step.node, members[nodes[step.label]]
        columns = node.outputs if isinstance(node, Screen) else node.columns
        fields = ", ".join(f"{column.type} {printer.show(column)}" for column in columns)
        return (
            f"rowType = RecordType({fields}): rowcount = {step.estimated_rows:.0f}, "
            f"cumulative cost = {{{duration(planner.memo.cost(member))}}}, "
            f"traits = [{printer.show(node.traits)}], rule = {planner.provenance[member]}"
        )

    return note
