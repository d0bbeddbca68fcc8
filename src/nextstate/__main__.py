"""`python -m nextstate` is the command line."""

from nextstate.cli.app import main

if __name__ == "__main__":
    main()
