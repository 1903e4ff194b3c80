"""The memo: its sets and subsets, who won each, what the losers cost, and the rules that fired."""

import math
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from engine.optimizer.volcano.memo import RelSet, RelSubset, inputs_of
from engine.plan.explain import operator_name
from engine.plan.logical import Aggregate, Join
from engine.plan.measures import amount, duration
from engine.plan.rel import Rel
from engine.viewer.markup import bar, clipped, counted, section, tag
from engine.viewer.subject import Subject

# A memo can have far more than a browser can show.
_MOST_SETS_OFF_THE_PATH = 150
_MOST_SUBSETS = 12
_MOST_MEMBERS = 8
_OPEN_SETS = 2


class MemoView:
    def __init__(self, subject: Subject) -> None:
        self._subject, planner = subject, subject.optimized.search.planner
        self._memo, self._makers = planner.memo, planner.provenance
        self._picks: dict[RelSubset, Rel] = {}
        """The member that the plan takes from each subset that it passes through."""
        self._follow(subject.optimized.root, subject.plan)

    def rules(self) -> Element:
        made = Counter(self._makers.values())
        used = Counter(self._makers[member] for member in self._picks.values())
        rewrites = (tag("li", name) for name in sorted(self._subject.optimized.rewrites_fired))
        searched = (
            tag("li.won" if used[name] else "li", name, tag("b", f"{used[name]} of {count}"))
            for name, count in sorted(made.items(), key=lambda item: (-used[item[0]], item[0]))
        )
        legend = "First the rewrites. Then the search, with how many of each rule's nodes are used."
        return section(
            "Rules that fired", legend, tag("ul.chips", rewrites), tag("ul.chips", searched)
        )

    def sets(self) -> Element:
        path = dict.fromkeys(subset.set for subset in self._picks)
        others = [each for each in self._memo.sets if each not in path]
        contests = [each for each in path if isinstance(each.original, Join | Aggregate)]
        shown = others[:_MOST_SETS_OFF_THE_PATH]
        heading = f"{counted(len(others), 'set')} off the path"
        if len(shown) < len(others):
            heading += f" (the first {len(shown)})"
        rest = tag("details.rest", tag("summary", heading), (self._set(each) for each in shown))
        legend = (
            "A set holds plans that give the same rows, and a subset those with certain traits. "
            "The winning path is marked ★. Costs are estimated times, inputs included."
        )
        on_path = (self._set(each, each in contests[:_OPEN_SETS]) for each in path)
        return section("Memo", legend, on_path, rest if others else None)

    def _follow(self, subset: RelSubset, node: Rel) -> None:
        if subset.live not in self._picks:
            member = self._picks[subset.live] = self._subject.members[node]
            for input, below in zip(inputs_of(member), node.inputs, strict=True):
                self._follow(input, below)

    def _set(self, home: RelSet, is_open: bool = False) -> Element:
        subsets = [each for each in home.subsets.values() if each.best is not None]
        subsets.sort(key=lambda subset: (subset not in self._picks, subset.best_cost))
        rows = amount(self._subject.optimized.search.estimator.rows(home.original))
        facts = (
            f"{rows} rows · {counted(len(subsets), 'subset')} · {counted(len(home.rels), 'member')}"
        )
        summary = tag(
            "summary",
            tag("span.badge", f"#{home.id}"),
            tag("b", operator_name(home.original)),
            tag("span.code", clipped(self._subject.gist(home.original), 70)),
            tag("small", facts),
        )
        table = tag("table.list", (self._subset(each) for each in subsets[:_MOST_SUBSETS]))
        more = _more(len(subsets) - _MOST_SUBSETS, "subset")
        table.extend(more)
        return tag("details.set", summary, table, id=f"set{home.id}", open="" if is_open else None)

    def _subset(self, subset: RelSubset) -> Iterator[Element]:
        cost, pick = self._memo.cost, self._picks.get(subset)
        members = [member for member in subset.rels if cost(member) < math.inf]
        members.sort(key=lambda member: (member != pick, cost(member)))
        shown = members[: _MOST_MEMBERS if pick else 2]
        most = max(map(cost, shown))
        yield tag("tr.subset", tag("th", self._subject.printer.show(subset.traits), colspan=5))
        for member in shown:
            ratio = cost(member) / subset.best_cost
            yield tag(
                "tr.won" if member == pick else "tr",
                tag("td.operator", operator_name(member), title=self._subject.printer.node(member)),
                tag("td.code", map(self._link, inputs_of(member))),
                tag("td.code.quiet", self._makers.get(member)),
                bar(cost(member) / most, duration(cost(member))),
                tag("td.number.quiet", "best" if member == subset.best else f"×{ratio:,.2f}"),
            )
        yield from _more(len(members) - len(shown), "costlier member")

    def _link(self, input: RelSubset) -> Element:
        id, traits = input.set.live.id, clipped(self._subject.printer.show(input.traits), 36)
        return tag("span.input", tag("b", f"#{id} "), traits)


def _more(count: int, noun: str) -> list[Element]:
    cell = tag("td.quiet.operator", f"and {counted(count, noun)}", colspan=5)
    return [tag("tr", cell)] if count > 0 else []
