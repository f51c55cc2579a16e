"""`python -m lockgate`: the same as the `lockgate` command."""

import sys

from lockgate.cli import main

if __name__ == "__main__":
    sys.exit(main())
