"""`python -m codedag_lint`."""

import os
import sys

# `-m` puts the current folder first, where a linted project's `json.py` would be run as ours.
if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
    del sys.path[0]

from codedag_lint.cli.main import main

raise SystemExit(main())
