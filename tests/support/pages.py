"""The manual's pages, and the code in them."""

import re

from tests.support.programs import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def save_files(page, directory):
    """Adds each block that has a title to the file of that name."""
    blocks = r'^```\w+ title="(.*?)"\n(.*?)^```'
    for name, text in re.findall(blocks, page.read_text(), re.MULTILINE | re.DOTALL):
        path = directory / name
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(text)
