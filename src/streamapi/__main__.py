"""The `streamapi` program's first steps, before the slow imports."""

import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["serve"] and sys.platform == "linux":
        # A reload that is asked for during the start waits for the server's handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    from streamapi import cli

    cli.main(prog_name="streamapi")


if __name__ == "__main__":
    main()
