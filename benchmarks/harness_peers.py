"""The clients that harness.py measures beside ours. It runs in the peers' own environment.

    python harness_peers.py CLIENT URL PROMPTS.jsonl FOLDER CONCURRENCY

Each gets finished prompts.
"""

import asyncio
import json
import os
import socket
import sys
from pathlib import Path

MODEL = "stub"


def read(path):
    with Path(path).open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def ask_together(ask, prompts, concurrency):
    rows = read(prompts)

    async def work():
        for row in rows:
            assert await ask([{"role": "user", "content": row["input"]}])

    async def everything():
        await asyncio.gather(*(work() for _ in range(concurrency)))

    asyncio.run(everything())


def bare_sdk(url, prompts, folder, concurrency):
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=url)

    async def ask(messages):
        reply = await client.chat.completions.create(model=MODEL, messages=messages)
        return reply.choices[0].message.content

    ask_together(ask, prompts, concurrency)


def bare_anthropic_sdk(url, prompts, folder, concurrency):
    from anthropic import AsyncAnthropic

    client = AsyncAnthropic(base_url=url.removesuffix("/v1"), api_key="none")

    async def ask(messages):
        reply = await client.messages.create(model=MODEL, messages=messages, max_tokens=4096)
        return reply.content[0].text

    ask_together(ask, prompts, concurrency)


def bare_sdk_threads(url, prompts, folder, concurrency):
    from concurrent.futures import ThreadPoolExecutor

    from openai import OpenAI

    client = OpenAI(base_url=url)

    def work(row):
        messages = [{"role": "user", "content": row["input"]}]
        return client.chat.completions.create(model=MODEL, messages=messages).choices[0].index

    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(work, read(prompts)))


def lm_eval_task(prompts):
    return {
        "task": "states",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": prompts}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "input",
        "doc_to_target": "target",
        "generation_kwargs": {"until": [], "max_gen_toks": 4096},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }


def lm_eval(url, prompts, folder, concurrency):
    """Its command line, set to do what ours does: keep every answer, and be able to resume."""
    from lm_eval.__main__ import cli_evaluate

    tasks = Path(folder, "tasks")
    tasks.mkdir()
    (tasks / "states.yaml").write_text(json.dumps(lm_eval_task(prompts)))
    model = f"model={MODEL},base_url={url}/chat/completions,num_concurrent={concurrency}"
    sys.argv = [
        *("lm_eval", "--model", "local-chat-completions", "--model_args", model),
        *("--include_path", str(tasks), "--tasks", "states", "--apply_chat_template"),
        *("--use_cache", f"{folder}/cache", "--log_samples", "--output_path", f"{folder}/out"),
    ]
    cli_evaluate()


def lm_eval_stripped(url, prompts, folder, concurrency):
    """Its library at its leanest: no index of tasks, no cache, and nothing written."""
    import lm_eval
    from lm_eval.tasks import TaskManager

    lm_eval.simple_evaluate(
        "local-chat-completions",
        {"model": MODEL, "base_url": f"{url}/chat/completions", "num_concurrent": concurrency},
        tasks=[lm_eval_task(prompts)],
        task_manager=TaskManager(include_defaults=False),
        apply_chat_template=True,
        bootstrap_iters=0,
    )


def inspect(url, prompts, folder, concurrency):
    import inspect_ai
    from inspect_ai.dataset import json_dataset
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate

    [log] = inspect_ai.eval(
        inspect_ai.Task(dataset=json_dataset(prompts), solver=generate(), scorer=match()),
        model=f"openai-api/openai/{MODEL}",
        model_base_url=url,
        max_connections=concurrency,
        log_dir=folder,
        display="none",
        ctl_server=False,
    )
    assert log.status == "success", log.error


def stay_on_this_machine(folder):
    """Some peers fetch tokenizers or report their use. Here they may look up only loopback."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **named):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise OSError(f"The benchmark does not connect to {host}.")
        return look_up(host, *rest, **named)

    socket.getaddrinfo = loopback_only
    os.environ.update(
        HF_HUB_OFFLINE="1",
        HF_DATASETS_OFFLINE="1",
        HF_HOME=folder,
        XDG_DATA_HOME=folder,
        XDG_CACHE_HOME=folder,
        AWS_EC2_METADATA_DISABLED="true",
        OPENAI_API_KEY="none",
    )


CLIENTS = {
    "bare SDK": bare_sdk,
    "bare Anthropic SDK": bare_anthropic_sdk,
    "bare SDK, threads": bare_sdk_threads,
    "lm-evaluation-harness": lm_eval,
    "lm-evaluation-harness, storing nothing": lm_eval_stripped,
    "Inspect": inspect,
}

if __name__ == "__main__":
    name, url, prompts, folder, concurrency = sys.argv[1:]
    stay_on_this_machine(folder)
    CLIENTS[name](url, prompts, folder, int(concurrency))
