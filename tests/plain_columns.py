"""The chances in a game of face-up cards, by a recursion that shares no code with the solver."""

from functools import cache


def plain_expectimax(variant):
    """A function from the board's ranks, the waste and the stock to each legal action's chance."""
    draw, king = variant.layout.size, variant.ranks

    def fits(card, waste):
        gaps = (1, king - 1) if variant.wrap else (1,)
        return abs(card - waste) in gaps and (variant.play_on_king or waste != king)

    @cache
    def drawing(ranks, stock):
        rests = ((card, stock[:i] + stock[i + 1 :]) for i, card in enumerate(stock))
        return sum(best(ranks, *each) for each in rests) / len(stock)

    def by_action(ranks, waste, stock):
        chances = {draw: drawing(ranks, stock)} if stock else {}
        for at, card in enumerate(ranks):
            is_free = not any(ranks[other] for other in variant.layout.covered_by[at])
            if card and is_free and fits(card, waste):
                chances[at] = best((*ranks[:at], 0, *ranks[at + 1 :]), card, stock)
        return chances

    @cache
    def best(ranks, waste, stock):
        return max(by_action(ranks, waste, stock).values(), default=0) if any(ranks) else 1

    return by_action
