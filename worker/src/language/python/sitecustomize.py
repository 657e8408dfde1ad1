"""Does for every Python that an observed call starts what gipsy_observed does for the host.

Python runs this at its start, because the worker has put its folder on PYTHONPATH. That may be any
version of Python, so this uses no newer syntax.
"""

import os
import sys

if sys.version_info >= (3, 8):  # noqa: UP036
    import gipsy_observed

    gipsy_observed.install()

# The installation may have a module of this name too, which takes this one's place.
sys.path.remove(os.path.dirname(__file__))
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this_module
