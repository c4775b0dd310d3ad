"""Episodes in which moves with no alternative are made unasked.

With the choices, every action is legal too. Choices 0 to 7 are the cards that fit, the highest
position first, and 8 is the draw.
"""

from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.episode import PENALIZE, Episode, step
from tripeaks_env.core.rules import Rules, full_board

CHOICES = 9


def move_of(rules: Rules, legal: int, choice: int) -> int:
    """A choice that is not in use means the first that is."""
    plays = rest = legal & full_board(rules)
    if not plays or (choice == CHOICES - 1 and legal != plays):
        return rules.size
    for _ in range(min(choice, count(plays))):
        rest ^= 1 << highest(rest)
    return highest(rest or plays)


def go_to_first_choice(rules: Rules, episode: Episode, reward_kind: int) -> None:
    """A reset can neither reward nor end an episode, so both wait for the first step."""
    was_over = episode.over
    episode.owed = _make_forced_moves(rules, episode, reward_kind)
    episode.over = was_over


def go_to_next_choice(
    rules: Rules, episode: Episode, action: int, reward_kind: int, illegal_mode: int
) -> tuple[float, bool, bool]:
    """A step, and then the moves that have no alternative."""
    owed = episode.owed
    episode.owed = 0.0
    if not episode.legal:  # the game played itself out at the reset
        episode.over = True
        return owed, True, False
    reward, terminated, truncated = step(rules, episode, action, reward_kind, illegal_mode)
    if episode.refused:
        return owed + reward, terminated, truncated
    return owed + reward + _make_forced_moves(rules, episode, reward_kind), episode.over, False


def _make_forced_moves(rules: Rules, episode: Episode, reward_kind: int) -> float:
    reward = 0.0
    while count(episode.legal) == 1:
        reward += step(rules, episode, highest(episode.legal), reward_kind, PENALIZE)[0]
    return reward
