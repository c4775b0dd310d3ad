"""`TriPeaksPPO` from its parts, to change them: python examples/train_script.py [STEPS] [SEED]"""

import sys

import torch
from sb3_contrib import MaskablePPO

from tripeaks_agents import SOAP_SETTINGS, FallingEntropy, FeatureVecEnv, TriPeaksPolicy, evaluate


def trained(steps: int = 4_000_000, seed: int = 0) -> MaskablePPO:
    torch.set_num_threads(1)
    env = FeatureVecEnv(2048, skip_forced=True, stagger=True)
    model = MaskablePPO(TriPeaksPolicy, env, seed=seed, **SOAP_SETTINGS)
    return model.learn(steps, FallingEntropy())


if __name__ == "__main__":
    print(evaluate({"mine": trained(*map(int, sys.argv[1:]))}, first_deal=1_000_000, ceiling=False))
