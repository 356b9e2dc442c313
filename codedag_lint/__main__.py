"""`python -m codedag_lint`."""

from codedag_lint.cli.main import main

raise SystemExit(main())
