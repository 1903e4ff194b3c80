"""docs/functions.md lists what the registries hold. `pytest --rewrite` brings it up to date."""

import inspect
import re
from pathlib import Path

from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.registry import MACROS, SCALARS
from engine.functions.resolve import function_names

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
GENERATED = "<!-- The rest is generated: pytest tests/functions/test_reference.py --rewrite -->\n"
FAMILIES = {
    "Choices": "conditional",
    "Numbers": "arithmetic rounding mathematics bits",
    "Strings": "text search regex encoding templates",
    "Dates and times": "temporal date_parts date_formats zones",
    "Lists, structs and maps": "lists lambdas structs",
    "Aggregates": "aggregates collecting quantiles statistics",
}


# Parameters that the engine supplies.
UNSEEN = ("type", "groups", "aggregated", "batch")


def documented_functions():
    """Each name, with the code and the words of each of its overloads that has any."""
    for name in {**MACROS, **SCALARS, **AGGREGATES}:
        found = [(each, each.__doc__) for each in MACROS.get(name, ())]
        found += [(inspect.unwrap(each.run), each.doc) for each in SCALARS.get(name, ())]
        found += [(each.reduce or each.expand, each.doc) for each in AGGREGATES.get(name, ())]
        yield from ((name, code, doc) for code, doc in found if doc and name.isidentifier())


def arguments(code):
    spelled = []
    for each in inspect.signature(code).parameters.values():
        name = each.name.strip("_").replace("lists", "list")
        name += " ..." * (each.kind is each.VAR_POSITIONAL)
        if name not in UNSEEN:
            spelled.append(name if each.default is each.empty else f"[{name}]")
    return ", ".join(spelled).replace("source, element, body", "list, lambda")


def rows_of(modules):
    names_by_row = {}
    for name, code, doc in documented_functions():
        if inspect.unwrap(getattr(code, "func", code)).__module__.split(".")[-1] in modules:
            words = re.sub(r"\s+", " ", doc).replace("|", "\\|")
            names_by_row.setdefault((arguments(code), words), {})[name] = None
    for (takes, words), names in sorted(names_by_row.items(), key=lambda row: list(row[1])):
        yield f"| `{'`, `'.join(names)}` | {takes} | {words} |"


def test_page_lists_every_function(request):
    lines = [PAGE.read_text().partition(GENERATED)[0] + GENERATED.strip()]
    for family, modules in FAMILIES.items():
        lines += ["", f"## {family}", "", "| Function | Arguments | Result |", "|---|---|---|"]
        lines += rows_of(modules.split())
    text = "\n".join([*lines, ""])
    assert [name for name in function_names() if f"`{name}`" not in text] == []
    if request.config.getoption("--rewrite"):
        PAGE.write_text(text)
    assert PAGE.read_text() == text
