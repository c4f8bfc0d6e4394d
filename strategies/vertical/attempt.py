"""One attempt at a task, with fresh keys: the server's side of each exchange."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...protocol.errors import InputError, ProtocolError
from ...protocol.messages import Done
from ...protocol.vertical import masks, metrics, ring
from ...protocol.vertical import messages as m
from ...protocol.vertical.functions import FUNCTIONS
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.matching import intersect
from ...protocol.vertical.plan import Plan, held_rows, make_plan
from ...protocol.vertical.ring import Reals
from ...protocol.vertical.sweep import PREDICT, TRAIN, VALIDATE, Sweep, score_parts
from .conductor import Conductor
from .dealer import Dealer
from .gate import Gatekeeper, diverged
from .parties import Parties

T = TypeVar("T")


class Attempt:
    """Making one introduces the parties, matches their ids and settles the plan."""

    def __init__(self, job: VerticalJob, parties: Parties, keeper: Gatekeeper, saved_epoch: int) -> None:
        self._job, self._parties, self._keeper = job, parties, keeper
        self.rows, self.sizes, self.match_seconds = 0, {}, 0.0
        posts = parties.ask_all(m.Introduce(parties.cards, parties.server_key, saved_epoch), m.Post)
        requests = dict.fromkeys(job.parties, m.Prepare(None)) if job.task == "open" else self._match(posts)
        facts = parties.ask(requests, m.Facts)
        self.model_id, self._unit = facts[job.label_party].model_id, facts[job.label_party].label_unit
        self.plan = self._new_plan(facts) if job.task == "train" else self._stored_plan(facts)
        letters = {name: fact.letters for name, fact in facts.items()}
        parties.ask(parties.deliver(letters, lambda received: m.Start(self.plan, received)), Done)
        self._dealer = Dealer(self.plan, parties.secrets)
        self._batches: dict[str, int] = {}  # the sweep whose `E` the partners keep, by purpose

    def rebase(self, kept: float = 1.0) -> None:
        number = self._parties.next_number()
        self._relay(self._parties.ask_all(m.Rebase(number, kept), m.Post), m.Rebased, Done)
        self._dealer.rebase(number)

    def train(self, epoch: int) -> None:
        keep = epoch % self._job.reshuffle_every > 0 and epoch < self.plan.epochs
        self._sweep(TRAIN, epoch, self.plan.steps * self.plan.batch, keep)

    def validate(self, epoch: int) -> dict[str, float]:
        sweep = self._sweep(VALIDATE, epoch, self.plan.scored_rows, keep=True)
        parts = enumerate(score_parts(self.plan, sweep.rows))
        sums = np.sum([self._sums(sweep, part, rows.stop - rows.start) for part, rows in parts], axis=0)
        return metrics.summarise(self.plan.output, sums / sweep.rows, self._unit)

    def save(self, epoch: int, best: bool) -> None:
        self._parties.ask_all(m.Save(epoch, best), Done)

    def finish(self, final: dict[str, float]) -> None:
        self._parties.ask_all(m.Finish(final), Done)

    def predict(self) -> None:
        self.rebase()
        sweep, to = self._sweep(PREDICT, 0, self.rows, keep=False), self.plan.label_party
        senders = [name for name in self.plan.scorers(self._job.parties) if name != to]
        for part in range(len(score_parts(self.plan, sweep.rows))):
            posts = self._parties.ask(dict.fromkeys(senders, m.Reveal(part)), m.Post)
            letters = {name: post.letters[to] for name, post in posts.items() if to in post.letters}
            self._parties.ask({to: m.Deliver(letters, part)}, Done)

    def open(self) -> None:
        pieces = self._relay(self._parties.ask_all(m.Disclose(), m.Post), m.Publish, m.Post)
        self._relay(pieces, m.Deliver, Done)

    def _relay(
        self, posts: dict[str, m.Post], message: Callable[[m.Letters], Any], expect: type[T]
    ) -> dict[str, T]:
        letters = {name: post.letters for name, post in posts.items()}
        return self._parties.ask(self._parties.deliver(letters, message), expect)

    def _match(self, posts: dict[str, m.Post]) -> dict[str, m.Prepare]:
        began = time.perf_counter()
        tags = {name: reply.tags for name, reply in self._relay(posts, m.Match, m.Tags).items()}
        found = intersect(tags)
        self.match_seconds = time.perf_counter() - began
        self.sizes = {name: len(tags[name]) for name in self._job.parties}
        self.rows = int(found[self._job.label_party].sum())
        if not self.rows:
            sizes = ", ".join(f"{name} has {size:,}" for name, size in self.sizes.items())
            raise InputError(
                f"The parties have no id in common in column {self._job.id!r} ({sizes}). "
                "Ids are compared as text, so 007 is not 7, and letter case counts."
            )
        if self._job.task == "train":
            held_rows(self._job, self.rows)
        return {name: m.Prepare(np.packbits(own)) for name, own in found.items()}

    def _new_plan(self, facts: dict[str, m.Facts]) -> Plan:
        labels = facts[self._job.label_party]
        widths = {name: fact.width for name, fact in facts.items()}
        if labels.output not in metrics.OUTPUTS or labels.outputs < 1 or min(widths.values()) < 0:
            raise ProtocolError("A party described its table in a way that makes no sense.")
        for column in self._job.ignore or ():
            if not any(column in fact.ignored for fact in facts.values()):
                raise InputError(
                    f"ignore lists {column!r}, but no party has such a column. Check its spelling."
                )
        return make_plan(self._job, self.rows, widths, labels.output, labels.outputs)

    def _stored_plan(self, facts: dict[str, m.Facts]) -> Plan:
        job, plan = self._job, facts[self._job.label_party].plan
        if plan is None or len({fact.model_id for fact in facts.values()}) > 1:
            held = ", ".join(f"{name} has {fact.model_id[:32]}" for name, fact in facts.items())
            raise InputError(
                f'The parties hold shares of different models: {held}. Choose one with trained = "ID".'
            )
        if missing := [name for name in (*plan.widths, plan.label_party) if name not in job.parties]:
            raise InputError(
                f"The model was trained with {', '.join(missing)}, which the job's parties lack."
            )
        if plan.pair != (job.label_party, job.helper):
            raise InputError("parties and label_party must be as they were in training, in the same order.")
        return plan

    def _sweep(self, purpose: str, epoch: int, rows: int, keep: bool) -> Sweep:
        parties = self._parties
        number = parties.next_number()
        batches_of = self._batches.pop(purpose, number)
        sweep = Sweep(number, purpose, epoch, rows, batches_of, keep, parties.distant, parties.polled)
        Conductor(parties, self.plan, self._dealer, self._keeper, sweep).run()
        if keep:
            self._batches[purpose] = sweep.batches_of
        return sweep

    def _sums(self, sweep: Sweep, part: int, rows: int) -> Reals:
        """Each metric's sum over one part of the scored rows; `client/vertical/scoring.py` explains how."""
        plan, parties, last = self.plan, self._parties, len(self.plan.layers) - 1
        replies = parties.ask(dict.fromkeys(plan.scorers(parties.names), m.Score(part)), m.Scores)
        shares = [ring.checked(reply.share, (rows, plan.layers[-1])) for reply in replies.values()]
        scale, largest = plan.feature_scale * plan.weight_scale, FUNCTIONS[plan.output].largest
        terms, own_sums = metrics.score_terms(
            plan.output, self._keeper.open(sweep, "scores", last, shares, scale, largest)
        )
        if np.abs(terms).sum() > metrics.LARGEST_SUM:
            raise diverged(sweep)
        encoded, labels = ring.encode(terms, metrics.SCALE), replies[plan.label_party]
        hidden = encoded + masks.score_mask(parties.secrets[plan.label_party], terms.shape, sweep, part)
        tally = parties.ask({plan.helper: m.Tally(part, hidden)}, m.Sums)[plan.helper]
        shares = [
            ring.inner(encoded, ring.checked(labels.label_terms, terms.shape)),
            ring.checked(labels.correction, own_sums.shape),
            -ring.checked(tally.sums, own_sums.shape),
        ]
        return own_sums + self._keeper.open(
            sweep, "sums", last, shares, metrics.SCALE**2, metrics.LARGEST_SUM
        )
