"""One step of an episode: legality, reward, illegal actions and the end."""

from dataclasses import dataclass

from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.information import count_unseen, cross_off
from tripeaks_env.core.rules import Rules, State, advance, legal_actions, zeros
from tripeaks_env.core.scoring import reward_for

ILLEGAL_MODES = ("penalize", "terminate", "raise")
PENALIZE, TERMINATE, RAISE = range(3)
ILLEGAL_REWARD = -0.1
ILLEGAL_LIMIT = 100


@dataclass(slots=True)
class Episode(State):
    legal: int = 0  # a bit for each legal action
    over: bool = True
    refused: bool = False  # whether the last action was illegal
    illegal_actions: int = 0
    owed: float = 0.0  # reward that no step has given yet
    moves: int = 0
    unseen: bytearray = zeros(RANKS + 1, bytearray)  # by rank: the cards not shown yet
    actions: bytearray = zeros(DECK_SIZE, bytearray)  # the first `moves` are those played


def begin(rules: Rules, episode: Episode) -> None:
    """Start an episode at the state that it holds."""
    count_unseen(rules, episode, episode.unseen)
    episode.legal = legal_actions(rules, episode)
    episode.over = episode.legal == 0
    episode.refused = False
    episode.illegal_actions = episode.moves = 0


def step(
    rules: Rules, episode: Episode, action: int, reward_kind: int, illegal_mode: int
) -> tuple[float, bool, bool]:
    """The reward, whether the episode is terminated, and whether it is truncated."""
    episode.refused = not episode.legal >> action & 1
    if episode.refused:
        episode.illegal_actions += 1
        terminated = illegal_mode == TERMINATE
        truncated = episode.illegal_actions >= ILLEGAL_LIMIT
        episode.over = terminated or truncated
        return ILLEGAL_REWARD, terminated, truncated
    moves = episode.moves  # reads come first, and writes into arrays last: a batch is faster so
    advance(rules, episode, action)
    episode.legal = legal = legal_actions(rules, episode)
    episode.over = over = legal == 0
    reward = reward_for(rules, reward_kind, action, episode)
    episode.actions[moves] = action
    episode.moves = moves + 1
    if action == rules.size:
        episode.unseen[episode.top] -= 1
    elif rules.hides and episode.exposed & rules.beneath[action]:
        cross_off(episode, episode.unseen, episode.exposed & rules.beneath[action])
    return reward, over, False
