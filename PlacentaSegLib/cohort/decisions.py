"""A reviewer's decision on a case. It holds for the outline that she saw, and lapses when that changes."""

import json
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from ..io.atomic import make_folder, write_text
from .fingerprints import file_digest
from .layout import CaseFiles
from .state import BY_BYTES, Outcome

FORMAT_VERSION = 1
ACCEPTED, EXCLUDED, UNDECIDED = "accepted", "excluded", ""
LONGEST_NOTE = 2000


@dataclass(frozen=True)
class Decision:
    decision: str = UNDECIDED
    note: str = ""
    outline: str | None = ""
    """The `Outcome.outline` that it is about. None until the `corrected` files that came with it are measured."""
    time: float = field(default_factory=time.time)
    corrected: dict[str, str] = field(default_factory=dict)
    """Each file's checksum, by its path within the batch's folder."""

    def __post_init__(self) -> None:
        if self.decision not in (ACCEPTED, EXCLUDED, UNDECIDED):
            raise InputError(f"There is no decision {self.decision!r}. Give '{ACCEPTED}', '{EXCLUDED}' or none.")
        if not isinstance(self.note, str) or len(self.note) > LONGEST_NOTE:
            raise InputError(f"A note is text of at most {LONGEST_NOTE} characters. Shorten it.")

    def holds_for(self, outcome: Outcome, folder: Path) -> bool:
        if self.decision == ACCEPTED and outcome.status != "ok" and not outcome.out_of_date:
            return False
        if self.outline is None:
            return all(file_digest(folder / file) == digest for file, digest in self.corrected.items())
        if self.outline.startswith(BY_BYTES) and outcome.segmentation:
            return self.outline == f"{BY_BYTES}{file_digest(outcome.segmentation)}"
        return self.outline == outcome.outline and not outcome.out_of_date


def read_decision(files: CaseFiles) -> Decision:
    if not files.decision.exists():
        return Decision(time=0)
    try:
        saved = json.loads(files.decision.read_bytes())
        if saved.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{files.decision} was written by a later PlacentaSeg. Update PlacentaSeg.")
        return Decision(**saved)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{files.decision} cannot be read. Restore it, or delete it and decide again.") from error


def write_decision(decision: Decision, path: Path) -> None:
    make_folder(path.parent)
    write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(decision)}, indent=1), path)


def settle(files: CaseFiles, earlier: Outcome, outcome: Outcome) -> None:
    """Ties a decision that knew its outline only as files to the contents that these have now proved to hold."""
    try:
        decision = read_decision(files)
    except InputError:
        return  # it is reported where it is shown
    if decision.outline is None or decision.outline.startswith(BY_BYTES):
        holds = decision.holds_for(outcome, files.folder) and earlier.inputs in ("", outcome.inputs)
        write_decision(replace(decision, outline=outcome.outline if holds else "changed", corrected={}), files.decision)


def read_saved_decisions(path: Path) -> dict[str, Decision]:
    """By case, from the file that the index page saves."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved from a later PlacentaSeg's index. Update PlacentaSeg.")
        return {
            each["case"]: Decision(each["decision"], each["note"], str(each["outline"]), float(each["time"]))
            for each in saved["decisions"]
        }
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a whole file of decisions. Save it again from the index page.") from error
