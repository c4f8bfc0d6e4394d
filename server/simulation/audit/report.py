"""An audit as text for someone who has not read the code."""

import textwrap
from itertools import groupby

from .findings import Audit, Finding

_WIDTH = 100
_VERDICTS = {"safe": "no leak", "leak": "LEAK", "unproven": "unproven"}
_COLUMNS = "Chance", "Totals", "Umbel", "Baseline"


def report(audit: Audit) -> str:
    key = [
        "Each figure is how much of the secret a check got right, from:",
        "  Chance    a blind guess",
        "  Totals    only what the design reveals, which is listed below",
        "  Umbel     the messages that this role received in the run, opened with the keys that it holds",
        f"  Baseline  {audit.baseline}",
    ]
    parts = [f"Privacy audit: {audit.run}.", "\n".join(key), _table(audit.findings)]
    parts += [_listed("What the design reveals", audit.revealed), _conclusion(audit)]
    return "\n\n".join(parts)


def _table(findings: list[Finding]) -> str:
    width = max(max(len(one.question) + 2, len(one.role)) for one in findings)
    sections = []
    for role, group in groupby(findings, lambda one: one.role):
        lines = [f"{role:{width}}" + "".join(f"{name:>{len(name) + 2}}" for name in _COLUMNS)]
        for one in group:
            figures = zip(_COLUMNS, (one.chance, one.totals, one.umbel, one.baseline), strict=True)
            cells = "".join(f"{figure:>{len(name) + 2}.0%}" for name, figure in figures)
            lines.append(f"{'  ' + one.question:{width}}{cells}  {_VERDICTS[one.verdict]}")
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _conclusion(audit: Audit) -> str:
    count, parts = len(audit.findings), []
    if unproven := sum(one.verdict == "unproven" for one in audit.findings):
        parts.append(
            f"{unproven} of the {count} checks did no better on the baseline than the totals allow, so they "
            "prove nothing about this job. Its data may be too few for them, or alike on every device."
        )
    if not audit.leaks:
        parts += audit.advice
        parts.append(
            f"Result: {'nothing proven' if unproven == count else 'no leak found'}. No check did better than "
            "the revealed totals allow, beyond sampling noise. These are known checks by one role that "
            "follows the protocol, and no proof against every other."
        )
        return "\n\n".join(textwrap.fill(part, _WIDTH) for part in parts)
    leaks = [
        f"{one.role}: {one.question[0].lower()}{one.question[1:]}. {one.umbel:.1%}, where the totals and "
        f"sampling noise allow {one.totals + one.margin:.1%}. Method: {one.method}."
        for one in audit.leaks
    ]
    parts += audit.advice or [
        "No setting of the job explains this. It is a fault in Umbel: please report it."
    ]
    heading = f"Result: LEAK. {len(leaks)} of the {count} checks did better than the revealed totals allow"
    return "\n\n".join([_listed(heading, leaks), *(textwrap.fill(part, _WIDTH) for part in parts)])


def _listed(heading: str, items: list[str]) -> str:
    lines = (textwrap.fill(item, _WIDTH, initial_indent="  - ", subsequent_indent="    ") for item in items)
    return "\n".join([f"{heading}:", *lines])
