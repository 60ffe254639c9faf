"""Redraw the tables and figures in docs/studies from the results kept there.

A page asks for a study's table with `<!-- FOLDER/TABLE -->`, followed by `<!-- end -->`. It asks
for one in a file of its own by linking to `FOLDER/TABLE.md`, and for a figure by linking to
`FOLDER/FIGURE.png`. `FOLDER/tables` is a copy of a study's `tables`.
"""

import argparse
import re
from pathlib import Path

from PIL import Image

from stepstones.analysis.page import Plot, Table
from stepstones.analysis.tables import cells
from stepstones.config.composer import Composer
from stepstones.runs.files import read_json
from stepstones.studies.choice import build
from stepstones.studies.claims import COMPARISONS_KEY
from stepstones.studies.report import sections_of

STUDIES = Path(__file__).parents[2] / "docs" / "studies"


def markdown(table: Table) -> str:
    rows = [list(table.frame.columns), ["---"] * table.frame.shape[1], *cells(table.frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def redraw(folder: Path) -> None:
    name = read_json(folder / "tables" / "study.json")["protocol"]["name"]
    study = build(Composer(), name, {"output": folder})
    study.adopt_stored_protocol()
    items = [item for section in sections_of(study) for item in section.items]
    for page in STUDIES.glob("*.md"):
        text = page.read_text("utf-8")
        for item in items:
            if isinstance(item, Table):
                mark = f"<!-- {folder.name}/{item.name} -->\n"
                if found := re.search(f"{mark}(.*?)<!-- end -->", text, re.DOTALL):
                    text = f"{text[: found.start(1)]}\n{markdown(item)}\n{text[found.end(1) :]}"
                if f"({folder.name}/{item.name}.md)" in text:
                    opening = f"# Every comparison of `{name}`\n\n{item.caption}\n\n"
                    guide = "".join(f"{paragraph}\n\n" for paragraph in COMPARISONS_KEY)
                    path = folder / f"{item.name}.md"
                    path.write_text(opening + guide + markdown(item), "utf-8")
            elif isinstance(item, Plot) and f"({folder.name}/{item.name}.png)" in text:
                path = folder / f"{item.name}.png"
                item.figure.savefig(path, dpi=200)
                Image.open(path).convert("RGB").quantize().save(path, optimize=True)
        page.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", help="in docs/studies; by default all")
    chosen = parser.parse_args().folders
    for tables in sorted(STUDIES.glob("*/tables")):
        if not chosen or tables.parent.name in chosen:
            redraw(tables.parent)


if __name__ == "__main__":
    main()
