import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

import nextstate
from nextstate.models.base import Prompt
from nextstate.util.errors import NextstateError
from tests.models.local.support import (
    MODEL,
    PROSE,
    YES_OR_NO,
    backend,
    edit_json,
    save_tiny_model,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=60)


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "my model")


def test_each_prompt_gets_its_own_reply(tiny):
    prompts = {str(n): Prompt((f"Say {-n}",), {"const": n}) for n in range(11)}
    replies = dict(backend(tiny).complete_many(prompts.items()))
    assert {key: reply.text for key, reply in replies.items()} == {key: key for key in prompts}


def test_prompt_and_answer_share_the_context(tiny):
    model = backend(tiny)
    reply = model.complete(Prompt(("Go on.",), {"type": "string", "minLength": 2000}))
    assert (reply.ending, reply.usage.input_tokens + reply.usage.output_tokens) == ("cut_off", 60)
    assert model.complete(Prompt(("word " * 40,))).ending == "too_long"


def test_a_second_run_is_a_new_sample_unless_a_seed_is_given(tiny):
    def samples(**params):
        models = [backend(tiny, temperature=0.8, max_tokens=12, params=params) for _ in range(2)]
        return models[0].identity["seed"], len({model.complete(PROSE).text for model in models})

    assert samples() == (None, 2)
    assert samples(seed=0) == (0, 1)


def test_an_ordinary_model_has_the_identity_of_the_first_release():
    identity = backend(MODEL, device="cpu").identity
    assert len(identity.pop("version")) == 40
    assert identity == {
        "provider": "hf",
        "model": MODEL,
        "dtype": "float32",
        "temperature": 0.0,
        "seed": None,
        "max_tokens": None,
        "decoding": 1,
    }


def test_tokens_are_counted_without_the_weights(folder):
    (folder / "model.safetensors").unlink()
    assert backend(folder).count_tokens("one two three") == 3


def test_identity_holds_what_changes_a_reply_and_nothing_else(folder):
    usual = backend(folder).identity
    assert backend(folder, threads=1, device="cpu", concurrency=2, temperature=0).identity == usual
    changes = [
        {"temperature": 0.5},
        {"temperature": 0.5, "params": {"seed": 1}},
        {"max_tokens": 9},
        {"params": {"dtype": "bfloat16"}},
    ]
    others = [backend(folder, **change).identity for change in changes]
    os.utime(folder / "model.safetensors", (1, 1))
    others.append(backend(folder).identity)
    assert len({json.dumps(identity) for identity in [usual, *others]}) == 6


