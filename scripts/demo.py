"""Sets everything up, and ranks three simulators on a small log and in one of our games."""

from environment import ROOT, call, prepare

FOLDER = ROOT / "runs" / "demo"
MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct --template compact --max-tokens 200"
WORLD = "--world py:../../examples/courier.py:Courier"
GAME = "--games bird-life-cycle"
UNSEEN = "--first-variant 1000 --variants 8"
ON_LOG = "--data courier.jsonl --limit 48"
IN_WORLD = f"{WORLD} {UNSEEN} --rules none"
ROLLOUT = f"{IN_WORLD} --policy solver --horizon 3"
IN_GAME = f"{GAME} --rules none"
TEST_LAYOUTS = "--first-variant 1000000 --variants 3"  # `--exclude builtin` keeps these out.

# The learner and the model's examples get a training part, which holds no test row.
COMMANDS = f"""
data record {WORLD} --episodes 30 --steps 8 --first-variant 1000 --out courier.jsonl
data record {WORLD} --episodes 60 --steps 12 --exclude courier.jsonl --out train.jsonl
learn --data train.jsonl --out courier.json
run {MODEL} --examples train.jsonl --shots 2 {ON_LOG} --out 1-log/model
run learned:courier.json {ON_LOG} --out 1-log/learned
run copy {ON_LOG} --out 1-log/copy
rollout {MODEL} --examples train.jsonl --shots 2 {ROLLOUT} --out 2-rollout/model
rollout learned:courier.json {ROLLOUT} --out 2-rollout/learned
plan learned:courier.json {IN_WORLD} --out 3-plan/learned
data crawl {GAME} --variants 8 --exclude builtin --out bird-train.jsonl
learn --explore {GAME} --exclude builtin --out bird.json
run {MODEL} --examples bird-train.jsonl --shots 1 {IN_GAME} --limit 16 --out 4-game/model
run learned:bird.json {IN_GAME} --limit 16 --out 4-game/learned
run copy {IN_GAME} --limit 16 --out 4-game/copy
rollout learned:bird.json {IN_GAME} {TEST_LAYOUTS} --horizon 10 --out 5-game-rollout/learned
plan learned:bird.json {IN_GAME} {TEST_LAYOUTS} --out 6-game-plan/learned
report . --out report.html
compare 1-log
"""

if __name__ == "__main__":
    python = prepare("hf")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for command in COMMANDS.strip().splitlines():
        print("\n$ nextstate", command, flush=True)
        call(python, "-m", "nextstate", *command.split(), folder=FOLDER)
    print(f"\nOpen {FOLDER / 'report.html'}")
