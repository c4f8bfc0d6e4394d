"""Rewrite the generated parts of reference.md from the commands' and settings' own descriptions."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from umbel.cli.main import COMMANDS, parser_for
from umbel.protocol.job import STRATEGIES
from umbel.server.simulation import cluster, vertical

PAGE = Path(__file__).with_name("reference.md")


def page() -> str:
    parts = {
        "commands": "\n\n".join(map(_command, COMMANDS)),
        "cluster": _settings(STRATEGIES["cluster"]) + _settings(cluster.Simulation, "simulate."),
        "vertical": _settings(STRATEGIES["vertical"]) + _settings(vertical.Simulation, "simulate."),
    }
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{parts[found[2]].rstrip()}\n{found[3]}",
        PAGE.read_text(),
        flags=re.DOTALL,
    )


def _command(name: str) -> str:
    parser = parser_for(name)
    usage = " ".join(parser.format_usage().removeprefix("usage:").replace("[-h]", "").split())
    options = [
        f"| `{', '.join(action.option_strings) or action.metavar or action.dest}` | {action.help} |"
        for action in parser._actions
        if action.help and action.dest != "help"
    ]
    table = "\n".join(["\n\n| Argument | Meaning |\n|---|---|", *options]) if options else ""
    return f"### umbel {name}\n\n{COMMANDS[name]}.\n\n```\n{usage}\n```{table}"


def _settings(kind: Any, prefix: str = "") -> str:
    lines, hints = (
        [] if prefix else ["| Setting | Default | Meaning |\n|---|---|---|\n"],
        get_type_hints(kind),
    )
    for field in dataclasses.fields(kind):
        default = "required" if field.default is dataclasses.MISSING else f"`{json.dumps(field.default)}`"
        choices = get_args(hints[field.name]) if get_origin(hints[field.name]) is Literal else ()
        bounds = " and ".join(f"{word} {bound:,}" for word, bound in field.metadata["limits"].items())
        values = ", ".join(f'`"{choice}"`' for choice in choices) if len(choices) > 1 else bounds.capitalize()
        meaning = field.metadata["meaning"] + (f" {values}." if values else "")
        lines.append(f"| `{prefix}{field.name}` | {'' if field.default is None else default} | {meaning} |\n")
    return "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
