"""The Flower `ClientApp` around a `Device`."""

from collections.abc import Callable

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from ..protocol.messages import RECORD
from .device import Device


def client_app(device_for: Callable[[Context], Device], resident: bool = False) -> ClientApp:
    """A `ClientApp` for the devices that `device_for` makes.

    A `resident` device stays in this process between messages. Otherwise, as on a SuperNode or on Ray,
    it is rebuilt each time from `context.state`.
    """
    app = ClientApp()

    @app.train()
    def answer(message: Message, context: Context) -> Message:
        device = device_for(context)
        if not resident and RECORD in context.state:
            device.restore(context.state[RECORD]["state"])  # pyright: ignore[reportArgumentType]
        reply = device.handle(message.content[RECORD])
        if not resident:
            context.state[RECORD] = ConfigRecord({"state": device.dump()})
        return Message(RecordDict({RECORD: ConfigRecord(reply)}), reply_to=message)

    return app
