"""The package's exceptions and warnings."""

from __future__ import annotations

import json
import os
import re
import sys
import warnings
from typing import Any


class Error(Exception):
    """Why a solve has failed.

    `path` and `line` are the place to blame, if there is one, and `settings` names those that are wrong or may help.
    `result` holds what was found all the same, such as the nearest point of a search whose constraints cannot be met.
    """

    path: str | None = None
    line: int | None = None
    settings: tuple[str, ...] = ()
    result: Any = None


class SettingError(Error, ValueError):
    """A setting is unknown, missing, out of range, or does not go with another."""


class InputError(Error, ValueError):
    """A file or an array cannot be read, or describes no valid problem."""


class AmbiguousError(InputError):
    """A file can be read in two ways, and a setting has to say which is meant."""


class NoAnswerError(Error, ArithmeticError):
    """The problem has no answer, or none can be reached within the settings."""


class DeviceError(Error, RuntimeError):
    """A device, or a library that it needs, cannot be used."""


class OutOfMemoryError(Error, MemoryError):
    """A device has too little memory."""


class WriteError(Error, OSError):
    """A result or a checkpoint cannot be written."""


class TraceError(Error, TypeError):
    """A line of a kernel cannot be turned into code for the devices."""


class KernelError(Error, RuntimeError):
    """An item of a kernel has failed while it ran."""


class Note(UserWarning):
    """A remark on the inputs or the results. Its `kind` is input, setting, accuracy, device or output."""

    kind = ""


_KINDS: dict[str, type[Error]] = {
    "setting": SettingError,
    "input": InputError,
    "ambiguous": AmbiguousError,
    "no_answer": NoAnswerError,
    "device": DeviceError,
    "out_of_memory": OutOfMemoryError,
    "write": WriteError,
}


def keyword(setting: str) -> str:
    """The Python name of a setting."""
    return "from_" if setting == "from" else setting


def spelled(message: str) -> str:
    """A message in which settings are spelled as keyword arguments."""

    def spell(mention: re.Match[str]) -> str:
        name, value = keyword(mention[1]), mention[2]
        if value is None:
            return f"`{name}`"
        is_plain = value.isupper() or value.replace(".", "", 1).isdigit()
        return f"`{name}={dict(yes=True, no=False).get(value, value if is_plain else repr(value))}`"

    return re.sub("‹([a-z_0-9]+)(?:=([^›]*))?›", spell, message)


def of_fields(fields: dict[str, Any]) -> Error:
    """The exception for one of the solvers' errors."""
    error = _KINDS.get(fields["kind"], Error)(spelled(fields["message"]))
    error.path, error.line, error.settings = fields["path"], fields["line"], tuple(map(keyword, fields["settings"]))
    return error


def of_json(text: str) -> Error:
    """As `of_fields`, for the compiled part of the package."""
    return of_fields(json.loads(text))


def is_worth_a_warning(kind: str) -> bool:
    """That the CPU is used is worth one only where there is a GPU."""
    return kind != "run" and (kind != "device" or os.path.exists("/dev/nvidiactl"))


def warn(message: str, kind: str) -> None:
    """Issues a note as from the line that has called the package."""
    note, level, frame = Note(message), 1, sys._getframe()
    note.kind = kind
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(note, stacklevel=level)
