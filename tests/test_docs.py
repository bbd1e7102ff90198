"""The manual's code runs. A fenced block with `title="NAME"` is a file, which later blocks may use."""

import re
import sys

import pytest
from helpers import ROOT, run_example, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Runs the Python blocks as one program, and in a tutorial the shell blocks too."""
    output, program = "", ""
    for language, title, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            (folder / title).write_text(code, encoding="utf-8")
        elif language == "python":
            program += code
        elif language == "bash" and page.name.startswith("tutorial"):
            output += run_script(["bash", "-ec", code], folder)
    return output + run_script([sys.executable, "-c", program], folder)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text() and "tutorial" not in p.name], ids=lambda p: p.name
)
def test_python_blocks(page, tmp_path):
    assert run_page(page, tmp_path).strip()


def test_model_tutorial(tmp_path):
    assert re.search(r"do\(reminder=text\) +0\.\d+ +best", run_page(ROOT / "docs" / "tutorial-model.md", tmp_path))
    assert (tmp_path / "clinic-results" / "regret.png").exists() and (tmp_path / "clinic.png").exists()


def test_experiment_tutorial(tmp_path):
    output = run_page(ROOT / "docs" / "tutorial-experiment.md", tmp_path)
    assert "Best so far: unknown" in output and "roughly 42 more rows" in output and "42 rows." in output
    assert "Stop, and use do(spray=C): it is within 3 of the best candidate, with 95% confidence." in output


def test_nhefs_example_finds_the_textbook_effect(tmp_path):
    """Hernán and Robins estimate a gain of about 3.4 kg."""
    best = run_example("nhefs_select.py", tmp_path).splitlines()[1]
    assert float(best.partition(")")[2].split()[1]) == pytest.approx(3.4, abs=0.3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
