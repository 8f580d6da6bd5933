"""When the Harness plugin last reported in. Harness itself only warns if a plugin fails to load."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from onceway._system.files import private_folder, write_private
from onceway._system.home import Home

Profile = Literal["desktop", "web", "headless"]


class Report(Struct, frozen=True):
    profile: Profile
    version: str
    at: datetime


def path(home: Home, profile: Profile) -> Path:
    return home.path / "clients" / f"harness-{profile}.json"


def save(home: Home, report: Report) -> None:
    file = path(home, report.profile)
    private_folder(file.parent)
    write_private(file, msgspec.json.encode(report))


def read(home: Home) -> list[Report]:
    reports = []
    for profile in get_args(Profile):
        with suppress(FileNotFoundError, msgspec.DecodeError):  # the next report replaces a damaged one
            reports.append(msgspec.json.decode(path(home, profile).read_bytes(), type=Report))
    return reports
