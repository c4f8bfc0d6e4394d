"""The Flower `ClientApp` around a `Device`."""

from collections.abc import Callable

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from ..protocol.messages import RECORD
from .device import Device


def client_app(device_for: Callable[[Context], Device]) -> ClientApp:
    """A `ClientApp` that hands each message to the device that `device_for` gives."""
    app = ClientApp()

    @app.train()
    def answer(message: Message, context: Context) -> Message:
        reply = device_for(context).handle(message.content[RECORD])
        return Message(RecordDict({RECORD: ConfigRecord(reply)}), reply_to=message)

    return app
