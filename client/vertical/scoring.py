"""What becomes of the shares of a forward-only sweep's scores: metrics for all, or predictions for one.

For the metrics, the server has terms `g` of the shuffled scores and the label party has terms `t` of the
labels. The label party sends `t + u`, and the helper, who also knows `u`, is sent `g + r`. Between them
they give the server `<g, u>`, so it learns `<g, t>` and nothing else.
"""

from functools import cached_property

import numpy as np

from ...protocol.errors import ProtocolError
from ...protocol.vertical import chain, masks, metrics, ring
from ...protocol.vertical.chain import Shuffle
from ...protocol.vertical.messages import Letters, Scores, Sums
from ...protocol.vertical.ring import Reals, Ring
from ...protocol.vertical.sweep import PREDICT, VALIDATE, score_parts
from .draws import Draws


class Scoring:
    def __init__(self, draws: Draws, scores: list[Ring]) -> None:
        self._draws, self._windows = draws, scores
        self._peers, self._plan, self._sweep = draws.peers, draws.plan, draws.sweep
        self._among = self._plan.scorers(self._peers.parties)
        self.parts = score_parts(self._plan, self._sweep.rows)

    def score(self, part: int) -> Scores:
        """Its share for the gate and, from the label party, the masked terms of the labels."""
        share, number = self._share(part, VALIDATE), self._draws.score_number(part)
        shuffle = Shuffle(chain.entry_order(number, 1, *share.shape, keep_rows=True), None)
        pad = self._draws.pad(self._among, share.shape, number, self._draws.score_scale, -1, part)
        disguised = shuffle.apply(share) + pad
        if self._peers.name != self._plan.label_party:
            return Scores(disguised)
        labels = shuffle.apply(self._draws.rows.targets(self._draws.rows.scored[self.parts[part]]))  # pyright: ignore
        terms = ring.encode(metrics.label_terms(self._plan.output, labels), metrics.SCALE)  # pyright: ignore
        hidden = masks.score_mask(self._peers.server, terms.shape, self._sweep, part)
        mask = self._label_mask(terms.shape, part)
        return Scores(disguised, terms + mask, self._masked_sums(hidden, mask, part))

    def tally(self, part: int, terms: Ring) -> Sums:
        """The helper's part."""
        terms = ring.checked(terms, (len(terms), *self._share(part, VALIDATE).shape))
        return Sums(self._masked_sums(terms, self._label_mask(terms.shape, part), part))

    def reveal(self, part: int) -> Letters:
        """Its share for the label party, padded so that only the total says anything."""
        to = self._plan.label_party
        return {to: self._peers.seal(to, self._padded(part), "scores", self._sweep.number, part)}

    def gather(self, part: int, letters: Letters) -> Reals:
        total = self._padded(part)
        for sender in self._among:
            if sender != self._peers.name:
                content = self._peers.open(sender, letters.get(sender), "scores", self._sweep.number, part)
                total += ring.split(content, [total.shape])[0]
        return ring.decode(total, self._draws.score_scale)

    @cached_property
    def _shares(self) -> Ring:
        return np.concatenate(self._windows)

    def _share(self, part: int, purpose: str) -> Ring:
        """The purpose is checked because a party consents to each separately."""
        if self._sweep.purpose != purpose or len(self._windows) != len(self._draws.windows):
            raise ProtocolError("The server asked for scores out of turn.")
        return self._shares[self.parts[part]]

    def _padded(self, part: int) -> Ring:
        share = self._share(part, PREDICT)
        return share + self._peers.zero(self._among, share.shape, self._sweep.number, -1, part)

    def _label_mask(self, shape: tuple[int, ...], part: int) -> Ring:
        return self._peers.mask(
            self._plan.partner(self._peers.name), shape, "labels", self._sweep.number, part
        )

    def _masked_sums(self, terms: Ring, mask: Ring, part: int) -> Ring:
        other = self._plan.partner(self._peers.name)
        return ring.inner(terms, mask) + self._peers.mask(
            other, (len(terms),), "sums", self._sweep.number, part
        )
