"""The manual's links, generated pages and examples. docs/architecture.md says how blocks are marked."""

import ast
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import pytest
from manual import PAGES, ROOT, blocks, files

from clvet.fixtures import registry
from clvet.validation.cli import main

GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
ONLY_PARSED = {"benchmarks", "kernels", "third-party"}
"""Pages that record measurements, whose commands need their hardware and libraries."""
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES.values(), ROOT / "examples/peers/README.md"], ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


@pytest.mark.parametrize("page", GENERATOR["PAGES"])
def test_a_generated_page_is_current(page):
    assert PAGES[page].read_text() == GENERATOR["PAGES"][page](), "run: python docs/generate.py"


def parsed(words):
    return GENERATOR["parser_of"](words[1]).parse_intermixed_args(words[2:])


def narrowing(words, fails):
    """A run that should fail ends at its first failure. Another takes a share of the shipped cases."""
    if words[1] != "run":
        return []
    arguments = parsed(words)
    share = ["-x"] if fails else [] if arguments.files or arguments.case else ["--shard=1/40"]
    return ["-n0", "--no-oclgrind", *share]


def run_line(line, capsys):
    words = shlex.split(line, comments=True)
    fails = re.search(r'# fails(?:: "(.*)")?', line)
    if words[0] == "sed":
        subprocess.run(words, check=True)
        return
    assert words[0] == "clvet", f"mark this block as shell, so that it is not run: {line}"
    status = main([*words[1:], *narrowing(words, fails)])
    out, err = capsys.readouterr()
    assert status == (1 if fails else 0), f"{line}\n{out}{err}"
    assert not fails or (fails[1] or "") in out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_parse(page):
    for language, text in blocks(page):
        if language in ("py", "python"):
            ast.parse(text)
        elif language in ("sh", "shell"):
            for line in re.findall("^clvet .*", text, re.MULTILINE):
                parsed(shlex.split(line, comments=True))


def runnable(page):
    return [block for block in blocks(page) if block.language in ("python", "sh") and not block.file]


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    """Works among the page's files, and then forgets the modules and operators that they defined."""
    monkeypatch.setattr(registry, "_OPERATORS", dict(registry._OPERATORS))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for name, text in files(page).items():
        Path(name).write_text(text)
    yield
    for name in files(page):
        sys.modules.pop(Path(name).stem, None)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page) and page not in ONLY_PARSED])
@pytest.mark.usefixtures("folder")
def test_the_examples_run(page, capsys):
    for language, text in runnable(page):
        if language == "sh":
            for line in text.splitlines():
                run_line(line, capsys)
        elif "import torch" not in text or find_spec("torch"):
            with pytest.raises(AssertionError) if "# the bug" in text else nullcontext():
                exec(text, {"__name__": "example"})
