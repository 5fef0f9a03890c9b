"""The `offperf` program."""

import signal


def start() -> None:
    # Until the program has its own handler, Ctrl-C ends it in silence, and not with a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from offperf.cli.main import run

    run()


if __name__ == "__main__":
    start()
