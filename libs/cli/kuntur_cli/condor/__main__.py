"""What the scripts of `kuntur shims` start. Scripts outlive upgrades, so this module stays."""

import sys

from kuntur_cli.condor import main

sys.exit(main(sys.argv[1:]))
