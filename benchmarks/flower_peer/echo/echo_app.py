"""64 bytes to two nodes and back. The server polls for itself, since `send_and_receive` sleeps for 3 s."""

import os
import time

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

client = ClientApp()
server = ServerApp()


@client.train()
def echo(message: Message, _: Context) -> Message:
    return Message(message.content, reply_to=message)


@server.main()
def main(grid: Grid, context: Context) -> None:
    while len(nodes := list(grid.get_node_ids())) < 2:
        time.sleep(0.1)
    for _ in range(int(context.run_config["trips"])):
        payload, start = os.urandom(64), time.perf_counter()
        out = [Message(RecordDict({"r": ConfigRecord({"data": payload})}), node, "train") for node in nodes]
        waiting = set(grid.push_messages(out))
        while waiting:
            time.sleep(0.05)
            for reply in grid.pull_messages(waiting):
                assert reply.content["r"]["data"] == payload
                waiting.remove(reply.metadata.reply_to_message_id)
        print(f"A round trip took {time.perf_counter() - start} s.")
