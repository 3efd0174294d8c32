import textwrap

import pytest

from clvet.fixtures import load_target

HEADER = """import numpy as np
from clvet import reference
from clvet.compute import Claims, Conventions, Kernel

"""


@pytest.fixture
def target_from(tmp_path):
    """Loads a target from the text of its file."""

    def load(text, device=None):
        path = tmp_path / f"target{len(list(tmp_path.iterdir()))}.py"
        path.write_text(HEADER + textwrap.dedent(text))
        return load_target(str(path), device)

    return load
