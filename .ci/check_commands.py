"""Run by a clean install: each command gives the right answer on a small input."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def command(line):
    arguments = [sys.executable, "-m", "causal_gym", *line.split()]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


assert "--runs" in command("bench --help")
assert subprocess.run([sys.executable, "-m", "causal_gym", "suggest"], capture_output=True).returncode == 2

command("bench CausalBandit-Task1-v0 --runs 2 --horizon 50 --jobs 2 --out causal")
command("bench CausalBandit-Task1-v0 --runs 2 --horizon 50 --agents scm-aam:solver=ipopt --out causal")
assert "scm-aam:solver=ipopt" in Path("causal/report.html").read_text(encoding="utf-8")
command("bench VarianceBandit-Linear-v0:paths=1 --agents paired-se --runs 2 --jobs 1 --out variance")
assert pd.read_csv("variance/summary.csv")["wrong_rate"].tolist() == [0]

command("bench CausalBandit-GreedyCasino-v0:observations=20 --runs 2 --horizon 50 --agents scm-ucb,ts --out casino")
command("bench CausalBandit-LinearSEM-v0 --runs 2 --horizon 50 --jobs 1 --out linear")
command("bench --protocol tasks --no-bounds --out protocol")
assert pd.read_csv("protocol/summary.csv")["stored"].all()

rng = np.random.default_rng(0)
z = rng.normal(size=2000)
x = (rng.random(2000) < 1 / (1 + np.exp(-z))).astype(int)
pd.DataFrame({"Z": z, "X": x, "Y": x + np.sin(2 * z) + rng.normal(size=2000)}).to_excel("pilot.xlsx", index=False)
Path("pilot.txt").write_text("Z -> X -> Y; Z -> Y")
Path("costs.csv").write_text("variable,cost\nZ,1\n")
answer = command("select pilot.xlsx --graph pilot.txt --treatment X --outcome Y --costs costs.csv --json --plot s.png")
assert abs(json.loads(answer)["best"]["effect"] - 1) < 0.2

pd.DataFrame({"X": x, "Y": (rng.random(2000) < 0.2 + 0.6 * x).astype(int), "do": "X"}).to_csv("log.csv", index=False)
Path("log.txt").write_text("X -> Y; X <-> Y")
assert "Best so far: do(X=1)" in command("suggest log.csv --graph log.txt --reward Y --plot p.png")

pd.DataFrame({"X": x, "C": z > 0, "Y": x + rng.normal(size=2000)}).to_csv("trial.csv.gz", index=False)
Path("trial.dot").write_text("digraph { X -> Y; Y -> C [dir=back] }")
shown = command("suggest trial.csv.gz --graph trial.dot --reward Y --do X --context C --goal find --plot n.png")
assert shown.count("Stop, and use do(X=1)") == 2

plots = pd.DataFrame({"X": x[:60], "dose": rng.choice([0, 1, 10, 100], 60), "day": np.arange(60) % 5})
plots.assign(Y=5 * plots["X"] + plots["day"] + rng.normal(size=60)).to_csv("plots.csv", index=False)
Path("plots.txt").write_text("{X, dose, day} -> Y")
for fit in ("--fit cells", "--range dose=0:100"):
    asked = f"suggest plots.csv --graph plots.txt --reward Y --do X+dose --non-manipulable day {fit}"
    assert "Best so far: do(X=1" in command(f"{asked} --goal find --batch 4 --plot d.png")
