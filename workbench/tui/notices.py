"""The notices that show for some seconds in the corner of the screen."""

from textual.notifications import Notification

_SHORTEST_SECONDS = 0.01


class Notice(Notification):
    """A notice that can't freeze the app.

    Textual asks whether a notice has expired, and a moment later starts a timer for the time that is left. If that has
    become negative meanwhile, the timer loops for ever.
    """

    @property
    def time_left(self) -> float:
        return max(super().time_left, _SHORTEST_SECONDS)

    @property
    def has_expired(self) -> bool:
        return super().time_left <= 0
