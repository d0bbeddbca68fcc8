import gzip
import json
import ssl
import subprocess

import pytest

from nextstate.errors import Stopped
from nextstate.models.ledger import Ledger
from tests.models.helpers import BOTH, ask, ask_all, opened, prompt, rows
from tests.models.stub import Response, Stub, completion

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
