import socket
from base64 import b64encode

import pytest

from nextstate.models.options import ModelOptions
from nextstate.models.registry import open_model
from nextstate.util.errors import NextstateError
from tests.models.helpers import BOTH, ask, opened, prompt
from tests.models.stub import Stub, error


@pytest.fixture
def no_connection(monkeypatch):
    """Fails the test before a name is looked up or a socket is made."""
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("It tried to connect."))


@pytest.mark.parametrize("spec", BOTH)
@pytest.mark.usefixtures("no_connection")
def test_a_missing_key_is_refused_before_any_connection(spec):
    variable = spec.removesuffix(":any").upper() + "_API_KEY"
    with pytest.raises(NextstateError, match=f"{variable} is not set") as raised:
        open_model(spec, ModelOptions()).complete(prompt())
    assert raised.value.exit_status == 2


@pytest.mark.parametrize("spec", BOTH)
def test_key_and_url_come_from_the_environment(spec, monkeypatch):
    provider = spec.removesuffix(":any").upper()
    with Stub(key="right") as stub:
        monkeypatch.setenv(f"{provider}_API_KEY", " right\r\n")
        monkeypatch.setenv(f"{provider}_BASE_URL", stub.url + "/")
        assert ask(stub, spec, base_url=None).text == "{}"


@pytest.mark.parametrize("key", ["wrong-0123456789", "wrong", "wrong\nsecret", "wrong…"])
def test_a_bad_key_is_named_but_not_shown(key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with Stub(key="right") as stub, pytest.raises(NextstateError, match="OPENAI_API_KEY") as raised:
        ask(stub)
    assert "wrong" not in str(raised.value)


@pytest.mark.parametrize("spec", BOTH)
def test_secrets_in_the_url_are_sent_but_not_shown(spec):
    def echo(request):
        return error(403, f"{request.path} {request.headers['authorization']} pass/word \x1b[2J")

    with Stub(fault=echo) as stub:
        url = stub.url.replace("//", "//user:pass%2Fword@") + "?key=top%2Bsecret&api-version=2"
        with opened(stub, spec, base_url=url) as model, pytest.raises(NextstateError) as raised:
            model.complete(prompt())
    login = b64encode(b"user:pass/word").decode()
    assert stub.requests[0].headers["authorization"] == f"Basic {login}"
    assert stub.requests[0].path.endswith("?key=top%2Bsecret&api-version=2")
    shown = f"{raised.value} {model.identity}"
    assert not [secret for secret in ("secret", "word", login, "\x1b") if secret in shown]


def test_a_new_key_keeps_the_identity_and_another_deployment_does_not():
    def identity(url):
        return open_model("openai:any", ModelOptions(base_url=url)).identity

    plain = identity("http://127.0.0.1:1/v1?deployment=a")
    assert identity("http://me:new@127.0.0.1:1/v1/?api_key=new&deployment=a") == plain
    assert identity("http://127.0.0.1:1/v1?deployment=b") != plain


def test_a_key_that_is_a_plain_word_does_not_alter_answers(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "empty")
    with Stub(lambda _: '{"cup": "empty"}') as stub:
        assert ask(stub).text == '{"cup": "empty"}'


def test_a_key_among_the_parameters_is_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "0123456789abcdef")
    with pytest.raises(NextstateError, match="Keep the key in OPENAI_API_KEY"):
        open_model("openai:any", ModelOptions(params={"user": "0123456789abcdef"}))
