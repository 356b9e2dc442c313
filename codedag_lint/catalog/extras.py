"""What to tell a user whose install lacks an extra."""

#: pip reads the extra from the installed copy, so this holds after a wheel, a clone or a git URL.
INSTALL_RUNTIME = 'Run `pip install "codedag-lint[runtime]"`.'
