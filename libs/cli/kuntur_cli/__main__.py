"""`python -m kuntur_cli` is `kuntur`."""

import sys

from kuntur_cli.main import main

sys.exit(main())
