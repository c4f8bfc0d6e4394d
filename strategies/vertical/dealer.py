"""The server's products of masks. It draws them from the secrets that it shares with each party."""

from collections.abc import Mapping

from ...protocol.vertical import masks, ring
from ...protocol.vertical.messages import Deal
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Ring
from ...protocol.vertical.sweep import Sweep, Window


class Dealer:
    def __init__(self, plan: Plan, secrets: Mapping[str, bytes]) -> None:
        self._plan, self._secrets = plan, secrets
        self._starts: dict[str, Ring] = {}

    def rebase(self, number: int, window: int = 0) -> None:
        """Follow the partners to the `l` that they hold after a rebase, or after a sweep's last window."""
        plan = self._plan
        self._starts = {
            owner: masks.partner_share(self._secrets[plan.partner(owner)], plan, owner, number, window)
            for owner in plan.widths
        }

    def deal(self, owner: str, sweep: Sweep, window: Window) -> tuple[Deal, Ring]:
        """What an owner needs for a window, and the `r` for each step's result."""
        plan, partner = self._plan, self._secrets[self._plan.partner(owner)]
        columns = masks.column_mask(self._secrets[owner], sweep, window, plan.widths[owner])
        drawn = masks.block_masks(partner, plan, owner, sweep, window, self._starts[owner])
        backward = ring.gradient(columns, drawn.v) + drawn.p2 if sweep.trains else None
        return Deal(ring.matmul(columns, drawn.shares[:-1]) + drawn.p3, backward), drawn.r

    def layers(self, sweep: Sweep, window: Window) -> "Triples":
        return Triples(self._plan, self._secrets, sweep, window)


class Triples:
    """For one step of a network's later layers."""

    def __init__(self, plan: Plan, secrets: Mapping[str, bytes], sweep: Sweep, window: Window) -> None:
        self._plan, self._sweep, self._window, self._helper = plan, sweep, window, secrets[plan.helper]
        first, second = (masks.layer_masks(secrets[name], plan, sweep, window) for name in plan.pair)
        self.returns = {plan.label_party: second.returns, plan.helper: first.returns}
        self._values = [one + other for one, other in zip(first.values, second.values, strict=True)]
        self._weights = {layer: mask + second.weights[layer] for layer, mask in first.weights.items()}

    def after(self, index: int) -> Ring:
        """The label party's share of each `a @ b` that follows the gate with this index."""
        gate, mask = self._plan.gates[index], self._values[index]
        if gate.backward or gate.is_output:
            inputs = ring.with_column(self._values[gate.layer - 1], 0)
            products = [ring.matmul(mask, self._weights[gate.layer][:-1].T), ring.gradient(inputs, mask)]
        else:
            products = [ring.matmul(mask, self._weights[gate.layer + 1][:-1])]
        helpers = masks.product_masks(self._helper, self._plan, self._sweep, self._window, index)
        return ring.join([product - share for product, share in zip(products, helpers, strict=True)])
