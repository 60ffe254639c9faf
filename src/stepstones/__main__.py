"""`python -m stepstones`."""

import sys

from stepstones.commands.cli import main

sys.exit(main())
