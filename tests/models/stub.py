"""A loopback server that speaks OpenAI's and Anthropic's wire formats, batches included.

    with Stub(lambda prompt: '{"modified": []}') as stub:
        run("openai:any", "--base-url", stub.url)      # the same URL serves anthropic:any
        assert len(stub.requests) == 3

`fault` is called with each `Request`, and gives None for a normal reply, a `Response`, or `DROP`.
A request with a limit of one token, as a capped run sends first, is cut off there and logged in
`checks`. With `keeps_limit=False`, it is treated like any other.
"""

import itertools
import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import GeneratorType
from urllib.parse import urlsplit

DROP = "drop"
"""Close the connection without a reply."""


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)
    in_flight: int = 1

    @property
    def anthropic(self):
        return "/messages" in self.path

    @property
    def limit(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")

    @property
    def prompt(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def error(status, message="Something went wrong.", code=None, param=None, headers=None):
    """An error in the shape that both providers share."""
    detail = {"message": message, "type": code or "api_error", "code": code, "param": param}
    return Response({"type": "error", "error": detail}, status, headers or {})


def script(*faults):
    """A `fault` function that gives these in turn, and then normal replies."""
    remaining = iter(faults)
    return lambda request: next(remaining, None)


def completion(request, content, finish_reason="stop", usage=None, **message):
    """OpenAI's reply. A token is four characters."""
    counts = {
        "prompt_tokens": len(request.prompt) // 4,
        "completion_tokens": len(content) // 4 if isinstance(content, str) else 1,
    }
    message = {"role": "assistant", "content": content, **message}
    return Response(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {**counts, "total_tokens": sum(counts.values()), **(usage or {})},
        }
    )


def message(request, content, stop_reason="end_turn", usage=None):
    """Anthropic's reply, from a text or a list of blocks."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    counts = {
        "input_tokens": len(request.prompt) // 4,
        "output_tokens": sum(len(block.get("text", "")) for block in blocks) // 4,
    }
    return Response(
        {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": blocks,
            "stop_reason": stop_reason,
            "usage": {**counts, **(usage or {})},
        }
    )


def events(reply):
    """Either provider's reply as a list of server-sent events."""
    if "choices" in reply:
        return _chunks(reply)
    start = {**reply, "content": [], "stop_reason": None}
    sent = [{"type": "message_start", "message": start}]
    for index, block in enumerate(reply["content"]):
        kind = block["type"]
        empty = {"type": kind, kind: ""}
        sent.append({"type": "content_block_start", "index": index, "content_block": empty})
        for piece in (block[kind][:3], block[kind][3:]):
            delta = {"type": f"{kind}_delta", kind: piece}
            sent.append({"type": "content_block_delta", "index": index, "delta": delta})
        sent.append({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": reply["usage"]["output_tokens"], "input_tokens": None}
    delta = {"stop_reason": reply["stop_reason"]}
    sent += [{"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in sent]


def _chunks(reply):
    [choice] = reply["choices"]
    deltas = [
        {name: piece}
        for name, text in choice["message"].items()
        for piece in ((text[:3], text[3:]) if isinstance(text, str) and name != "role" else [text])
    ]
    choices = [[{"delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"delta": {}, "finish_reason": choice["finish_reason"]}])
    chunks = [reply | {"choices": each, "usage": None} for each in choices]
    lines = [*map(json.dumps, chunks), json.dumps(reply | {"choices": []}), "[DONE]"]
    return [f"data: {data}\n\n".encode() for data in lines]


def stream(chunks):
    """A list is sent at once, and a generator piece by piece."""
    body = b"".join(chunks) if isinstance(chunks, list) else chunks
    return Response(body, headers={"Content-Type": "text/event-stream"})


def as_asked(request, response):
    """A normal reply, streamed if the request asks for that."""
    return stream(events(response.body)) if request.body.get("stream") else response


class Stub:
    """`requests` logs every prompt received, also in batches. With a `key`, it is demanded."""

    def __init__(
        self,
        answer=lambda prompt: "{}",
        *,
        fault=None,
        latency=0.0,
        key=None,
        log=True,
        keeps_limit=True,
        port=0,
    ):
        self.answer, self.fault, self.latency, self.key, self.log = answer, fault, latency, key, log
        self.keeps_limit = keeps_limit
        self.requests, self.checks = [], []
        self.in_flight = 0
        self.batches = {}
        self.batches_end = True
        """While this is false, batches stay in progress."""
        self.batch_fault = None
        """Called with (method, path) after a batch route has done its work; like `fault`."""
        self._files = {}
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.stub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def secured(self, context):
        """Serve HTTPS with this `ssl.SSLContext`."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.url.replace("http", "https")
        return self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()

    def hang_up(self):
        """Close every open connection."""
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @property
    def connections(self):
        return self._server.accepted

    @property
    def open_connections(self):
        return len(self._server.connections)

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def handle(self, method, path, headers, body):
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key is not None and given != self.key:
            return error(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        route = urlsplit(path).path
        if method == "POST" and route in ("/v1/chat/completions", "/v1/messages"):
            response = self._reply(Request(path, headers, json.loads(body)), self.latency)
        else:
            response = self._batch_route(method, route.split("/")[2:], headers, body)
            response = (self.batch_fault and self.batch_fault(method, route)) or response
        return response

    def _reply(self, request, latency=0.0):
        if self.keeps_limit and request.limit == 1:
            self.checks.append(request)
            time.sleep(latency)
            if request.anthropic:
                return as_asked(request, message(request, "Well", "max_tokens"))
            return as_asked(request, completion(request, "Well", "length"))
        with self._lock:
            self.in_flight += 1
            request.in_flight = self.in_flight
            if self.log:
                self.requests.append(request)
        try:
            if self.fault and (response := self.fault(request)):
                return response
            time.sleep(latency)
            reply = (message if request.anthropic else completion)(
                request, self.answer(request.prompt)
            )
            return as_asked(request, reply)
        finally:
            with self._lock:
                self.in_flight -= 1

    def _batch_route(self, method, route, headers, body):
        match method, route:
            case "POST", ["files"]:
                head = f"Content-Type: {headers['content-type']}\r\n\r\n".encode()
                parts = BytesParser().parsebytes(head + body).get_payload()
                content = next(p for p in parts if p.get_filename()).get_payload(decode=True)
                return Response({"id": self._save(content), "object": "file"})
            case "GET", ["files", name, "content"]:
                return Response(self._files[name])
            case "POST", ["batches"]:
                return Response(self._show(self._openai_batch(json.loads(body))))
            case "POST", ["messages", "batches"]:
                return Response(self._show(self._anthropic_batch(json.loads(body))))
            case "GET", ["batches"] | ["messages", "batches"]:
                listed = [self._show(batch) for batch in reversed(self.batches.values())]
                return Response({"data": listed, "has_more": False})
            case "GET", ["batches", name] | ["messages", "batches", name] if name in self.batches:
                return Response(self._show(self.batches[name]))
            case "GET", ["messages", "batches", name, "results"]:
                return Response(self._files[name])
        return error(404, "Not found.", "not_found_error")

    def _save(self, content, name=None):
        name = name or f"file-{next(self._numbers)}"
        self._files[name] = content
        return name

    def _openai_batch(self, order):
        """Results come in reverse order. A request that meets DROP has expired."""
        items = [json.loads(line) for line in self._files[order["input_file_id"]].splitlines()]
        good, bad, status = [], [], "completed"
        for item in reversed(items):
            reply = self._reply(Request(item["url"], {}, item["body"]))
            line = {"custom_id": item["custom_id"], "response": None, "error": None}
            if reply is DROP:
                status = "expired"
                bad.append(line | {"error": {"code": "batch_expired", "message": "Expired."}})
            else:
                response = {"status_code": reply.status, "body": reply.body}
                (good if reply.status == 200 else bad).append(line | {"response": response})
        name = f"batch_{next(self._numbers)}"
        self.batches[name] = order | {
            "id": name,
            "object": "batch",
            "created_at": int(time.time()),
            "status": status,
            "output_file_id": self._save(_lines(good)) if good else None,
            "error_file_id": self._save(_lines(bad)) if bad else None,
            "request_counts": {"total": len(items), "completed": len(good), "failed": len(bad)},
        }
        return self.batches[name]

    def _anthropic_batch(self, order):
        results = []
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for item in reversed(order["requests"]):
            reply = self._reply(Request("/v1/messages", {}, item["params"]))
            if reply is DROP:
                result = {"type": "expired"}
            elif reply.status == 200:
                result = {"type": "succeeded", "message": reply.body}
            else:
                result = {"type": "errored", "error": reply.body}
            counts[result["type"]] += 1
            results.append({"custom_id": item["custom_id"], "result": result})
        name = f"msgbatch_{next(self._numbers)}"
        self._save(_lines(results), name)
        self.batches[name] = {
            "id": name,
            "type": "message_batch",
            "created_at": datetime.now(UTC).isoformat(),
            "processing_status": "ended",
            "request_counts": counts,
            "results_url": f"{self.url}/messages/batches/{name}/results",
        }
        return self.batches[name]

    def _show(self, batch):
        if self.batches_end:
            return batch
        if "status" in batch:
            return batch | {"status": "in_progress", "output_file_id": None, "error_file_id": None}
        return batch | {"processing_status": "in_progress", "results_url": None}


def _lines(records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.connections = set()
        self.accepted = 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.connections.add(self.connection)
        self.server.accepted += 1
        with suppress(ConnectionError):  # Clients are killed on purpose.
            super().handle()
        self.server.connections.discard(self.connection)

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        body = self.rfile.read(size)
        whole = len(body) == size and (size or self.command == "GET")
        response = (
            self.server.stub.handle(self.command, self.path, headers, body) if whole else DROP
        )
        if response is DROP:
            self.close_connection = True
            return
        content = response.body
        if isinstance(content, GeneratorType):
            usual = {"Connection": "close"}
        else:
            content = [content if isinstance(content, bytes) else json.dumps(content).encode()]
            usual = {"Content-Length": len(content[0])}
        self.send_response(response.status)
        usual["Content-Type"] = "application/json"
        for name, value in (usual | response.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        for piece in content:
            self.wfile.write(piece)
            self.wfile.flush()

    do_GET = do_POST

    def log_message(self, *_):
        pass
