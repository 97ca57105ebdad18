"""The library's remedies speak of options, commands and coordinates. These are the same for someone at the panel."""

import re
from collections.abc import Sequence

_REMEDIES = {
    r"Give its position in RAS[^.]*\.": "Click it again.",
    r"Give a model made by [^.]*\.": "Choose another model under Advanced, or clear that field for the shipped one.",
    r"Install it with 'pip install torch'\.": "Choose the device cuda or mps under Advanced to be offered it.",
    r"Install it with 'pip install \w+', or use scribbles with the guide none\.": "Scribbles work without it.",
    r"Choose the (device [\w ]+|guide \w+)\.": r"Choose the \1 under Advanced.",
    r", or choose with --[^.]*": "",
    r" (with|by) --[a-z-]+( [A-Z.]+\b)*": "",
    r"(?<=[.:] )[^.:]*( --[a-z]|'placentaseg [a-z])[^.]*\.": "",
}


def for_the_panel(message: str) -> str:
    for pattern, remedy in _REMEDIES.items():
        message = re.sub(pattern, remedy, message)
    return message.strip()


def with_view_names(message: str, names: Sequence[str]) -> str:
    """The library counts views, and the panel's user knows them by name."""
    if not re.search(r"[Vv]iews? \d", message):
        return message
    key = ", ".join(f"{number} is '{name}'" for number, name in enumerate(names, 1))
    return f"{message} (View {key}.)"
