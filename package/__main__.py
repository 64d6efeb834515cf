"""Lets `python -m threadkeep` run the command line."""

from threadkeep.app.cli import main

if __name__ == "__main__":
    main()
