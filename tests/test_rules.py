import json
from collections import Counter
from itertools import chain, islice

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import referee
from helpers import SAMPLES, deck_with, make, plain
from tripeaks_env import Variant
from tripeaks_env.core.cards import deck_text
from tripeaks_env.core.deals import mix, next_deal, numbered_deck
from tripeaks_env.core.layouts import TRIPEAKS, Layout

DEALS = st.integers(0, 2**64 - 1)
RULES = st.fixed_dictionaries(
    {
        "game": st.sampled_from(["tripeaks", "golf"]),
        "wrap": st.sampled_from([None, True, False]),
        "play_on_king": st.booleans(),
    }
)


def test_cover_table_matches_the_geometry():
    assert [list(cover) for cover in TRIPEAKS.covered_by] == referee.peak_coverers()
    assert sum(map(bool, TRIPEAKS.covered_by)) == 18
    for (x, y), cover in zip(TRIPEAKS.places, TRIPEAKS.covered_by, strict=True):
        assert [TRIPEAKS.places[c] for c in cover] in ([], [(x - 1, y + 1), (x + 1, y + 1)])


def test_deal_zero_is_frozen():
    assert deck_text(numbered_deck(0)) == (
        "8s Jh 9c 2s 2d Qd 6s Tc 3d Ac Jc 7c 9h 8c Qs Kh 5h 2c 3h 5c Ah 6c 4s Td 5d 8h 8d Ad Qh "
        "Ts Qc Jd 3s 4d 2h 9d 3c Kd As 7s 9s 7d Js 6h Ks 4c 7h 5s 6d 4h Kc Th"
    )


@given(DEALS)
def test_a_seed_deals_its_splitmix_stream(seed):
    env, deals = make(), []
    for reset_seed in (seed, None, None):
        env.reset(seed=reset_seed)
        deals.append(env.deal)
    assert deals == list(islice((n for n in referee.splitmix(seed) if n >= 2**32), 3))


def test_the_stream_skips_low_numbers():
    before_zero = 2**64 - 0x9E3779B97F4A7C15
    assert mix(0) == next(referee.splitmix(before_zero)) == 0
    assert next_deal(before_zero)[1] == next(referee.splitmix(0))


@given(
    DEALS,
    RULES,
    st.sampled_from(["visible", "counts", "full"]),
    st.sampled_from(["progress", "win", "score", "scaled_score"]),
    st.randoms(use_true_random=False),
)
def test_the_referee_agrees_move_for_move(deal, rules, observation, reward, random):
    env = make(observation=observation, reward=reward, **rules)
    judge = referee.Referee(referee.deck_of(deal), **rules)
    obs, info = env.reset(options={"deal": deal})
    while True:
        assert plain(obs) == judge.observation(observation)
        assert info.pop("variant") == env.unwrapped.variant.code
        assert plain(info) == judge.info() | ({} if judge.legal() else {"deal": deal})
        assert obs in env.observation_space
        if not (legal := judge.legal()):
            break
        action = random.choice(legal if random.random() > 0.9 else legal[:-1] or legal)
        obs, gained, terminated, truncated, info = env.step(action)
        assert gained == pytest.approx(judge.step(action)[reward])
        assert (terminated, truncated) == (not judge.legal(), False)


@pytest.mark.parametrize(("card", "top"), [("Kc", "Ad"), ("Ac", "Kd")])
@pytest.mark.parametrize("wrap", [True, False])
def test_king_and_ace_are_neighbours_only_with_wrap(card, top, wrap):
    _, info = make(wrap=wrap).reset(options={"deck": deck_with({18: card, 28: top})})
    assert info["action_mask"][18] == wrap


def test_a_draw_while_a_play_exists_resets_the_streak():
    env = make()
    env.reset(options={"deck": deck_with({18: "5c", 19: "6c", 28: "4c"})})
    info = env.step(18)[4]
    assert info["action_mask"][[19, 28]].all()
    info = env.step(28)[4]
    assert (info["streak"], info["longest_streak"]) == (0, 1)


def ladder(start):
    """A deck whose board is one run, from position 27 down, once `start` has the Ace on top."""
    names = [rank + suit for suit in "cdhs" for rank in referee.ORDER]
    return deck_with({start: names[0]} | {27 - i: names[1 + i] for i in range(28)})


@pytest.mark.parametrize(("draws", "stock_left"), [(0, 23), (23, 0)])
def test_a_win_with_stock_left_and_after_the_last_draw(draws, stock_left):
    env = make(reward="score")
    env.reset(options={"deck": ladder(28 + draws)})
    steps = [env.step(action) for action in [28] * draws + list(range(27, -1, -1))]
    obs, _, terminated, _, info = steps[-1]
    assert not any(step[2] for step in steps[:-1])
    assert terminated and info["is_success"] and not info["action_mask"].any()
    assert obs["stock_count"] == stock_left
    assert sum(step[1] for step in steps) == 84_900


def test_frozen_playthroughs():
    for game in json.loads((SAMPLES / "playthroughs.json").read_text("utf-8")):
        env = make(reward="score", **game["rules"])
        env.reset(seed=game["seed"])
        assert env.deal == game["deal"]
        assert sum(env.step(action)[1] for action in game["actions"]) == game["score"]
        assert plain(env.set_state(env.get_state())[0]) == game["last"]


@pytest.mark.parametrize(
    "change",
    [
        {"name": 3},
        {"hides": "no"},
        {"covered_by": [1, 2]},
        {"covered_by": [[1.5], []]},
        {"covered_by": [[], [0]]},
        {"places": [[0, 0], [0, 0]]},
        {"places": [[0], [1]]},
        {"places": [[-1, 0], [0, 1]]},
        {"summits": [0, 0]},
        {"summits": [2]},
    ],
)
def test_a_malformed_layout_is_refused_when_made(change):
    good = {"name": "two", "covered_by": [[1], []], "places": [[0, 0], [0, 1]]}
    good |= {"hides": True, "wrap": True}
    assert Layout(**good).covered_by == ((1,), ())
    with pytest.raises(ValueError, match=r"layout|position"):
        Layout(**good | change)


@pytest.mark.parametrize(("size", "hides"), [(1, True), (7, False), (32, True), (50, True)])
def test_a_tangled_layout_of_any_size_plays_as_the_referee_says(size, hides):
    rng = np.random.default_rng(size)
    chance = min(6 / size, 0.5)
    covers = [[c for c in range(at + 1, size) if rng.random() < chance] for at in range(size)]
    layout = Layout("tangled", covers, [(at, 0) for at in range(size)], hides=hides, wrap=True)
    assert size == 1 or max(Counter(chain(*covers)).values()) > 2
    env, batch = make(game=layout), gym.make_vec("TriPeaks-v0", 2, game=layout)
    for deal in range(40):
        judge = referee.Referee(referee.deck_of(deal), wrap=True, coverers=covers, hides=hides)
        alone, rows = env.reset(options={"deal": deal}), batch.reset(options={"deal": deal})
        while True:
            ended = len(alone) == 5 and alone[2]  # a reset ends nothing, even with no legal move
            info = judge.info() | ({"deal": deal} if ended else {})
            info["variant"] = Variant(layout).code
            assert (plain(alone[0]), plain(alone[-1])) == (judge.observation(), info)
            for one, both in ((alone[0], rows[0]), (alone[-1], rows[-1])):
                assert all((both[key] == value).all() for key, value in one.items())
            if not judge.legal():
                break
            judge.step(action := judge.legal()[0])
            alone, rows = env.step(action), batch.step([action] * 2)
