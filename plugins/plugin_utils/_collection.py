"""Where the collection is installed, and which release it is."""

from __future__ import annotations

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def version() -> str:
    manifest = ROOT / "MANIFEST.json"  # Galaxy puts this in place of galaxy.yml
    if manifest.exists():
        return str(json.loads(manifest.read_text())["collection_info"]["version"])
    return str(re.findall(r"(?m)^version: (\S+)", (ROOT / "galaxy.yml").read_text())[0])
