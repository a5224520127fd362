"""Adds backends and the licence to the built frontend in dist/, and zips them as Grafana installs a plugin."""

import argparse
import json
import shutil
import stat
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from servers import ROOT

DIST = ROOT / "dist"
#: Grafana looks for a backend under Go's names for its system.
SYSTEMS = ("linux", "darwin", "windows")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def backend(executable: str, argument: str) -> tuple[str, Path]:
    """Its name in the zip, and the built file."""
    target, _, folder = argument.partition("=")
    parts = target.split("-")
    system = next((part for part in parts if part in SYSTEMS), None)
    if system is None or parts[0] not in ARCHITECTURES:
        raise SystemExit(f"Grafana has no name for the target {target}.")
    suffix = ".exe" if system == "windows" else ""
    return f"{executable}_{system}_{ARCHITECTURES[parts[0]]}{suffix}", Path(folder) / f"{executable}{suffix}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", metavar="TARGET=FOLDER", help="a Rust target and its binaries' folder")
    options = parser.parse_args()
    manifest = json.loads((DIST / "plugin.json").read_text())
    backends = dict(backend(manifest["executable"], each) for each in options.builds)
    for earlier in DIST.glob(f"{manifest['executable']}_*"):
        earlier.unlink()
    for name, built in backends.items():
        shutil.copyfile(built, DIST / name)
        (DIST / name).chmod(0o755)
    shutil.copyfile(ROOT / "LICENSE", DIST / "LICENSE")

    path = ROOT / ".build" / f"{manifest['id']}.zip"
    path.parent.mkdir(exist_ok=True)
    with ZipFile(path, "w") as archive:
        for file in sorted(each for each in DIST.rglob("*") if each.is_file()):
            entry = ZipInfo.from_file(file, manifest["id"] / file.relative_to(DIST))
            # Grafana runs as a user of its own, whatever the builder's umask was.
            entry.external_attr = (stat.S_IFREG | (0o755 if file.name in backends else 0o644)) << 16
            archive.writestr(entry, file.read_bytes(), ZIP_DEFLATED)
    print(path.relative_to(ROOT))


if __name__ == "__main__":
    main()
