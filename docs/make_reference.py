"""Rewrite the generated parts of reference.md from the commands', settings' and calls' own descriptions."""

import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from umbel.cli.main import COMMANDS, parser_for
from umbel.protocol.job import STRATEGIES
from umbel.server.simulation import cluster, vertical

PAGE = Path(__file__).with_name("reference.md")
PUBLIC = {
    "umbel.server": ["simulate", "audit"],
    "umbel.server.simulation.vertical": ["predict", "open_model"],
    "umbel.edge": ["export", "ModelFile", "Trainer", "Optimizer", "Predictor"],
    "umbel.strategies": ["ClusterGossip", "ThirdPartyActivation", "Journal"],
    "umbel.protocol.job": ["parse_job"],
    "umbel.server.link": ["LinkGrid"],
    "umbel.client.link": ["run_client_app"],
    "umbel.client.supernode": ["supernode_app"],
    "umbel.client.join": ["join"],
}


def page() -> str:
    parts = {
        "commands": "\n\n".join(map(_command, COMMANDS)),
        "cluster": _settings(STRATEGIES["cluster"]) + _settings(cluster.Simulation, "simulate."),
        "vertical": _settings(STRATEGIES["vertical"]) + _settings(vertical.Simulation, "simulate."),
        "python": "\n\n".join(_callable(module, name) for module, names in PUBLIC.items() for name in names),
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
        f"| `{', '.join(action.option_strings) or action.metavar}` | {action.help % vars(action)} |"
        for action in parser._actions
        if action.help and action.dest != "help"
    ]
    table = "\n".join(["\n\n| Argument | Meaning |\n|---|---|", *options]) if options else ""
    return f"### umbel {name}\n\n{COMMANDS[name]}.\n\n```\n{usage}\n```{table}"


def _callable(module: str, name: str) -> str:
    thing = getattr(import_module(module), name)
    arguments = [
        argument.replace(annotation=argument.empty)
        for argument in inspect.signature(thing).parameters.values()
    ]
    call = re.sub(r"<built-in function (\w+)>", r"\1", str(inspect.Signature(arguments)))
    call = re.sub(r"<function .*?>(?=[,)])", "...", call)
    return f"### {module}.{name}\n\n`{name}{call}`\n\n{inspect.getdoc(thing)}"


def _settings(kind: Any, prefix: str = "") -> str:
    lines, hints = (
        [] if prefix else ["| Setting | Default | Meaning |\n|---|---|---|\n"],
        get_type_hints(kind),
    )
    for field in dataclasses.fields(kind):
        default = "required" if field.default is dataclasses.MISSING else f"`{json.dumps(field.default)}`"
        choices = _choices(hints[field.name])
        bounds = " and ".join(f"{word} {bound:,}" for word, bound in field.metadata["limits"].items())
        values = ", ".join(f'`"{choice}"`' for choice in choices) if choices else bounds.capitalize()
        meaning = field.metadata["meaning"] + (f" {values}." if values else "")
        lines.append(f"| `{prefix}{field.name}` | {'' if field.default is None else default} | {meaning} |\n")
    return "".join(lines)


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for inner in get_args(hint) for choice in _choices(inner)]


if __name__ == "__main__":
    PAGE.write_text(page())
