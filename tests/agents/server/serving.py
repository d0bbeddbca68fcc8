"""A server on a thread of this process, and plain requests to it."""

import queue
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

import nextstate
from nextstate.util.parallel import stopping


class Served:
    def __init__(self, url, http):
        self.url, self.http = url, http

    def post(self, query, name="deposit", arguments=None, **options):
        call = {"name": name, "arguments": {"amount": 5} if arguments is None else arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        return self.http.post(f"{self.url}?{query}", json=body, **options)

    def call(self, key, amount=5, name="deposit", variant=0):
        """The reply's text, which begins with "Error" if and only if it is marked as one."""
        answer = self.post(f"episode={key}&variant={variant}", name, {"amount": amount}).json()
        text = answer["result"]["content"][0]["text"]
        assert answer["result"]["isError"] == text.startswith("Error")
        return text

    def end(self, key):
        return self.http.delete(f"{self.url}?episode={key}")


def client():
    return httpx2.Client(
        headers={"Accept": "application/json, text/event-stream"}, trust_env=False, timeout=60
    )


def address(announcement):
    return re.search(r"http://\S+/mcp", announcement)[0]


def balance(amount):
    return f'{{"balance": {amount}}}'


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


@contextmanager
def serving(simulator, **flags):
    said = queue.SimpleQueue()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread, client() as http:
        patch.setattr("nextstate.agents.server.http.tell", said.put)
        running = thread.submit(nextstate.serve, simulator, http=0, **flags)
        running.add_done_callback(lambda _: said.put(None))
        try:
            yield Served(address(said.get() or running.result()), http)
        finally:
            if not running.done():
                stopping.set()
            running.result()
