"""The Python examples of the docstrings, the README, the manual and the vignettes all run."""

import doctest
import importlib
import re
import runpy

import matplotlib.pyplot as plt
import pytest
from pages import README, ROOT, blocks, text


def cases(paths, code=text):
    """Mark the files whose code reaches R."""
    needs_r = re.compile(r"\b(rpy2|addcomp\.r)\b|from addcomp import r\b")
    return [
        pytest.param(path, id=path.name, marks=[pytest.mark.r] if needs_r.search(code(path)) else [])
        for path in sorted(paths)
    ]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("path", cases(path for path in (ROOT / "src").rglob("*.py") if ">>> " in text(path)))
def test_the_docstring_examples_hold(path):
    name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(importlib.import_module(name), verbose=False)
    assert attempted
    assert not failed


@pytest.mark.parametrize(
    "page",
    cases(
        (page for page in [README, *ROOT.glob("docs/*.md")] if blocks(page, "python")),
        code=lambda page: "".join(blocks(page, "python")),
    ),
)
def test_the_python_blocks_of_a_page_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("path", cases(ROOT.glob("vignettes/*.py")))
def test_a_vignette_runs_and_reports(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out
