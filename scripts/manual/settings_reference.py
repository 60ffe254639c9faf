"""Write docs/reference/settings.md from the classes that check the settings."""

from collections.abc import Iterable
from pathlib import Path

from stepstones.commands.listing import PREFIXES, keys_of
from stepstones.config.run_settings import RunSettings
from stepstones.contracts import Environment, Variant
from stepstones.contracts.registrar import VARIANT_PARTS
from stepstones.registry import registry

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "settings.md"
OPENING = """# Settings

<!-- `python scripts/manual/settings_reference.py` writes this page. -->

This is every key of a run, as `stepstones list NAME` prints it. A default here is the class's own.
An env, an algorithm or a variant may [bring another](../architecture.md#settings), and
`stepstones run --cfg job env=...` prints those in force.
"""

Row = tuple[str, str, str]


def section(title: str, rows: Iterable[Row], remark: str = "") -> str:
    lines = [
        f"| `{key}` | `{default}` | {' '.join(meaning.split())} |" for key, default, meaning in rows
    ]
    table = "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *lines]) if lines else ""
    return "\n\n".join(filter(None, [title, remark, table]))


def page() -> str:
    shared = list(keys_of(Environment, "env."))
    sections = [
        section("## A run", keys_of(RunSettings, "", ("env", "algorithm", "variant"))),
        section("## A variant", keys_of(Variant, "variant.", VARIANT_PARTS)),
    ]
    for kind, prefix in PREFIXES.items():
        built_in = [e for e in registry().entries[kind].items() if e[1].package == "stepstones"]
        if built_in:
            sections.append(section(f"## {kind.title()}s", shared * (kind == "environment")))
        seen: dict[str, list[Row]] = {}
        for name, entry in built_in:
            rows = [row for row in keys_of(entry.settings, prefix) if row not in shared]
            within = (other for other in seen if seen[other] and set(seen[other]) <= set(rows))
            base = max(within, key=lambda other: len(seen[other]), default="")
            remark = f"It has the keys of `{base}`." if base else "" if rows else "It has no keys."
            further = [row for row in rows if row not in seen.get(base, ())]
            key = "kind" if kind == "environment" else "name"
            sections.append(section(f"### `{prefix}{key}={name}`", further, remark))
            seen[name] = rows
    return OPENING + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
