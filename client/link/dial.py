"""A connection to the server that the invite names, and to no other."""

import hashlib
import socket
import ssl

from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from ...protocol import wire
from ...protocol.channel import Channel
from ...protocol.errors import InputError
from ...protocol.invite import PINNED_NAME, Invite

_TIMEOUT = 15.0


def dial(invite: Invite) -> Channel:
    """Raises OSError if it is worth trying again. Nothing is sent until the certificate has been checked."""
    websocket = ClientProtocol(parse_uri(f"wss://{invite.address}{wire.PATH}"), max_size=wire.CHUNK)
    websocket.send_request(websocket.connect())
    return Channel(_pinned_socket(invite), websocket)


def _pinned_socket(invite: Invite) -> ssl.SSLSocket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The fingerprint takes the place of authorities, names and dates, so the clock plays no part.
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = invite.address
    for name in address.host, PINNED_NAME:  # the real name first: firewalls and proxies go by it
        with socket.create_connection((address.host, address.port), _TIMEOUT) as plain:
            try:
                sock = context.wrap_socket(plain, server_hostname=name)
            except ssl.SSLError as error:
                if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                    raise InputError(f"What answers at {address} is not an Umbel server.") from error
                if name == PINNED_NAME and error.reason == "TLSV1_UNRECOGNIZED_NAME":
                    break
                raise
        if hashlib.sha256(sock.getpeercert(binary_form=True) or b"").digest() == invite.fingerprint:
            return sock
        sock.close()
    raise InputError(
        f"The certificate at {address} is not the one in the invite. The invite is for another server, "
        "or something between the two is opening TLS connections."
    )
