"""Each command: its function, an example, and the flags that are its own."""

from pathlib import Path
from typing import Any

from nextstate.cli import flags, learning
from nextstate.cli.command import Subcommand
from nextstate.cli.flags import argument, option

_EPISODES = {"answer": flags.ONE_FORM, "rules": flags.ONE_SOURCE_OF_RULES}
_VARIANTS = {
    "variants": option(int, "Play so many variants of each game."),
    "first_variant": option(int, "Begin with this variant, as to play those never explored."),
}
_ONLY = {
    "task": option(str, "Only these tasks, with commas."),
    "answer": option(str, "Only this answer form: diff or state."),
    "rules": option(str, "Only these sources of rules, with commas."),
}
_MODEL_FILE = argument(Path, "FILE", "A file that `nextstate learn` wrote.")
_WRITER = argument(str, "MODEL", "hf:MODEL, openai:MODEL or anthropic:MODEL.")
_EXCLUDE = option(
    list[str],
    "Never learn from the input of a row here: the data or the log that you will evaluate on. "
    "Repeatable.",
    metavar="DATA",
)
_TEST = option(
    list[str],
    "Leave out steps with the prompt of a row here, or with its change. Repeatable.",
    metavar="DATA",
)
_RULE_FOLDER = option(Path, "The folder to write, for --rules.")

