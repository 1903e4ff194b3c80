"""The manual tells the truth. `pytest tests/test_docs.py --rewrite` brings it up to date."""

import itertools
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest

import engine
import engine.connection
from engine.exec.cluster import Cluster
from engine.functions.registry import SCALARS
from engine.settings.definition import DEFINITIONS
from tests.support.manual import excerpts, refreshed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = "<!-- The rest is generated: pytest tests/test_docs.py --rewrite -k settings -->\n"


class InProcess(Cluster):
    """The same plans on every machine, and no wait for Ray."""

    partitions = 2

    def __init__(self, workers, nodes, address, memory_limit):
        super().__init__(0, None, None, memory_limit)


@pytest.fixture
def keep(request):
    def keep(page, text):
        if request.config.getoption("--rewrite") and page.read_text() != text:
            page.write_text(text)
        assert page.read_text() == text, "run pytest tests/test_docs.py --rewrite"

    return keep


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, keep, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("generated"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(engine.connection, "Cluster", InProcess)
    with engine.connect() as con, engine.default_connection(), mock.patch.dict(SCALARS):
        con.register_dir("data/lake")
        keep(page, refreshed(page.read_text(), con))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_excerpts(page):
    for path, excerpt in excerpts(page.read_text()):
        assert excerpt in (ROOT / path).read_text()
    prose = re.sub(r"```.*?```|`[^`]*`(?!\])", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_settings_page_lists_every_definition(keep):
    page = ROOT / "docs" / "settings.md"
    lines = [page.read_text().partition(GENERATED)[0] + GENERATED.strip()]
    settings = [DEFINITIONS[name] for name in sorted(DEFINITIONS)]
    for family, members in itertools.groupby(settings, lambda each: each.name.split(".")[0]):
        lines += ["", f"## {family}", "", "| Setting | Default | Meaning |", "|---|---|---|"]
        lines += map(settings_row, members)
    keep(page, "\n".join([*lines, ""]))


def settings_row(setting):
    default = setting.default
    spelling = repr(default) if isinstance(default, str) else str(default).lower()
    meaning = setting.meaning.replace("|", "\\|")
    if setting.choices:
        meaning += f" One of {', '.join(f'`{choice!r}`' for choice in setting.choices)}."
    if setting.minimum:
        meaning += f" At least {setting.minimum:g}."
    return f"| `{setting.name}` | `{spelling}` | {meaning} |"
