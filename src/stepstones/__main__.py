"""`python -m stepstones`."""

import sys

from stepstones.cli import main

sys.exit(main())
