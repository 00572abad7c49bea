"""The one exception that users are meant to see."""

import reprlib


class BurstError(Exception):
    """Bad input or a bad request. The message names the file, the cause and the remedy."""


def unsupported_sensor(name: str, trait: str) -> BurstError:
    """For red, green and blue in an arrangement that a converter can demosaic."""
    return BurstError(
        f"{name}: its sensor has {trait}, and only Bayer, X-Trans and monochrome sensors can be merged. "
        'Convert the frames with the setting "Linear (demosaiced)" of Adobe DNG Converter.'
    )


def unsupported_colours(name: str) -> BurstError:
    """Converting is no remedy here: a linear DNG keeps the sensor's colours."""
    return BurstError(
        f"{name}: its sensor has colours other than red, green and blue, which cannot be merged. "
        "Leave it out, and develop it in a raw editor."
    )


def unsupported_coding(name: str, coding: str, converter: str = "Adobe DNG Converter") -> BurstError:
    return BurstError(f"{name}: is stored with {coding}, which cannot be decoded. Convert it to DNG with {converter}.")


def wrong_argument(name: str, value: object, wanted: str) -> BurstError:
    return BurstError(f"{name}: {' '.join(reprlib.repr(value).split())} cannot be used. Give {wanted}.")


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind `error`: one that arrives during a compiled call comes out as a SystemError."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
