"""The command as a process, which Ctrl-C ends quietly from its first line on."""

import signal
import sys


def run() -> None:
    """Run the command line."""
    interrupts = []

    def interrupt(*_: object) -> None:
        interrupts.append(True)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from enoughdata.cli import main

        main()
    except (Exception, KeyboardInterrupt):
        # A library that is interrupted while it is imported may raise an error of any kind.
        if not interrupts:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    run()
