"""The `lossforge-worker` command."""

import argparse
import os
import signal
import sys

from lossforge.errors import LossforgeError, explain_os_error
from lossforge.runtime import logs
from lossforge.runtime.cpu import set_up_pools
from lossforge.runtime.lifeline import signal_after
from lossforge.settings import read_settings


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="lossforge-worker",
        description="Run Lossforge jobs, one at a time. Give it the same LOSSFORGE_* settings as the API. "
        "SIGTERM lets a short job finish; Ctrl-C hands the job back at once.",
    )
    parser.add_argument("--data-dir", help="in place of LOSSFORGE_DATA_DIR")
    parser.add_argument("--check", action="store_true", help="exit with 0 if a worker on this host is alive")
    parser.add_argument("--stop-with-stdin", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until the worker runs, there is nothing to finish.
    if arguments.data_dir:
        os.environ["LOSSFORGE_DATA_DIR"] = arguments.data_dir
    if arguments.stop_with_stdin:  # `lossforge serve` holds the other end, which closes however that process ends.
        signal_after(lambda: os.read(0, 1), signal.SIGINT)

    from lossforge_workers.runner.worker import Worker, alive_on_this_host

    try:
        settings = read_settings()
        logs.configure(settings.log_level)
        if arguments.check:
            sys.exit(0 if alive_on_this_host(settings) else "No worker on this host has shown life lately.")
        set_up_pools(settings.threads)
        Worker(settings).run()
    except LossforgeError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(explain_os_error(error))
