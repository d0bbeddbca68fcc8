"""Sets everything up, learns a simulator of a real MCP server, and tests it with agents.

It ends with one of the paper's games.
"""

import os

from environment import ROOT, call, prepare

FOLDER = ROOT / "runs" / "demo"
MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct --template compact --rules none --max-tokens 120"
SHOP = "../../examples/shop"
WORLD = f"--world mcp:{SHOP}/world.json"
AGENTS = ",".join(f"py:{SHOP}/agents.py:{name}" for name in ("careful", "hasty", "reckless"))
TASKS = f"--tasks {SHOP}/tasks.jsonl --agents {AGENTS}"
FEW_ROWS = "--data test.jsonl --limit 16"
GAME = "--games bird-life-cycle"

# The learner and the model's examples get a training part, which holds no test row.
COMMANDS = f"""
data record {WORLD} --episodes 20 --steps 15 --first-variant 1000 --out test.jsonl
data record {WORLD} --episodes 50 --steps 30 --exclude test.jsonl --out train.jsonl
learn --data train.jsonl --out shop.json
run {MODEL} --examples train.jsonl --shots 2 {FEW_ROWS} --out 1-replies/model
run learned:shop.json --data test.jsonl --out 1-replies/learned
run copy --data test.jsonl --out 1-replies/copy
transfer learned:shop.json {WORLD} {TASKS} --out 2-transfer
learn --explore {GAME} --exclude builtin --out bird.json
run learned:bird.json {GAME} --rules none --out 3-game/learned
run copy {GAME} --rules none --out 3-game/copy
report . --out report.html
compare 1-replies
"""

if __name__ == "__main__":
    python = prepare("hf,mcp")
    os.environ["PATH"] += f"{os.pathsep}{python.parent}"  # The shop's file asks for python3.
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # More are much slower on a busy machine.
    FOLDER.mkdir(parents=True, exist_ok=True)
    for command in COMMANDS.strip().splitlines():
        print("\n$ nextstate", command, flush=True)
        call(python, "-m", "nextstate", *command.split(), folder=FOLDER)
    print(f"\nOpen {FOLDER / 'report.html'}")
