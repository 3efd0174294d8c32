"""The wheel, the order of imports, and the list of rules."""

import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ["compute", "reference", "datasets", "fixtures", "validation"]
DESCRIPTIONS = """conventions describing dtypes errors host layouts moved operands options post_ops
    precision problem quantization result rules"""


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_wheel_holds_every_source_file(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    sources = {f"clvet/{p.relative_to(tmp_path).as_posix()}" for p in tmp_path.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.startswith("clvet/")} == sources


@pytest.mark.parametrize("folder", FOLDERS[:-1])
def test_a_folder_imports_only_from_those_before_it(folder):
    forbidden = ["pytest", "_pytest", *(f"clvet.{later}" for later in FOLDERS[FOLDERS.index(folder) + 1 :])]
    if folder in ("reference", "datasets"):
        forbidden += ["pyopencl", "clvet.compute.runtime"]
    for path in (ROOT / folder).rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith(tuple(forbidden))], path


def test_the_references_take_only_descriptions_from_compute():
    allowed = tuple(f"clvet.compute.{module}" for module in DESCRIPTIONS.split())
    taken = {name for path in (ROOT / "reference").rglob("*.py") for name in imports(path)}
    taken = {name for name in taken if not re.match(r"clvet\.compute\.ops\.\w+\.info\.", name)}
    assert not {name for name in taken if name.startswith("clvet.compute") and not name.startswith(allowed)}


def test_describing_and_validating_do_not_import_pyopencl():
    script = """
import sys, clvet.reference, clvet.datasets, clvet.fixtures
from clvet.compute import Pooling, PoolingInfo, TensorInfo
assert Pooling.validate(TensorInfo((1, 1, 4)), PoolingInfo("max"))
assert "pyopencl" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0


def test_every_rule_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "compute").rglob("*.py"))
    rules = set(re.findall(r'(?:Rule|Refused)\(\s*"([a-z0-9-]+)"', source))
    documented = set(re.findall(r"`([a-z0-9-]+)`", (ROOT / "docs/rules.md").read_text()))
    assert len(rules) > 40
    assert rules <= documented


@pytest.mark.parametrize(
    "package",
    [
        "datasets/combinators",
        *(f"validation/{name}" for name in ("plugin", "reports", "repro", "running", "selection")),
    ],
)
def test_generic_code_imports_no_operator(package):
    taken = {name for path in (ROOT / package).rglob("*.py") for name in imports(path)}
    assert taken
    assert not {name for name in taken if re.search(r"clvet\.\w+\.ops\b|Fixture$", name)}
