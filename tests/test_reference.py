import re

import pytest

from tests import reference
from tests.support import ROOT


@pytest.mark.parametrize("path", reference.PAGES, ids=lambda path: path.name)
def test_a_reference_page_is_what_the_code_says(path):
    assert path.read_text(encoding="utf-8") == reference.PAGES[path](), "run `make docs`"


def test_the_reference_misses_no_declared_setting():
    sources = (
        path.read_text() for folder in ("app", "screens", "server") for path in (ROOT / folder).rglob("*.py")
    )
    declared = [
        name for source in sources for name in re.findall(r'\bSetting(?:\[.*\])?\(\s*"(\w+)"', source)
    ]
    assert sorted(declared) == [setting.name for setting in reference.settings()]
