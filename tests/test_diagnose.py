import io
import json

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecFrameStack

from helpers import ROOT, tripeaks
from tripeaks_agents import (
    HeldOutCallback,
    TriPeaksPolicy,
    diagnose,
    evaluate,
    from_sb3,
    load,
    plots,
    review,
)
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.widget import ReplayViewer

DRAW, FIRST = 28, 1_000_000


@pytest.fixture(scope="module")
def greedy():
    return diagnose("greedy", 600, first_deal=FIRST)


class DrawsNeedlessly:
    """`ppo`, but it passes over every card that fits while the stock has one of these sizes."""

    def __init__(self, stocks):
        self.ppo, self.stocks = load("ppo"), stocks

    def act(self, obs, info):
        return np.where(np.isin(obs["stock_count"], self.stocks), DRAW, self.ppo.act(obs, info))


@pytest.mark.parametrize(
    ("stage", "stocks"), [("early", [23, 16]), ("middle", [15, 8]), ("late", [7])]
)
@pytest.mark.slow
def test_a_planted_fault_is_named_at_its_size(stage, stocks):
    faulty = DrawsNeedlessly(stocks)
    found, sound = (diagnose({"a": each}, 1_000, first_deal=FIRST) for each in (faulty, "ppo"))
    added = found.by_stage[stage].value - sound.by_stage[stage].value
    for other in found.by_stage.keys() - {stage}:
        assert found.by_stage[other].value < 0.006 < added / 3
    assert found.by_kind["drew_too_soon"].value > 0.75 * found.regret.value
    assert "draws too soon" in found.findings[0]
    assert {"early": "23 to 16", "middle": "15 to 8", "late": "7 to 0"}[stage] in found.findings[0]
    agents = {"faulty": faulty, "ppo": "ppo"}
    results = evaluate(agents, 1_000, first_deal=FIRST, ceiling=False, remove_luck=True)
    _, low, high = results.difference("ppo", "faulty", remove_luck=True)
    assert low - 0.003 < added < high + 0.003 and high - low < 0.03


def test_regret_is_the_gap_to_the_search(greedy):
    results = evaluate("greedy", 600, first_deal=FIRST, ceiling=False, remove_luck=True)
    gap = 0.6563 - results.win_rate("greedy", remove_luck=True).value  # docs/results.md
    assert greedy.regret.value == pytest.approx(gap, abs=0.01)
    assert greedy.regret.low < greedy.regret.value < greedy.regret.high < greedy.regret.low + 0.03


def test_the_second_look_clears_most_of_what_noise_lays_on_a_good_player():
    assert 0.005 < diagnose("ppo", 1_000, first_deal=FIRST).regret.value < 0.009


def test_the_parts_add_up_and_agree_with_the_rows(greedy):
    rows = greedy.to_dataframe()
    for column, parts in (("kind", greedy.by_kind), ("stage", greedy.by_stage)):
        assert sum(part.value for part in parts.values()) == pytest.approx(greedy.regret.value)
        for key, part in parts.items():
            ours = rows[(rows[column] == key) & (rows.cost > 0)]
            mistakes, chances = greedy.counts[key]
            assert part.value == pytest.approx(ours.cost.sum() / 600)
            assert mistakes == len(ours) <= chances
    assert greedy.counts["drew_too_soon"][0] == 0 < greedy.counts["drew_too_soon"][1]
    assert len(set(greedy.counts["should_have_drawn"])) == 1  # it took every such chance
    assert set(rows[rows.kind == "should_have_drawn"].best) == {DRAW}
    assert DRAW not in set(rows[rows.kind == "wrong_card"].best)
    assert set(rows[rows.stage == "middle"].stock) == set(range(8, 16))

    deal = FIRST + 599
    game = greedy.results.replay("greedy", deal)
    decided = [n for n in range(len(game.actions)) if len(game.rewound(n).legal_actions) > 1]
    assert rows[rows.deal == deal].move.tolist() == decided
    assert rows[rows.deal == deal].action.tolist() == [game.actions[n] for n in decided]


def test_the_worst_decisions_are_a_reviews_and_open_in_the_viewer(greedy):
    worst = greedy.worst(4)
    assert [each.cost for each in worst] == sorted(greedy.to_dataframe().cost)[:-5:-1]
    for decision in worst:
        reviewed = review(decision.replay, nodes=300).moves[decision.move]
        assert (reviewed.action, reviewed.best) == (decision.action, decision.best)
        assert reviewed.cost == pytest.approx(decision.cost)
        ratings = decision.ratings
        assert list(ratings) == list(decision.position.legal_actions)
        assert max(ratings.values()) - ratings[decision.action] == pytest.approx(
            decision.cost, abs=1e-4
        )
    viewer = ReplayViewer(worst[0])
    assert viewer.move == worst[0].move and viewer.replay.actions == worst[0].position.actions
    assert [t["action"] for t in viewer._view["targets"] if t["best"]] == [worst[0].best]


