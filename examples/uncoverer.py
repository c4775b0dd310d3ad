"""A compiled agent on the rules themselves: python examples/uncoverer.py

It plays the card that uncovers the most others, and draws when no card is playable. `states` holds
an information state for each game: everything that the player knows, and no hidden card. A set of
positions, such as `state.exposed`, is an integer with one bit for each position.
"""

from typing import Any

import numpy as np

from tripeaks_agents import evaluate
from tripeaks_env import Variant
from tripeaks_env.compiled import count, kernel, pack_rules
from tripeaks_env.core.information import make_move, take_back
from tripeaks_env.core.rules import legal_actions
from tripeaks_env.engine.observations import Observations


@kernel
def choose(packed_rules: np.ndarray, states: np.ndarray, actions: np.ndarray) -> None:
    rules = packed_rules[0]
    for row in range(len(states)):
        state = states[row]
        most = -1
        actions[row] = rules.size  # the draw
        for card in range(rules.size):
            if legal_actions(rules, state) >> card & 1:
                before = make_move(rules, state, card)
                if count(state.exposed) >= most:
                    actions[row] = card
                    most = count(state.exposed)
                take_back(state, before)


class Uncoverer:
    variant = Variant("tripeaks")

    def act(self, obs: Any, info: Any) -> np.ndarray:
        states = Observations.of(obs, info, self.variant).info_states(self.variant)
        actions = np.zeros(len(states), np.int64)
        choose(pack_rules(self.variant.rules), states, actions)
        return actions


if __name__ == "__main__":
    print(evaluate({"mine": Uncoverer()}, 2_000, first_deal=1_000_000))
