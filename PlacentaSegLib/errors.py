"""The failures that users are meant to see. Each message names the cause and the remedy."""


class PlacentaSegError(Exception):
    exit_status = 1


class InputError(PlacentaSegError):
    """A file, a scribble or an option cannot be used."""

    exit_status = 2


class RefusalError(PlacentaSegError):
    """The input is sound, but no segmentation of it can be trusted."""

    exit_status = 3


class CancelledError(PlacentaSegError):
    """Raised by a progress callback to stop the work."""

    exit_status = 130
