"""The second part of the training of Golf's `ppo`: python benchmarks/golf_policy.py FROM TO

The policy in the folder FROM goes on with imitation, of a teacher that looks ahead.
"""

import sys

import torch

from tripeaks_agents import Soap, load_sb3, save
from tripeaks_agents.recipes import ImitationRecipe
from tripeaks_agents.training.imitation import Imitation

LESSONS = {"nodes": 250, "temperature": 0.05, "learning_rate": 5e-4, "batch_size": 1024}
UPDATES, SEED = 550, 2**40

if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = load_sb3(sys.argv[1], device="cpu", policy_kwargs={"optimizer_class": Soap})
    imitation = Imitation(model.policy, ImitationRecipe(game="golf", imitation=LESSONS), SEED)
    for update in range(UPDATES):
        steps, win_rate, _ = imitation.learn_a_little(update / UPDATES)
        model.num_timesteps += steps
        print(f"{model.num_timesteps:,} steps, winning {win_rate:.1%}", flush=True)
    save(model, sys.argv[2])
