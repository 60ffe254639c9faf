"""The reference pages against the code."""

import importlib
import re
import runpy
from pathlib import Path

import yaml

import stepstones

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"


def public_in(module, names=None):
    """A name that several modules offer counts once."""
    own = importlib.import_module(module)
    return {(name, id(getattr(own, name))) for name in names or own.__all__}


def test_the_api_page_has_exactly_what_is_public():
    page = (REFERENCE / "api.md").read_text("utf-8")
    shown, public = set(), set()
    for module, names in re.findall(r"^::: (.*)(?:\n +options:\n +members: \[(.*)\])?", page, re.M):
        shown |= public_in(module, names and names.split(", "))
    for folder, package in (("src", ""), ("envs", "envs"), ("algorithms", "algorithms")):
        root = ROOT / folder / ("" if package else "stepstones")
        for path in root.rglob("*.py"):
            if "internals" not in path.stem and re.search("^__all__", path.read_text(), re.M):
                parts = ["stepstones", package, *path.relative_to(root).with_suffix("").parts]
                public |= public_in(".".join(p for p in parts if p not in ("", "__init__")))
    assert shown == public


def test_the_settings_page_is_current_and_explains_every_key():
    page = runpy.run_path(str(ROOT / "scripts/manual/settings_reference.py"))["page"]()
    assert (REFERENCE / "settings.md").read_text("utf-8") == page
    assert re.findall(r"^\| `(.*?)` .*\|  \|$", page, re.M) == []


def test_the_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == stepstones.__version__
