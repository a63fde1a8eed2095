"""An exception, as the person who runs the job should see it."""

import importlib
import linecache
import os
import re
import sys
import traceback

_NOT_THE_AUTHORS = os.path.dirname(__file__), importlib.__file__, "<frozen importlib"

# The host cuts longer messages, and the innermost frames are the ones to keep.
_MOST_FRAMES = 12


def keep_sources(folder: str) -> None:
    """A component has no files, so the author's lines are read while it is being built."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None)
        if path and path.startswith(folder + "/"):
            # Without a time of change, an entry is never checked against the file.
            linecache.cache[path] = (0, None, linecache.getlines(path), path)


def describe(error: BaseException) -> str:
    lines = [line.rstrip() for line in traceback.format_exception_only(error)]
    if isinstance(error, SyntaxError):
        lines = [lines[-1], *(re.sub(r'"/\d+/', '"', line) for line in lines[:-1])]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_AUTHORS)]
    if own:
        lines.append("Traceback (most recent call last):")
    for frame in own[-_MOST_FRAMES:]:
        # The build mounts each folder of the import path under a number.
        path = re.sub(r"^/\d+/", "", frame.filename)
        lines.append(f'  File "{path}", line {frame.lineno}, in {frame.name}')
        if frame.line:
            lines.append(f"    {frame.line}")
    if isinstance(error, ModuleNotFoundError):
        remedy = f"add `import {error.name}` at the top of guest.py"
        lines.append(f"A component has only what was imported while it was built: {remedy}")
    if error.__cause__:
        lines.append(f"Caused by {error.__cause__!r}")
    return "\n".join(lines).removeprefix("plimsoll._typed.MismatchError: ")
