#!/usr/bin/env bash
# Needs `pip install rl_zoo3`. It does not take "package:ID", so --gym-packages imports causal_gym instead.
python -m rl_zoo3.train --algo ppo --env CausalBandit-Task1-v0 --gym-packages causal_gym \
    --conf-file "$(dirname "$0")/rl_zoo3_ppo.yml" --seed 0 --eval-freq -1
