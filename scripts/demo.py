"""Sets everything up, and measures a small language model and a learned simulator side by side."""

from environment import call, prepare

MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
GAMES = ("--games", "bath-tub-water-temperature,bird-life-cycle")
ROWS = (*GAMES, "--limit", "4")
FOLDER = "runs/demo"

if __name__ == "__main__":
    python = prepare("hf")

    def nextstate(*arguments: str) -> None:
        print("\n$ nextstate", *arguments, flush=True)
        call(python, "-m", "nextstate", *arguments)

    learned = f"{FOLDER}/learned.json"
    nextstate("run", MODEL, *ROWS, "--out", f"{FOLDER}/language-model")
    nextstate("learn", "--explore", *GAMES, "--exclude", "builtin", "--out", learned)
    nextstate("run", f"learned:{learned}", *ROWS, "--out", f"{FOLDER}/learned")
    nextstate("report", FOLDER, "--out", f"{FOLDER}/report.html")
    nextstate("report", FOLDER)
