"""The manual's code runs. A fenced block with `title="NAME"` is a file, which later blocks may use."""

import re
import shutil
import sys
from collections import Counter

import pandas as pd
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


@pytest.mark.slow
def test_model_tutorial(tmp_path):
    assert re.search(r"do\(reminder=text\) +0\.\d+ +best", run_page(ROOT / "docs" / "tutorial-model.md", tmp_path))
    assert (tmp_path / "clinic-results" / "regret.png").exists() and (tmp_path / "clinic.png").exists()


@pytest.mark.slow
def test_experiment_tutorial(tmp_path):
    """It starts evenly, goes on while it is unsure, favours the good sprays, and stops as the page says."""
    page = ROOT / "docs" / "tutorial-experiment.md"
    output = run_page(page, tmp_path)
    empty, first, last = re.split(r"^\d+ rows\. ", output, flags=re.MULTILINE)[1:]
    assert "Best so far: unknown" in empty
    assert sorted(re.findall(r"Next: do\(spray=(\w)\), 3 times", empty)) == list("ABCDEF")
    assert "Best so far: do(spray=C)" in first and re.search(r"Go on: roughly \d+ more rows", first)
    assert re.search(r"^Stop, and use do\(spray=C\).*", last, re.MULTILINE)[0] in page.read_text(encoding="utf-8")
    sprays = pd.read_csv(tmp_path / "all.csv")["spray"]
    assert len(sprays) < 72 and sprays.isin(list("CDE")).sum() > sprays.isin(list("ABF")).sum()


@pytest.mark.slow
def test_factorial_tutorial(tmp_path):
    page = ROOT / "docs" / "tutorial-factorial.md"
    shutil.copy(ROOT / "tests" / "data" / "trials" / "yates.oats.txt", tmp_path)
    first, whole, ranged = re.split(r"^\d+ rows\. ", run_page(page, tmp_path), flags=re.MULTILINE)[1:]

    def doses(output):
        advised = re.findall(r"Next: .*nitro=([\d.]+)\)(?:, (\d+) times)?", output)
        return [float(dose) for dose, times in advised for _ in range(int(times or 1))]

    assert "by a regression" in first and sum(dose >= 0.4 for dose in doses(first)) > 6
    quoted = re.search(r"```text\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[1].splitlines()
    assert all(" ".join(line.split()) in " ".join(whole.split()) for line in quoted) and len(quoted) == 2
    assert max(doses(ranged)) > 0.6 and (tmp_path / "oats.png").exists() and (tmp_path / "doses.png").exists()


@pytest.mark.slow
def test_stages_tutorial(tmp_path):
    output = run_page(ROOT / "docs" / "tutorial-stages.md", tmp_path)
    assert "('S0', 'S1', 'S2', 'S3')" in output and "the data contradict the graph" in output
    assert (tmp_path / "process.png").exists()


def test_nhefs_example_finds_the_textbook_effect(tmp_path):
    """Hernán and Robins estimate a gain of about 3.4 kg."""
    best = run_example("nhefs_select.py", tmp_path).splitlines()[1]
    assert float(best.partition(")")[2].split()[1]) == pytest.approx(3.4, abs=0.3)


def anchors_of(page):
    """As GitHub makes them from headings. It numbers those that repeat."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{number}" if number else name for name, count in counts.items() for number in range(count)}


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](#use-suggest) [b](page.md#use-suggest) [c](page.md#comment) [d](#gone) [e](gone.md)"
    page.write_text(f"# Use `suggest`\n```python\n# comment\n```\n{links}", encoding="utf-8")
    assert list(broken_links(page)) == ["page.md#comment", "#gone", "gone.md"]


def test_each_command_behind_a_figure_names_sections_that_exist():
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    commands = re.findall(r"(\w+\.py)((?: \w+)*)`", page)
    assert len(commands) > 40
    for script, sections in commands:
        defined = re.findall(r"^def (\w+)", (ROOT / "benchmarks" / script).read_text(encoding="utf-8"), re.MULTILINE)
        assert set(sections.split()) <= set(defined), (script, sections)