def test_weights_replaced_during_a_run_are_refused(folder):
    model = backend(folder)
    assert model.identity
    os.utime(folder / "model.safetensors", (1, 1))
    with pytest.raises(NextstateError, match="have changed"):
        model.complete(YES_OR_NO)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"top_p": 0.9}}, "Unknown parameter of hf: models 'top_p'"),
        ({"params": {"seed": "x"}}, "seed must be a whole number"),
        ({"params": {"dtype": "int4"}}, "Unknown dtype 'int4'"),
        ({"params": {"revision": "v2"}}, "is a folder, which has no revision"),
        ({"params": {"revision": 1.10}}, "was read as 1.1, and not as a name"),
        ({"device": "gpu"}, "Unknown device 'gpu'"),
        ({"device": "cuda:99"}, "finds no device cuda:99"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(tiny, options, message):
    with pytest.raises(NextstateError, match=message):
        backend(tiny, **options).complete(YES_OR_NO)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    with pytest.raises(NextstateError, match=r'needs llguidance.*pip install .*"llguidance>='):
        backend(MODEL)


def no_template(folder):
    edit_json(folder / "tokenizer_config.json", lambda config: config | {"chat_template": None})


def torn_weights(folder):
    os.truncate(folder / "model.safetensors", 1000)


def a_weight_missing(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.norm.weight"]
    save_file({name: each.clone() for name, each in weights.items()}, folder / "model.safetensors")


def code_of_its_own(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    edit_json(folder / "config.json", lambda old: old | {"model_type": "own", "auto_map": classes})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (no_template, "has no chat template"),
        (torn_weights, "Could not load the model"),
        (a_weight_missing, "lack 1 weights, such as model.norm.weight"),
        (code_of_its_own, "needs its own Python code"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Could not load the model"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(folder, spoil, message):
    spoil(folder)
    with pytest.raises(NextstateError, match=message) as refusal:
        backend(folder).complete(YES_OR_NO)
    assert "\n" not in str(refusal.value)
    assert not (folder / "ran").exists()


@contextmanager
def serving(handler):
    """The port of a Hub on loopback."""
    with HTTPServer(("127.0.0.1", 0), handler) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub.server_port
        finally:
            hub.shutdown()


def with_hub(port):
    return os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_OFFLINE": "0"}


def identify(name, hub_port):
    """What a fresh process prints when it identifies a model, with this port as its Hub."""
    script = f"""
import sys
from nextstate.util.errors import NextstateError
from nextstate.models.options import ModelOptions
from nextstate.models.local.backend import LocalBackend
try:
    print(LocalBackend({name!r}, ModelOptions(device="cpu")).identity["version"])
except NextstateError as error:
    print(error)
assert "torch" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=with_hub(hub_port), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (0, "", 1)
    return done.stdout.strip()


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_without_a_network_only_a_downloaded_model_is_found(tiny, closed_port):
    assert identify(MODEL, closed_port) == backend(MODEL).identity["version"]
    assert "Could not get the model some/model" in identify("some/model", closed_port)


@pytest.mark.parametrize(
    ("name", "status", "code", "message"),
    [
        ("some/model", 404, "RepoNotFound", "neither a folder nor a repository"),
        ("./no/such/folder", 404, "RepoNotFound", "neither a folder nor a repository"),
        ("some/model", 403, "GatedRepo", "is gated"),
    ],
)
def test_what_the_hub_refuses_is_explained(name, status, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with serving(Hub) as port:
        assert message in identify(name, port)


def test_a_hub_that_fails_after_naming_the_commit_is_not_taken_for_an_empty_model():
    statuses = iter([200])

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(next(statuses, 400))
            self.end_headers()
            self.wfile.write(json.dumps({"id": "some/failing", "sha": "c" * 40}).encode())

    with serving(Hub) as port:
        assert "Could not get the model" in identify("some/failing", port)


@pytest.mark.parametrize("cached", [[], ["config.json", "tokenizer_config.json"]])
def test_a_model_comes_whole_from_a_mirror_that_lists_only_its_main_branch(tiny, tmp_path, cached):
    commit = "c" * 40
    files = {path.name: path.read_bytes() for path in tiny.iterdir()}
    info = {"id": "some/model", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
    pages = {
        f"/some/model/resolve/{at}/{name}": files[name] for name in files for at in ("main", commit)
    }
    pages["/api/models/some/model/revision/main"] = json.dumps(info).encode()

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            page = pages.get(self.path.partition("?")[0], b"")
            self.send_response(200 if page else 404)
            self.send_header("Content-Length", str(len(page)))
            self.send_header("ETag", hashlib.sha256(page).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            return page

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    script = f"""
from huggingface_hub import hf_hub_download
from nextstate.models.local.source import fetch, locate
for name in {cached}:
    hf_hub_download("some/model", name)
print(fetch(locate("some/model", "main"), weights=True))
"""
    with serving(Mirror) as port:
        env = with_hub(port) | {"HF_HUB_CACHE": str(tmp_path)}
        said = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    folder = Path(said.strip())
    assert folder.name == commit
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files


def test_the_samples_of_a_random_world_follow_the_seed(tmp_path):
    model, log = f"hf:{save_tiny_model(tmp_path / 'model')}", tmp_path / "log.jsonl"
    log.write_text(json.dumps({"state": {"n": 0}, "action": "roll", "next_state": {"n": 1}}))

    def draws(seed, out):
        flags = {"random": True, "samples": 2, "max_tokens": 20, "param": {"seed": seed}}
        nextstate.run(model, data=log, out=tmp_path / out, progress=False, **flags)
        return json.loads((tmp_path / out / "answers.jsonl").read_text("utf-8"))["draws"]

    assert draws(0, "a") == draws(0, "b") != draws(1, "c")
    with pytest.raises(NextstateError, match="sample_seed was 0 and is now 1"):
        draws(1, "a")
