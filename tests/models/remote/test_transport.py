import gzip
import json
import ssl
import subprocess
import threading
import time
from itertools import chain

import pytest

from nextstate.models.ledger import Ledger, account
from nextstate.models.remote import retry, streams, transport
from nextstate.models.server_notes import read_notes
from nextstate.util.errors import NextstateError, Stopped, Unanswered
from tests.models.helpers import BOTH, ask, ask_all, opened, prompt, rows
from tests.models.stub import Response, Stub, completion, error, events, message, stream

pytestmark = pytest.mark.slow

LONG = "0123456789" * 20_000


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate for loopback, and a server's context that uses it."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=stub -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return str(folder / "cert.pem"), context


@pytest.mark.parametrize("spec", BOTH)
def test_https_works_and_keeps_its_connections(spec, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    with Stub(lambda _: LONG).secured(certificate[1]) as stub:
        results = ask_all(stub, rows(20), spec, concurrency=4)
    assert [reply.text for reply in results.values()] == [LONG] * 20
    assert stub.connections <= 4


def test_a_certificate_that_is_not_trusted_gets_no_request(certificate):
    with Stub().secured(certificate[1]) as stub, pytest.raises(Stopped, match="certificate"):
        ask(stub)
    assert not stub.requests


@pytest.mark.parametrize("framing", ["chunked", "until closed", "gzip"])
def test_every_framing_of_a_reply_is_read(framing):
    def reply(request):
        body = json.dumps(completion(request, LONG).body).encode()
        if framing == "gzip":
            return Response(gzip.compress(body), headers={"Content-Encoding": "gzip"})
        if framing == "until closed":
            return Response(body, headers={"Content-Length": None, "Connection": "close"})
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
        return Response(chunks, headers={"Content-Length": None, "Transfer-Encoding": "chunked"})

    with Stub(fault=reply) as stub:
        assert [r.text for r in ask_all(stub, rows(2), concurrency=1).values()] == [LONG] * 2
    assert len(stub.requests) == 2


def test_a_connection_that_the_server_closed_while_idle_is_no_lost_request(tmp_path):
    with Stub() as stub, opened(stub, folder=tmp_path, price="1,1") as model:
        model.complete(prompt(1))
        stub.hang_up()
        model.complete(prompt(2))
    assert stub.connections == 2
    assert Ledger(tmp_path).lost == 0


def test_a_proxy_from_the_environment_is_used(monkeypatch):
    with Stub(lambda _: "direct") as server, Stub(lambda _: "by proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert ask(server).text == "by proxy"


def test_a_socks_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    with Stub() as stub:
        with Stub() as gone:
            address = gone.url.removesuffix("/v1").removeprefix("http")
        monkeypatch.setenv("all_proxy", f"socks5{address}")
        with pytest.raises(Stopped, match="cannot connect"):
            ask(stub)
        monkeypatch.setenv("all_proxy", f"socks4{address}")
        with pytest.raises(NextstateError, match=r"ALL_PROXY.*socks5://"):
            ask(stub)
    assert not stub.requests


@pytest.mark.parametrize("spec", BOTH)
def test_an_answer_that_takes_longer_than_the_time_out_is_sent_once(spec):
    def slowly(request):
        reply = (message if request.anthropic else completion)(request, "all of it").body
        for event in events(reply):
            yield from [event] * (8 if b"all" in event else 1)
            if b'"all"' in event:
                for _ in range(8):
                    time.sleep(0.2)
                    yield event

    with Stub(fault=lambda request: stream(slowly(request))) as stub:
        assert ask(stub, spec, timeout=1).text == "all" * 16 + " of it"
    assert len(stub.requests) == 1


def test_requests_that_wait_for_a_servers_one_slot_are_sent_once():
    slot = threading.Lock()

    def in_turn(_):
        with slot:
            time.sleep(0.2)

    with Stub(fault=in_turn) as stub:
        results = ask_all(stub, rows(12), timeout=1)
    assert [reply.text for reply in results.values()] == ["{}"] * 12
    assert len(stub.requests) == 12


def drip(piece, pause=0.02):
    while True:
        time.sleep(pause)
        yield piece


WORD = b'data: {"choices": [{"delta": {"content": "%s"}}]}\n\n'


@pytest.mark.parametrize(
    "endless",
    [
        lambda: Response(drip(b" ")),
        lambda: Response(drip(b" "), 500),
        lambda: stream(drip(b": still here\n\n")),
        lambda: stream(drip(WORD % b"")),
        lambda: stream(drip(WORD % b"a")),
        lambda: Response(drip(b" " * 2**16, 0)),
    ],
)
def test_a_reply_that_never_ends_is_given_up_and_not_bought_ten_times(endless, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY", 2**20)
    with Stub(fault=lambda _: endless()) as stub:
        [result] = ask_all(stub, rows(1), timeout=0.1).values()
    assert isinstance(result, Unanswered)
    assert len(stub.requests) == retry.ATTEMPTS_SLOW


def test_a_server_that_answers_nothing_in_time_stops_the_run():
    with Stub(latency=1) as stub, pytest.raises(Stopped, match="--timeout"):
        ask_all(stub, rows(100), timeout=0.1, concurrency=2)
    assert len(stub.requests) <= 10


def test_a_model_that_never_stops_writing_is_cut_off(monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMED", 10_000)
    with Stub(fault=lambda _: stream(drip(WORD % (b"a" * 100), 0))) as stub:
        reply = ask(stub, max_tokens=50)
    assert (reply.ending, len(reply.text)) == ("cut_off", 10_100)


DONE = b"data: [DONE]\n\n"
FAILURES = [
    DONE,
    b'event: error\ndata: {"code": 500, "message": "Reset"}\n\n' + DONE,
    b"event: error\ndata: Reset\n\n" + DONE,
    b'error: {"code": 500, "message": "Compute error."}\n\n' + DONE,
    b'data: {"error": {"message": "Upstream failed"}}\n\n',
    b"",
]


def streams_as(response):
    return lambda request: request.body.get("stream") and response(request)


@pytest.mark.parametrize("failure", FAILURES)
def test_a_stream_that_fails_is_asked_for_unstreamed_and_soon_all_rows_are(failure, tmp_path):
    with Stub(fault=streams_as(lambda _: stream([WORD % b"{", failure]))) as stub:
        results = ask_all(stub, rows(6), concurrency=1, folder=tmp_path)
    assert [reply.text for reply in results.values()] == ["{}"] * 6
    assert ["stream" in r.body for r in stub.requests] == [True, False] * 3 + [False] * 3
    assert list(read_notes(tmp_path).rejected) == ["stream"]


def test_streams_that_fail_now_and_then_are_not_given_up():
    with Stub(fault=streams_as(lambda r: int(r.prompt[-1]) % 2 and stream([DONE]))) as stub:
        ask_all(stub, rows(9), concurrency=1)
    assert sum("stream" in request.body for request in stub.requests) == 9


def test_an_error_that_a_stream_hides_is_read_unstreamed():
    def serve(request):
        if request.body.get("stream"):
            return stream([FAILURES[3]])
        return error(400, "the request exceeds the available context size")

    with Stub(fault=serve) as stub:
        assert ask(stub).ending == "too_long"


@pytest.mark.parametrize("failure", [*FAILURES, None])
def test_what_a_failed_stream_used_is_charged_and_its_rest_may_be(failure, tmp_path):
    def serve(request):
        yield b'data: {"usage": {"prompt_tokens": 1, "completion_tokens": 30}}\n\n'
        yield from drip(b": still here\n\n") if failure is None else [failure]

    with Stub(fault=lambda r: len(stub.requests) == 1 and stream(serve(r))) as stub:
        ask(stub, folder=tmp_path, price="0,100", max_tokens=100, timeout=1)
    paid, maybe_billed = account(tmp_path)
    assert (paid.cost, maybe_billed) == pytest.approx((0.003, 0.007))


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.parametrize(
    "send",
    [
        lambda sent: stream(piece for piece in chain(sent, drip(b": still here\n\n"))),
        lambda sent: stream([*sent, b"data: Bye\n\n"]),
        lambda sent: Response(
            b"".join(sent[:-1]),
            headers=stream([]).headers | {"Content-Length": 9999, "Connection": "close"},
        ),
        lambda sent: Response(b"".join(sent), headers={"Content-Type": "text/plain"}),
        lambda sent: Response(b"".join(sent), headers={"Content-Type": None}),
    ],
)
def test_a_finished_stream_is_kept_however_it_is_labelled_or_closed(spec, send):
    def serve(request):
        return send(events((message if request.anthropic else completion)(request, "word").body))

    with Stub(fault=serve) as stub:
        reply = ask(stub, spec)
    assert (reply.text, reply.usage.output_tokens, len(stub.requests)) == ("word", 1, 1)


def test_a_server_that_labels_its_streams_as_json_is_soon_asked_unstreamed():
    with Stub(fault=streams_as(lambda _: Response(WORD % b"{}" + DONE))) as stub:
        assert {reply.text for reply in ask_all(stub, rows(6), concurrency=1).values()} == {"{}"}
    assert sum("stream" in request.body for request in stub.requests) == 6


def test_an_overloaded_server_is_still_streamed_from():
    busy = b'event: error\ndata: {"error": {"type": "overloaded_error"}}\n\n'
    with Stub(fault=streams_as(lambda _: stream([busy]))) as stub:
        ask_all(stub, rows(5), "anthropic:any", concurrency=1)
    assert sum("stream" in request.body for request in stub.requests) == 5
