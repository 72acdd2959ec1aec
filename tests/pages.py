"""The code that the README and the manual show."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"


def text(path):
    return path.read_text(encoding="utf-8")


def blocks(page, language):
    """Return a page's fenced code, each block padded so that a traceback gives the line in the page."""
    content = text(page)
    found = re.finditer(rf"^```{language}\n(.*?)^```$", content, re.MULTILINE | re.DOTALL)
    return ["\n" * content.count("\n", 0, match.start(1)) + match[1] for match in found]
