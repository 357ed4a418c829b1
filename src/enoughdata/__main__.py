"""``python -m enoughdata``."""

from enoughdata.cli import main

main()
