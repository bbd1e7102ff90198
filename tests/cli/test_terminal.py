"""What the commands print, whatever the names and the terminal's encoding."""

import os
import subprocess
import sys
import threading

import pytest

from causal_gym import _terminal
from causal_gym._terminal import print_table
from causal_gym.bench.request.settings import split_settings
from causal_gym.cli.options import split_list

MODEL = 'reward = "结果"\n[noise]\nU = 0.3\n[equations]\n"Δdose\\u001b[2J" = "U"\n"结果" = "`Δdose\\u001b[2J` ^ U"\n'


def run(folder, *arguments, encoding="utf-8"):
    (folder / "model.toml").write_text(MODEL, encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    command = [sys.executable, "-m", "causal_gym", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(encoding), done.stderr.decode(encoding)


def test_names_outside_the_encoding_and_escape_codes_are_spelt_out(tmp_path):
    output, _ = run(tmp_path, "describe", "model.toml", "--no-bounds", encoding="cp1252")
    assert r"do(\u0394dose\x1b[2J=0)" in output and "\x1b" not in output


def test_missing_glyphs_get_one_note(tmp_path):
    options = ["--agents", "ucb", "--runs", "1", "--horizon", "5", "--jobs", "1", "--no-bounds"]
    _, notes = run(tmp_path, "bench", "model.toml", *options)
    assert notes.count("font lacks") == 1 and "Glyph" not in notes and "warning" not in notes


def test_slow_work_says_what_it_is_and_quick_work_is_silent(monkeypatch):
    told, spoke = [], threading.Event()
    monkeypatch.setattr(_terminal, "tell", lambda text: (told.append(text), spoke.set()))
    with _terminal.working("Quick"):
        pass
    monkeypatch.setattr(_terminal, "_FIRST_NOTICE_SECONDS", 0)
    with _terminal.working("Slow"):
        spoke.wait(60)
    assert [text.split()[0] for text in told] == ["Slow"]


def test_a_long_table_keeps_every_row_aligned(capsys):
    print_table(["arm", "mean"], [[f"do(X={row})", row] for row in range(1000)])
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 1001 and len(set(map(len, lines))) == 1 and lines[-1].split() == ["do(X=999)", "999"]


@pytest.mark.parametrize(
    "agent",
    [
        'ppo:policy_kwargs={"net_arch": {"pi": [8], "vf": [8]}, "ortho_init": false}',
        "mine.Agent:grid=[[1,2],[3,4]]",
        'mine.Agent:labels=["a]", "b"]',
        "mine.Agent:span=[low,high]",
    ],
)
def test_lists_are_not_split_inside_a_value(agent):
    assert split_list(f"ts, {agent},ucb") == ["ts", agent, "ucb"]


def test_settings_are_not_split_inside_a_value():
    expected = {"arms": [{"X": "a:b=1", "Z": 0}, {}], "hidden": "U"}
    assert split_settings('m.toml:arms=[{"X": "a:b=1", "Z": 0}, {}]:hidden=U') == ("m.toml", expected)