def test_a_sentence_is_said_only_where_the_interval_supports_it(greedy):
    part, whole = (
        100 * each.value for each in (greedy.by_kind["should_have_drawn"], greedy.regret)
    )
    wrong_card, never = greedy.findings  # and none on drawing too soon
    assert "plays the wrong card" in wrong_card
    assert never.startswith(
        f"It never draws while a card fits. That costs {part:.1f} of its {whole:.1f} points"
    )
    assert "most of all" not in "".join(diagnose("greedy", 30, first_deal=FIRST).findings)
    (few,) = diagnose("greedy", 5).findings
    assert "takes 200 deals" in few
    assert "never draws" not in str(diagnose("random", 50))


def test_other_rules_get_a_caution_or_a_refusal(greedy):
    assert "lower estimate" not in str(greedy)
    for rules in ({"game": "golf"}, {"wrap": False}):
        found = diagnose("greedy", 10, **rules)
        assert "lower estimate" in str(found) and "lower estimate" in found.to_dict()["notes"][0]
    with pytest.raises(ValueError, match="no value network for golf with wrap"):
        diagnose("greedy", game="golf", wrap=True)
    with pytest.raises(ValueError, match="one agent"):
        diagnose(["greedy", "ppo"])


def test_a_wrapped_model_the_runs_of_a_method_and_typed_decks():
    model = PPO("MlpPolicy", VecFrameStack(make_vec_env("TriPeaksChoices-v0"), 2), seed=0)
    agent = from_sb3(model, vec_wrappers=lambda env: VecFrameStack(env, 2))
    runs = [diagnose(each, 20).regret.value for each in (agent, "ppo")]
    both = diagnose({"mine": [agent, "ppo"]}, 20)
    assert runs[0] > runs[1] and both.regret.value == pytest.approx(np.mean(runs))
    assert set(both.to_dataframe().agent) == {"mine #1", "mine #2"}
    for name, found in (("mine #1", both), ("mine #2", diagnose({"mine": ["ppo", agent]}, 20))):
        (worst,) = found.worst(1)
        assert worst.run == name == found.to_dict()["worst"][0]["run"]
        assert f"move {worst.move + 1}, by {name}: " in str(found)
    assert "1 decks" in str(diagnose("random", deal_file=ROOT / "examples/deck.txt"))


@pytest.mark.slow
def test_the_command_gives_the_same_with_workers(greedy):
    done = tripeaks("diagnose", "greedy", "--deals", 600, "--first-deal", FIRST, "--workers", 2)
    assert done.stdout == f"{greedy}\n"
    summary = json.loads(tripeaks("diagnose", "ppo", "--deals", 40, "--json").stdout)
    assert summary == json.loads(json.dumps(diagnose("ppo", 40).to_dict()))


def test_the_plot_and_the_html_show_the_figures_and_names_stay_text(greedy):
    odd = diagnose({"<b>$^$": "ppo"}, 40)
    assert "&lt;b&gt;$^$" in odd._repr_html_() and "<b>" not in odd._repr_html_()
    figure = plots.regret([greedy, odd])
    figure.savefig(io.BytesIO())
    parts = [[d.regret, *d.by_kind.values(), *d.by_stage.values()] for d in (greedy, odd)]
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == pytest.approx([100 * part.value for each in parts for part in each])


def test_the_plot_tells_two_diagnoses_of_one_name_apart(greedy):
    def labels(diagnoses):
        return [text.get_text() for text in plots.regret(diagnoses).axes[0].get_legend().texts]

    other = diagnose("ppo", 5)
    assert labels([greedy, other, greedy]) == ["greedy (1)", "ppo", "greedy (2)"]
    assert labels({"before": greedy, "after": greedy}) == ["before", "after"]


def test_an_estimate_prints_in_percent_and_unpacks_as_fractions(greedy):
    value, low, high = greedy.regret
    assert str(greedy.regret) == f"{100 * value:.2f}% ({100 * low:.2f} to {100 * high:.2f})"
    without_an_interval = diagnose("greedy", 5).regret
    assert repr(without_an_interval) == f"{100 * without_an_interval.value:.2f}%"


def test_the_callback_logs_regret_where_there_is_a_network(tmp_path):
    def learn(callback, **rules):
        model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8, **rules), n_steps=8, seed=0)
        model.set_logger(configure(str(tmp_path), ["csv"]))
        return model.learn(64, callback), (tmp_path / "progress.csv").read_text()

    model, log = learn(callback := HeldOutCallback(deals=40, regret_deals=30, every=1_000))
    assert "held_out/regret" in log and len(callback.regrets) == len(callback.curve["steps"])
    assert callback.regrets[-1] == diagnose(model, 30, first_deal=FIRST).regret.value
    _, log = learn(HeldOutCallback(deals=40, every=1_000), game="golf", wrap=True)
    assert "held_out/win_rate" in log and "regret" not in log


def test_the_worst_of_one_kind():
    found = diagnose("greedy", 100)
    costs = found.to_dataframe().groupby("kind").cost.max()
    for kind in ("should_have_drawn", "wrong_card"):
        assert [each.cost for each in found.worst(1, kind)] == [costs[kind]]
    with pytest.raises(ValueError, match="kind cannot be 'late'"):
        found.worst(1, "late")
