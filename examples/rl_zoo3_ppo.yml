CausalBandit-Task1-v0:
  policy: MlpPolicy
  n_timesteps: 1600
  gamma: 0.0 # a bandit's reward is immediate
  n_steps: 64
  learning_rate: 0.003
