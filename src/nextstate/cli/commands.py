"""Each command's function and example. Its flags are the options that the function declares."""

from nextstate.cli import learning
from nextstate.cli.command import Command

COMMANDS = {
    "run": Command("run", "run openai:gpt-6.1-terra --data my-log.jsonl --limit 200 --max-cost 2"),
    "score": Command("score", "score answers.jsonl --data official --task action --answer state"),
    "study": Command("study", "study openai:gpt-6-luna --data official --limit 200 --max-cost 10"),
    "probe": Command("probe", "probe openai:gpt-6.1-terra --limit 200 --max-cost 5"),
    "report": Command("report", "report runs --out report.html"),
    "compare": Command("compare", "compare runs/old runs/new runs/other --out ranking.html"),
    "rollout": Command(
        "rollout", "rollout openai:gpt-6.1-terra --games boil-water --horizon 10 --max-cost 1"
    ),
    "plan": Command("plan", "plan oracle --games boil-water,sunburn --replan"),
    "transfer": Command(
        "transfer",
        "transfer learned:rules.json --world mcp:server.json --tasks tasks.jsonl "
        "--agents py:agents:careful,py:agents:hasty",
    ),
    "learn": Command(
        "train",
        "learn --data my-log.jsonl --out rules.json",
        show=learning.show_learned,
        call=learning.learn,
        defaults={"workers": None},
    ),
    "write": Command(
        "write", "write openai:gpt-6.1-terra --data my-log.jsonl --max-cost 2 --out sim.py"
    ),
    "serve": Command(
        "serve", "serve learned:rules.json --data test.jsonl --http 8000", interactive=True
    ),
    "data download": Command("download", "data download"),
    "data crawl": Command(
        "crawl", "data crawl --games boil-water --variants 10 --walks 5 --out rows.jsonl.gz"
    ),
    "data record": Command(
        "record", "data record --world gym:Taxi-v4 --episodes 100 --out taxi.jsonl.gz"
    ),
    "data split": Command("split", "data split rows.jsonl --disjoint --out my-data"),
    "data stats": Command("stats", "data stats rows.jsonl"),
    "data verify": Command("verify", "data verify official"),
    "data export": Command(
        "export", "data export my-data/train.jsonl --limit 2000 --chat --out pairs.jsonl"
    ),
    "data overlap": Command("overlap", "data overlap pairs.jsonl builtin"),
    "rules generate": Command(
        "generate_rules",
        "rules generate openai:gpt-6.1-terra --games boil-water --out my-rules",
        show=learning.show_written,
    ),
    "rules show": Command("show_rules", "rules show rules.json", show=learning.show_rules),
    "rules export": Command(
        "export_rules", "rules export rules.json --out sim.py", show=learning.show_exported
    ),
    "human test": Command(
        "human_test",
        "human test ada --data official --games mix-paint,take-photo --limit 10",
        # Figures halfway would tell which answers were right.
        show=lambda summary, _: [] if summary.unfinished() else summary.blocks(),
    ),
    "human annotations": Command("human_annotations", "human annotations --data official"),
    "games": Command("inspect_games", "games boil-water"),
    "play": Command("play", "play boil-water --variant 3", interactive=True),
}

GROUPS = {
    "data": "Download, make, divide, count, check and export rows of transitions.",
    "rules": "Have a model write a game's rules, or read those that were learned.",
    "human": "How well people do: take the test yourself, or score the paper's annotations.",
}
