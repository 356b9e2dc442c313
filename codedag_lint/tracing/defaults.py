"""The defaults of the Python API."""

#: The name of the logger.
PACKAGE_NAME = "codedag"
DEFAULT_MAX_DEPTH = 10
DEFAULT_TRACK_MEMORY = True
#: For `logging.basicConfig`. The package itself configures no logging.
LOG_LEVEL = "INFO"
LOG_FORMAT = "%(asctime)s - %(name)s - %(levelname)s - %(message)s"
