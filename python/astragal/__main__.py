"""The `astragal` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The program handles Ctrl-C itself once it has work to save, and until then ends at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["astragal", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
