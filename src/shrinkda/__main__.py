"""``python -m shrinkda``."""

import sys

from shrinkda.cli import main

if __name__ == "__main__":
    sys.exit(main())
