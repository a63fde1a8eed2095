"""Prints the packages in a folder that are older than pip would choose if any wheel would do.

The arguments are the version of Python, the folder, and the project's requirements.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import distributions

# pip's own copy, so that nothing more is fetched and versions are compared as pip compares them.
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.utils import canonicalize_name
from pip._vendor.packaging.version import Version

PYTHON, FOLDER, *WANTED = sys.argv[1:]
INSTALLED = {str(canonicalize_name(each.name)): each for each in distributions(path=[FOLDER])}
DRY_RUN = ["install", "--dry-run", "--ignore-installed", "--only-binary=:all:", "--target", FOLDER]


def pip(command: list[str], *arguments: str) -> subprocess.CompletedProcess[str]:
    flags = ["--disable-pip-version-check", "--python-version", PYTHON]
    line = [sys.executable, "-m", "pip", *command, *flags, "--", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def allowed_versions() -> dict[str, SpecifierSet]:
    """What the project and the installed packages ask of each package."""
    allowed: dict[str, SpecifierSet] = {}
    seen: set[tuple[str, str]] = set()
    pending = [(text, "") for text in WANTED]
    while pending:
        text, extra = pending.pop()
        try:
            requirement = Requirement(text)
        except ValueError:
            continue  # A wheel's path, which leaves no choice.
        name, marker = str(canonicalize_name(requirement.name)), requirement.marker
        if name not in INSTALLED or (marker and not marker.evaluate({"extra": extra})):
            continue
        allowed[name] = allowed.get(name, SpecifierSet()) & requirement.specifier
        for own in {"", *requirement.extras}:
            if (name, own) not in seen:
                seen.add((name, own))
                pending += [(each, own) for each in INSTALLED[name].requires or []]
    return allowed


def newest(name: str, allowed: SpecifierSet) -> Version:
    """It builds nothing, though it counts versions that have only their source."""
    listed = re.search("Available versions: (.*)", pip(["index", "versions", "--pre"], name).stdout)
    if not listed:
        sys.exit(f"`pip index versions {name}` lists none; check the index, or upgrade pip")
    return max(map(Version, allowed.filter(listed[1].split(", "))), default=Version("0"))


def has_wheel(name: str, version: Version) -> bool:
    return pip([*DRY_RUN, "--no-deps"], f"{name}=={version}").returncode == 0


@cache
def usual_choice() -> dict[str, Version]:
    """Packages may also hold each other back, and then would do so anywhere."""
    done = pip([*DRY_RUN, "--quiet", "--report=-"], *WANTED)
    if done.returncode != 0:
        sys.exit(done.stderr)
    chosen = [each["metadata"] for each in json.loads(done.stdout)["install"]]
    return {canonicalize_name(each["name"]): Version(each["version"]) for each in chosen}


def main() -> None:
    allowed = allowed_versions()
    names = sorted(name for name in INSTALLED if not INSTALLED[name].read_text("direct_url.json"))
    specifiers = [allowed.get(name, SpecifierSet()) for name in names]
    with ThreadPoolExecutor(4) as pool:
        for name, latest in zip(names, pool.map(newest, names, specifiers), strict=True):
            have = Version(INSTALLED[name].version)
            if latest <= have:
                continue
            if (usual := usual_choice().get(name, have)) > have:
                print(f"  {name}=={have}, as {usual} has compiled code or needs a package that has")
            elif not has_wheel(name, latest):
                print(f"  {name}=={have}, as {latest} has no wheel")


main()
