import os
import re
import subprocess

import pytest

from support import BIN, ROOT, write

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", ["tutorial", "tables", "algorithms", "mapreduce", "training", "graph-stores"]
)
def test_a_page_works_as_it_is_written(page):
    """A block that follows "`NAME`:" is saved as that file; shell blocks are run."""
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "PAPAR_DIRECT": "1"}
    blocks = re.findall(
        r"(?s)(?:`([\w./]+)`:\n\n)?```(\w+)\n(.*?)```", (ROOT / f"docs/{page}.md").read_text()
    )
    printed = None
    for name, language, content in blocks:
        if name:
            write(name, content)
        elif language == "sh":
            printed = subprocess.check_output(["bash", "-ec", content], env=environment, text=True)
        elif not content.startswith("$ "):
            assert printed.endswith(content)
    assert printed is not None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
