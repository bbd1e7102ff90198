"""The environments. Make them through their ids: `gym.make("CausalBandit-Task3-v0")`."""
