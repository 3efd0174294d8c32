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

GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
ONLY_PARSED = {"benchmarks", "kernels", "third-party", "targets", "c-and-cuda", "opencl-kernels"}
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


def narrowed(words, fails):
    """A run that should fail ends at its first failure. Another takes a share of the shipped cases."""
    if words[1] != "run":
        return words
    arguments = parsed(words)
    share = ["-x"] if fails else [] if arguments.files or arguments.case else ["--shard=1/40"]
    return [*words, "-n0", "--no-oclgrind", *share]


def run_line(line):
    words = shlex.split(line, comments=True)
    fails = re.search(r'# fails(?:: "(.*)")?', line)
    assert words[0] in ("clvet", "sed"), f"mark this block as shell, so that it is not run: {line}"
    if words[0] == "clvet":
        words = [sys.executable, "-m", "clvet.validation.cli", *narrowed(words, fails)[1:]]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == (1 if fails else 0), f"{line}\n{done.stdout}{done.stderr}"
    assert not fails or (fails[1] or "") in done.stdout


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


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page) and page not in ONLY_PARSED])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for name, text in files(page).items():
        Path(name).write_text(text)
    for language, text in runnable(page):
        if language == "sh":
            for line in text.splitlines():
                run_line(line)
        elif "import torch" not in text or find_spec("torch"):
            with pytest.raises(AssertionError) if "# the bug" in text else nullcontext():
                exec(text, {"__name__": "example"})
