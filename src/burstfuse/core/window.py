"""Rectangles of pixels."""

from typing import NamedTuple


class Window(NamedTuple):
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    def grown(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def snapped(self, multiple: int) -> "Window":
        """The smallest window around this one whose edges lie on multiples of `multiple`."""
        top, left = self.top // multiple * multiple, self.left // multiple * multiple
        bottom, right = (-(-end // multiple) * multiple for end in (self.top + self.height, self.left + self.width))
        return Window(top, left, bottom - top, right - left)

    def overlap(self, other: "Window") -> "Window":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        return Window(top, left, bottom - top, min(self.left + self.width, other.left + other.width) - left)

    def divided(self, pitch: int) -> tuple[slice, slice]:
        """Where this window lies in an array with one entry for every `pitch` pixels."""
        bottom, right = self.top + self.height, self.left + self.width
        return slice(self.top // pitch, -(-bottom // pitch)), slice(self.left // pitch, -(-right // pitch))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)
