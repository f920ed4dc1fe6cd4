"""Runs validation experiments or benchmarks, and keeps their sections of a docs page current.

An experiment is a module whose `run()` returns a Section. In the page, its text stands between
`<!-- name -->` and `<!-- end name -->`; a section that the page lacks is appended.
"""

import argparse
import importlib
import os
import pkgutil
import re
from dataclasses import dataclass, field
from pathlib import Path

from Testing.threads import thread_variables

DOCS = Path(__file__).parents[1] / "docs"


@dataclass
class Target:
    goal: str
    reached: str
    met: bool


@dataclass
class Section:
    title: str
    parts: list  # Markdown: the method, tables, pictures
    targets: list = field(default_factory=list)

    def markdown(self):
        parts = [f"## {self.title}", *self.parts]
        if self.targets:
            rows = [(t.goal, t.reached, "yes" if t.met else "**no**") for t in self.targets]
            parts.append(table(["Target", "Reached", "Met"], rows))
        return "\n\n".join(parts)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def save_figure(figure, name, description):
    """Save a matplotlib figure of simulated data beside the docs; returns its Markdown."""
    (DOCS / "figures").mkdir(exist_ok=True)
    figure.savefig(DOCS / "figures" / f"{name}.png", dpi=80, bbox_inches="tight")
    return f"![{description}](figures/{name}.png)"


def write_section(page, name, section):
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    block = f"<!-- {name} -->\n{section.markdown()}\n<!-- end {name} -->"
    pattern = re.compile(f"<!-- {name} -->.*<!-- end {name} -->", re.DOTALL)
    text, replaced = pattern.subn(lambda _: block, text)
    page.write_text(text if replaced else f"{text}\n{block}\n", encoding="utf-8")


def main(package, page_name):
    """Exits with 1 if a target is missed. Modules that start with `_` are helpers."""
    # Users set none. Libraries read them when imported, so this comes first.
    for name in thread_variables():
        del os.environ[name]
    folder = importlib.import_module(package).__path__
    known = [m.name for m in pkgutil.iter_modules(folder) if not m.name.startswith("_")]
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--write", action="store_true", help=f"update docs/{page_name}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")
    all_met = True
    for name in arguments.names or known:
        section = importlib.import_module(f"{package}.{name}").run()
        print(section.markdown(), end="\n\n", flush=True)
        all_met &= all(target.met for target in section.targets)
        if arguments.write:
            write_section(DOCS / page_name, name, section)
    raise SystemExit(0 if all_met else 1)
