"""All that differs between Linux, macOS and Windows, in one module for each topic.

No other code asks which system it runs on, and `make lint` checks that.
"""

import sys

# Code that calls what only one system has compares `sys.platform` itself, as mypy understands nothing else.
IS_WINDOWS = sys.platform == "win32"
