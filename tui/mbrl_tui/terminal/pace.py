"""When the link to the terminal can take another frame.

The buffers that fill on a slow link are mostly not ours but sshd's, so writing never blocks.
Instead each frame ends with a request for the terminal's status, and the next waits for the
answer. Where no answer comes, or it comes from tmux and so says nothing of the link beyond,
frames keep to a rate that slow links can carry.
"""

import math

QUESTION = "\x1b[5n"
SAFE_RATE = 32_000  # bytes a second
LOST_AFTER = 10.0  # seconds without an answer
_PROMPT = 0.15  # seconds after a key in which a frame counts as its reply
_REPLIES_IN_FLIGHT = 3
_MOST_OWED = 0.4  # seconds


class Pace:
    """Times are in seconds, on any one clock."""

    def __init__(self, multiplexed: bool) -> None:
        self._multiplexed = multiplexed
        self.answers = False
        self.unanswered = 0
        self._asked_at = self._clear_at = self._prompt_until = -math.inf

    def wait(self, now: float) -> float:
        """How long until a frame may go; infinite if that is up to the terminal."""
        prompted = now < self._prompt_until
        if self.answers and self.unanswered >= (_REPLIES_IN_FLIGHT if prompted else 1):
            return math.inf
        if prompted or (self.answers and not self._multiplexed):
            return 0.0
        return max(self._clear_at - now, 0.0)

    def sent(self, size: int, now: float) -> str:
        """Note a frame of `size` bytes. Returns what to send after it."""
        seconds = size / SAFE_RATE
        self._clear_at = min(max(self._clear_at, now) + seconds, now + max(seconds, _MOST_OWED))
        return self.ask(now) if self.answers else ""

    def ask(self, now: float) -> str:
        self.unanswered, self._asked_at = self.unanswered + 1, now
        return QUESTION

    def ask_again_if_lost(self, now: float) -> str:
        if not self.unanswered or now - self._asked_at < LOST_AFTER:
            return ""
        self.unanswered = 0
        return self.ask(now)

    def answered(self) -> None:
        self.answers, self.unanswered = True, max(self.unanswered - 1, 0)

    def prompt(self, now: float, seconds: float = _PROMPT) -> None:
        """The user has done something, and should not wait to see it."""
        self._prompt_until = now + seconds
