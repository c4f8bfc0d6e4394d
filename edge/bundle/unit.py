"""The systemd unit that keeps a Pi in its job."""

from collections.abc import Iterable

NAME = "umbel-device"

_UNIT = """\
# Written by `umbel install`, which will replace it. For changes of your own: systemctl edit {name}
[Unit]
Description=Umbel device
Wants=network-online.target
After=network-online.target remote-fs.target
StartLimitIntervalSec=0

[Service]
User={user}
ExecStart={command}
StateDirectory={name}
StateDirectoryMode=0700
SyslogIdentifier=umbel

# Status 0 means that the job is over, and 2 that the invite or the data is wrong: a restart would not help.
Restart=on-failure
RestartPreventExitStatus=2
RestartSec=15

Nice=10
NoNewPrivileges=yes
CapabilityBoundingSet=
PrivateDevices=yes
ProtectSystem=strict
ProtectHome=read-only

[Install]
WantedBy=multi-user.target
"""


def unit_text(command: Iterable[str], user_id: int) -> str:
    return _UNIT.format(name=NAME, user=user_id, command=" ".join(map(_quoted, command)))


def _quoted(word: str) -> str:
    """One argument, in which systemd expands nothing."""
    escaped = "".join(c if c.isprintable() and c not in '\\"' else _bytes_of(c) for c in word)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'


def _bytes_of(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
