"""The pages of the manual, and their blocks of code."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file(self):
        """The name in its first line, if that is a comment that holds nothing else."""
        found = re.match(r"(?:#|//) ([\w-]+\.\w+)\n", self.text)
        return found and found[1]


def blocks(page):
    return [
        Block(*found) for found in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)
    ]


def files(page):
    return {block.file: block.text for block in blocks(page) if block.file}
