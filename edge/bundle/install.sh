#!/bin/sh
# Installs Umbel as a service. Try: sudo ./install.sh --help
# -B leaves nothing of root's in this folder.
exec "${UMBEL_PYTHON:-/usr/bin/python3}" -IB "$(dirname -- "$0")/bin/umbel" install "$@"
