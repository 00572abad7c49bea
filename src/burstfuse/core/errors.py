"""The one exception that users are meant to see."""


class BurstError(Exception):
    """Bad input or a bad request. The message names the file, the cause and the remedy."""


def unsupported_sensor(name: str, trait: str) -> BurstError:
    return BurstError(
        f"{name}: its sensor has {trait}, and only Bayer, X-Trans and monochrome sensors can be merged. "
        "Convert the frames to linear RGB DNGs first."
    )


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind `error`: one that arrives during a compiled call comes out as a SystemError."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
