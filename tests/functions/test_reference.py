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


def documented_functions():
    """Each name, with the module and the words of each of its overloads that has any."""
    for name in {**MACROS, **SCALARS, **AGGREGATES}:
        found = [(each, each.__doc__) for each in MACROS.get(name, ())]
        found += [(inspect.unwrap(each.run), each.doc) for each in SCALARS.get(name, ())]
        found += [(each.reduce or each.expand, each.doc) for each in AGGREGATES.get(name, ())]
        for code, doc in found:
            if doc and name.isidentifier():
                yield (
                    name,
                    inspect.unwrap(getattr(code, "func", code)).__module__.split(".")[-1],
                    doc,
                )


def test_page_lists_every_function(request):
    lines, listed = [PAGE.read_text().partition(GENERATED)[0] + GENERATED.strip()], set()
    for family, modules in FAMILIES.items():
        names_by_doc = {}
        for name, module, doc in documented_functions():
            if module in modules.split():
                names_by_doc.setdefault(re.sub(r"\s+", " ", doc).replace("|", "\\|"), {})[name] = (
                    None
                )
                listed.add(name)
        lines += ["", f"## {family}", "", "| Function | Result |", "|---|---|"]
        lines += sorted(
            f"| `{'`, `'.join(names)}` | {doc} |" for doc, names in names_by_doc.items()
        )
    assert listed == set(function_names())
    text = "\n".join([*lines, ""])
    if request.config.getoption("--rewrite"):
        PAGE.write_text(text)
    assert PAGE.read_text() == text
