"""A naive second implementation of the game. It imports nothing from the project."""

import copy

ORDER = "A23456789TJQK"
PEAKS = """
   x     x     x
  x x   x x   x x
 x x x x x x x x x
x x x x x x x x x x
"""


def peak_coverers():
    """A card is covered by those that overlap it in the next row of the picture."""
    rows = PEAKS.strip("\n").split("\n")
    spots = [(y, x) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "x"]
    return [
        [i for i, (y2, x2) in enumerate(spots) if y2 == y + 1 and abs(x2 - x) == 1]
        for y, x in spots
    ]


def golf_coverers():
    return [[j for j in range(35) if j > i and j % 7 == i % 7] for i in range(35)]


def splitmix(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def deck_of(number, ranks=13, suits=4):
    deck = [rank + suit for suit in "cdhs"[:suits] for rank in ORDER[:ranks]]
    for i, random in zip(range(len(deck) - 1, 0, -1), splitmix(number), strict=False):
        j = random % (i + 1)
        deck[i], deck[j] = deck[j], deck[i]
    return deck


def rank(card):
    return ORDER.index(card[0]) + 1


class Referee:
    def __init__(
        self, deck, game="tripeaks", wrap=None, play_on_king=True, coverers=(), hides=True
    ):
        self.golf = game == "golf"
        self.ranks, self.cards = max(map(rank, deck)), len(deck)
        self.wrap = not self.golf if wrap is None else wrap
        self.play_on_king = play_on_king
        self.coverers = coverers or (golf_coverers() if self.golf else peak_coverers())
        self.hides = hides and not self.golf
        self.draw = len(self.coverers)
        self.board = dict(enumerate(deck[: self.draw]))
        self.waste = [deck[self.draw]]
        self.stock = list(deck[self.draw + 1 :])
        self.streak = self.longest = 0

    def is_free(self, position):
        return not any(other in self.board for other in self.coverers[position])

    def is_face_down(self, position):
        return position in self.board and self.hides and not self.is_free(position)

    def fits(self, card):
        top = self.waste[-1]
        if rank(top) == self.ranks and not self.play_on_king:
            return False
        return abs(rank(card) - rank(top)) == 1 or (
            self.wrap and {rank(card), rank(top)} == {1, self.ranks}
        )

    def legal(self):
        plays = [at for at, card in self.board.items() if self.is_free(at) and self.fits(card)]
        return plays + ([self.draw] if self.stock and self.board else [])

    def step(self, action):
        """Returns each reward."""
        assert action in self.legal()
        if action == self.draw:
            self.waste.append(self.stock.pop(0))
            self.streak = 0
            return {"progress": 0, "win": 0, "score": 0, "scaled_score": 0}
        self.waste.append(self.board.pop(action))
        self.streak += 1
        self.longest = max(self.longest, self.streak)
        score = 100 + 200 * (self.streak - 1)
        if action < 3 and not self.golf:
            score += {2: 500, 1: 1000, 0: 5000}[sum(summit in self.board for summit in (0, 1, 2))]
        won = int(not self.board)
        scores = {"score": score, "scaled_score": score / 10_000}
        return {"progress": 1 / self.draw + won, "win": won} | scores

    def copy(self):
        other = copy.copy(self)
        other.board, other.waste, other.stock = dict(self.board), self.waste[:], self.stock[:]
        return other

    def after(self, action):
        other = self.copy()
        other.step(action)
        return other

    def hidden(self):
        return [card for at, card in self.board.items() if self.is_face_down(at)] + self.stock

    def observation(self, kind="visible"):
        def shown(at):
            return at in self.board and (kind == "full" or not self.is_face_down(at))

        obs = {
            "ranks": [rank(self.board[at]) if shown(at) else 0 for at in range(self.draw)],
            "face_down": [int(self.is_face_down(at)) for at in range(self.draw)],
            "waste_top": rank(self.waste[-1]),
            "stock_count": len(self.stock),
        }
        if kind == "counts":
            obs["unseen"] = self.info()["unseen"]
        if kind == "full":
            obs["stock"] = ([rank(card) for card in self.stock] + [0] * 51)[
                : self.cards - 1 - self.draw
            ]
        return obs

    def info(self):
        legal, hidden = self.legal(), [card[0] for card in self.hidden()]
        return {
            "action_mask": [int(action in legal) for action in range(self.draw + 1)],
            "unseen": [hidden.count(letter) for letter in ORDER[: self.ranks]],
            "streak": self.streak,
            "longest_streak": self.longest,
            "cards_left": len(self.board),
            "is_success": not self.board,
            "illegal_action": False,
        }