COMMANDS: dict[str, Any] = {
    "run": Subcommand(
        "run",
        "run openai:gpt-6.1-terra --data my-log.jsonl --limit 200 --max-cost 2",
        world=option(str, "The live world of a log, for oracle and for --rules builtin."),
    ),
    "score": Subcommand(
        "score",
        "score answers.jsonl --data official --task action --answer state",
        answers=argument(
            Path,
            "ANSWERS",
            'JSON Lines of {"game", "state_id", "response"}, a provider\'s batch output, a result '
            "file of the authors' scripts, or a run folder to judge again.",
        ),
        task=option(str, "full, action, tick or score. By default each line's own, or else full."),
        answer=option(str, "diff or state. By default each line's own, or else diff."),
        rules=option(str, "The rules that the model was given, as a label: human, llm, none..."),
        verdicts=option(Path, "Write each answer's verdicts to this file, in order."),
        out=option(Path, "Write a run folder, for reports."),
    ),
    "study": Subcommand(
        "study",
        "study openai:gpt-6-luna --data official --limit 200 --max-cost 10",
        rules=option(
            str,
            "human, llm, builtin, none or folders, with commas. By default human,llm,none where "
            "the data has them, otherwise builtin,none.",
        ),
    ),
    "probe": Subcommand(
        "probe",
        "probe openai:gpt-6.1-terra --limit 200 --max-cost 5",
        games=option(str, "Only these games. NAME@LAW=VALUE chooses the altered twin's laws."),
        limit=option(int, "A seeded sample of so many rows of each twin."),
        answer=flags.ONE_FORM,
        rules=option(str, "For games builtin (the default) or none; for a log, a text file."),
        seed=option(int, "The seed of the sample and of the new names."),
    ),
    "report": Subcommand(
        "report",
        "report runs --out report.html",
        folders=argument(list[Path], "DIR...", "Run folders of any kind, or folders of them."),
        out=option(Path, "Write a file: .html, .md, .csv, .tex, or figures in .svg, .pdf, .png."),
        details=option(bool, "Also print the tables by world, action and change."),
        **_ONLY,
    ),
    "compare": Subcommand(
        "compare",
        "compare runs/old runs/new runs/other --out ranking.html",
        folders=argument(
            list[Path], "DIR...", "Runs, rollouts or plans; or one run twice, with --a and --b."
        ),
        out=option(Path, "Also write a report that opens with the ranking, in any of its formats."),
        a=option(str, "Take this condition of A.", "--a", metavar="TASK/ANSWER/RULES"),
        b=option(str, "Take this condition of B.", "--b", metavar="TASK/ANSWER/RULES"),
        flips=option(int, "How many flipped rows to list."),
        **_ONLY,
    ),
    "rollout": Subcommand(
        "rollout",
        "rollout openai:gpt-6.1-terra --games boil-water --horizon 10 --max-cost 1",
        horizon=option(int, "Steps in each episode."),
        policy=option(str, "An episode for each: solver (its path, then random play), random."),
        data=option(str, "Follow the recorded actions of each episode of this log."),
        limit=option(int, "With --data: a seeded sample of so many episodes."),
        **_VARIANTS,
        **_EPISODES,
    ),
    "plan": Subcommand(
        "plan",
        "plan oracle --games boil-water,sunburn --replan",
        budget=option(
            int,
            "The most calls to the simulator in one episode. By default 200,000, or 300 for a "
            "language model.",
            metavar="CALLS",
        ),
        replan=option(bool, "Act, observe, and plan again after a wrong prediction."),
        **_VARIANTS,
        **_EPISODES,
    ),
    "learn": Subcommand(
        learning.learn,
        "learn --explore --games boil-water --exclude builtin --out rules.json",
        shown=learning.show_learned,
        out=option(Path, "The model file to write, for learned:FILE."),
        data=option(str, "Learn from a log, or other recorded rows that --data can name."),
        explore=option(bool, "Learn by playing the games, or a live --world."),
        no_solver=option(bool, "Explore without asking for solutions: search for wins instead."),
        exclude=_EXCLUDE,
        transitions=option(int, "Explored transitions to learn from, in each game. Default: 3000."),
        variants=option(int, "Explore variants 0 to N-1. Default: 100."),
        time_limit=option(
            float, "Stop after this long, with the best model so far.", metavar="SECONDS"
        ),
    ),
    "write": Subcommand(
        "write",
        "write openai:gpt-6.1-terra --data my-log.jsonl --max-cost 2 --out sim.py",
        simulator=_WRITER,
        out=option(Path, "The .py file to write, or for several worlds a folder. For program:."),
        rules=option(
            str,
            "builtin, human, llm, none, a folder or, for a log, a text file. "
            + flags.DEFAULT_RULES,
        ),
        rounds=option(int, "The most requests for each world. A higher number goes on."),
        exclude=_EXCLUDE,
        shots=option(int, "Steps to show at first: by default 3 to 8. 0 for the rules alone."),
    ),
    "data download": Subcommand(
        "download",
        "data download",
        annotations=option(bool, "Also fetch the files of the paper's human study."),
    ),
    "data crawl": Subcommand(
        "crawl",
        "data crawl --games boil-water --variants 10 --walks 5 --out rows.jsonl.gz",
        out=flags.OUT_FILE,
        paths=option(Path, "JSON with each game's commands, to follow in variant 0."),
        walks=option(int, "Random walks to add in each variant."),
        steps=option(int, "The rows of one walk."),
        exclude=_TEST,
        only_walks=option(bool, "Leave out the crawl along the path."),
    ),
    "data record": Subcommand(
        "record",
        "data record --world gym:Taxi-v4 --episodes 100 --out taxi.jsonl.gz",
        out=flags.OUT_FILE,
        episodes=option(int, "How many to play. They take the variants in turn."),
        steps=option(int, "The most in an episode, which also stops when it is done or won."),
        policy=option(
            str,
            "mixed (a solution, with failing commands and random play), solver or random.",
        ),
        exclude=_TEST,
        first_variant=option(int, "Begin with this variant, so that two logs differ."),
        variants=option(int, "Use only so many. By default, a new one for each episode."),
    ),
    "data split": Subcommand(
        "split",
        "data split rows.jsonl --disjoint --out my-data",
        file=argument(Path, "FILE", "A log, or a file of rows."),
        out=option(Path, "The folder for test.jsonl and train.jsonl."),
        per_verb=option(int, "The most dynamic, and static, test rows of a game's verb."),
        disjoint=option(
            bool, "Drop training rows, or episodes, with a test row's input or change."
        ),
        unseen_states=option(
            bool, "Drop training rows that share any state with a test row's input, also for tick."
        ),
        test_share=option(float, "The share of a log's rows to test on. Default: 0.2."),
        zip=option(bool, "Write test.zip and train.zip."),
    ),
    "data stats": Subcommand("stats", "data stats rows.jsonl", data=flags.SOURCE),
    "data verify": Subcommand(
        "verify",
        "data verify official",
        data=flags.SOURCE,
        show=option(int, "How many mismatches to describe."),
    ),
    "data export": Subcommand(
        "export",
        "data export my-data/train.jsonl --limit 2000 --chat --out pairs.jsonl",
        data=flags.SOURCE,
        out=flags.OUT_FILE,
        chat=option(bool, "Write the prompt and the completion as chat messages."),
        exclude=_TEST,
        unique=option(bool, "Leave out lines that repeat a prompt."),
        tokenizer=option(str, "Count tokens as this Hugging Face model does.", metavar="MODEL"),
    ),
    "data overlap": Subcommand(
        "overlap",
        "data overlap pairs.jsonl builtin",
        train=argument(str, "TRAIN", "A log, rows, or a file that `data export` wrote."),
        test=argument(str, "TEST", "A log, rows, builtin or official."),
        task=option(str, "full, action, tick or score."),
    ),
    "rules generate": Subcommand(
        "generate_rules",
        "rules generate openai:gpt-6.1-terra --games boil-water --out my-rules",
        shown=learning.show_written,
        simulator=_WRITER,
        out=_RULE_FOLDER,
    ),
    "rules show": Subcommand(
        "show_rules",
        "rules show rules.json --games boil-water",
        shown=learning.show_rules,
        file=_MODEL_FILE,
    ),
    "rules export": Subcommand(
        "export_rules",
        "rules export rules.json --out learned-rules",
        shown=learning.show_exported,
        file=_MODEL_FILE,
        out=option(Path, "The folder to write, for --rules; or a .pddl file, for a planner."),
    ),
    "human test": Subcommand(
        "human_test",
        "human test ada --data official --games mix-paint,take-photo --limit 10",
        # Figures halfway would tell which answers were right.
        shown=lambda summary, _: [] if summary.unfinished() else summary.blocks(),
        name=argument(str, "NAME", "Who takes the test. Reports show human:NAME."),
        task=option(str, "action, tick or full."),
        port=option(int, "The port on 127.0.0.1; 0 takes a free one."),
        no_browser=option(bool, "Only print the page's address."),
        **_EPISODES,
    ),
    "human annotations": Subcommand(
        "human_annotations",
        "human annotations --data official",
        data=option(str, "official, or a folder in the authors' layout."),
    ),
    "games": Subcommand(
        "inspect_games",
        "games boil-water",
        game=argument(
            str | None, "[GAME]", "A game's name or .py file, to show its task and rules."
        ),
        check=option(bool, "Check the game or the world, or all games. Exit 1 if one has a fault."),
        variants=option(int, "With --check: variants 0 to N-1. By default, 20."),
    ),
    "play": Subcommand(
        "play",
        "play boil-water --variant 3",
        json=False,
        game=argument(str | None, "[GAME]", "A game's name, or its .py file."),
        variant=option(int, "Which start. In our games, 0 is the official layout."),
        changes=option(bool, "Show what each step changed."),
        simulator=option(str, "Play in this simulator's world; departures from the real one show."),
        **_EPISODES,
    ),
}

GROUPS = {
    "data": "Download, make, divide, count, check and export rows of transitions.",
    "rules": "Have a model write a game's rules, or read those that were learned.",
    "human": "How well people do: take the test yourself, or score the paper's annotations.",
}
