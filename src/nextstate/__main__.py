"""The command line as a process: `nextstate`, or `python -m nextstate`."""

import gc


def main() -> None:
    from nextstate.cli import app  # Not above: each worker process imports the console script.

    gc.freeze()  # What is loaded stays. Collecting it at the exit slows every short run.
    app.main()


if __name__ == "__main__":
    main()
