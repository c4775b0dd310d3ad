from contextlib import suppress
from typing import Any

from tripeaks_agents.cli import options
from tripeaks_agents.cli.personal_bests import PersonalBests
from tripeaks_agents.cli.watch import show, what_went_wrong
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import has_suit, rank_of
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.observer import observe
from tripeaks_env.notation import normalise, typed_cards
from tripeaks_env.render import card_label

_KEYS = """Type a card in [brackets], as 5 or 5h, or just Enter to draw.
u undo   h hint   r restart   n new deal   x exit"""


def play(
    deal: options.Deal = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
) -> None:
    """Play in the terminal."""
    now = Game.dealt(Variant.of(game, wrap, play_on_king), deal)
    bests = PersonalBests()
    message = ""
    while True:
        best = bests.record(now)
        show(f"Deal {now.deal}   Score {now.score:,}", now)
        print(
            f"Personal best: streak {best['longest_streak']}, {best['cards_cleared']} cards, "
            f"score {best['score']:,}"
        )
        lost = not now.won and not now.legal_actions
        last_chance = None
        if lost:
            message, last_chance = what_went_wrong(now)
            message += "" if last_chance is None else "\nGo back to that position? (y)"
        can_review = not now.legal_actions and _judge_of(now) is not None
        message += "\nReview the game, without hindsight? (v)" if can_review else ""
        print(*filter(None, [_KEYS, bests.notice, message]), sep="\n")
        try:
            typed = input("> ").strip().lower()
        except EOFError:
            return
        if typed in ("x", "exit", "quit") or (typed == "q" and not now.legal_actions):
            return
        if typed in ("y", "yes") and last_chance is not None:
            now = now.rewound(last_chance)
            message = "From here the game can still be won."
        elif typed in ("v", "review") and can_review:
            from tripeaks_agents.analysis.review import review

            print(review(now))
            with suppress(EOFError):
                input("Press Enter to go on. ")
            message = ""
        else:
            now, message = _respond(now, typed)


def _respond(game: Game, typed: str) -> tuple[Game, str]:
    if typed in ("u", "undo"):
        return game.rewound(-1), "" if game.actions else "There is nothing to undo."
    if typed in ("r", "restart"):
        return game.rewound(0), ""
    if typed in ("n", "new"):
        return Game.dealt(game.variant, None), ""
    if not game.legal_actions:
        return game, "The game is over."
    if typed in ("h", "?", "hint"):
        return game, _hint(game)
    if typed in ("", "d", "draw"):
        can_draw = game.draw in game.legal_actions
        return (game.after(game.draw), "") if can_draw else (game, "The stock is empty.")
    cards = []
    with suppress(InputError):
        cards = typed_cards(normalise(typed))
    if len(cards) != 1:
        return game, f"{typed[:20]!r} is not a card or a command."
    plays = {game.deck[action]: action for action in game.legal_actions if action != game.draw}
    same = (lambda card: card) if has_suit(cards[0]) else rank_of
    meant = [card for card in plays if same(card) == same(cards[0])]
    if len(meant) == 1:
        return game.after(plays[meant[0]]), ""
    if meant:
        cards_meant = " or ".join(map(card_label, meant))
        return game, f"Which one: {cards_meant}? Add its suit: c, d, h or s."
    return game, f"No {typed.upper()} can be played on {card_label(game.waste_card)}."


def _judge_of(game: Game) -> Any:
    from tripeaks_agents.analysis.judge import judge_if_any

    return judge_if_any(game.variant)


def _hint(game: Game) -> str:
    """From what the player has seen: it does not peek."""
    from tripeaks_agents.analysis.hints import HINT_NODES
    from tripeaks_agents.players.loading import load

    def name(action: int) -> str:
        return "draw" if action == game.draw else card_label(game.deck[action])

    if (judge := _judge_of(game)) is None:
        return f"Greedy's move: {name(load('greedy').act(*observe(game)))}"
    chances = judge.ratings(game, HINT_NODES)
    ranked = sorted(game.legal_actions, key=lambda action: -chances[action])
    return "Chance of winning: " + ", ".join(f"{name(a)} {chances[a]:.1%}" for a in ranked)
