"""The compiled loop that checks a batch of views, and lays out a deck for each."""

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import kernel, pack_rules
from tripeaks_env.core.information import learn
from tripeaks_env.core.snapshots import Undealt
from tripeaks_env.core.variants import Variant
from tripeaks_env.core.views import View, lay_out, view_fault
from tripeaks_env.engine.observations import INFO_STATE


def undealt_rows(variant: Variant, views: View) -> Undealt:
    """What `Undealt.of` gives for each row, as arrays."""
    rows = len(views.ranks)
    decks = np.empty((rows, variant.cards), np.int8)
    boards = np.empty(rows, np.int64)
    scratch = np.zeros(1, INFO_STATE)
    bad = _lay_out_rows(pack_rules(variant.rules), views, scratch, decks, boards)
    if bad >= 0:
        try:  # Python finds the same fault, and can put it into words
            Undealt.of(variant, View(*(values[bad].tolist() for values in views)))
        except InputError as error:
            raise InputError(f"{error} (row {bad})") from None
        raise AssertionError(f"only the compiled code finds a fault in row {bad}")
    starts = boards, views.waste_top, views.stock_count, views.streak, views.longest_streak
    return Undealt(variant, decks, np.column_stack(starts))


@kernel
def _lay_out_rows(
    packed_rules: np.ndarray,
    views: View,
    scratch: np.ndarray,
    decks: np.ndarray,
    boards: np.ndarray,
) -> int:
    """Returns -1, or the first row that has a fault."""
    rules = packed_rules[0]
    state = scratch[0]
    for row in range(len(decks)):
        view = View(
            views.ranks[row],
            views.face_down[row],
            views.unseen[row],
            views.waste_top[row],
            views.stock_count[row],
            views.streak[row],
            views.longest_streak[row],
            views.action_mask[row],
        )
        arrays = view.ranks, view.face_down, view.unseen
        learn(rules, state, arrays, view.waste_top, view.stock_count)
        message, _ = view_fault(rules, view, state)
        if len(message):
            return row
        lay_out(rules, state, decks[row])
        boards[row] = state.board
    return -1
