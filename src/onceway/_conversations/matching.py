"""Compare a history with the steps that the store knows: what is intact, pruned, compacted or edited.

With each accepted reply the store keeps a few hashes of the history that it answered, and none of its text.

- Intact: arguments serialised again, blanks round a message, dropped reasoning, another order of the tools or
  of one batch of results, neighbouring user messages merged, or a blank reply left by a stop.
- Compacted: messages are gone or a summary stands in their place, every remaining reply is ours, and the user
  messages between neighbouring replies are unchanged. If no reply remains, it is a new conversation.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from onceway._conversations.links import STEPS_PER_MARK, Known, Link
from onceway._conversations.results import Results, compare
from onceway._conversations.turns import Turn, size
from onceway._core import keys

# A summary that stands for nothing but the opening messages saves space or says what it is.
_SUMMARY_SAVES = 1024
_SUMMARY = re.compile(r"<[\w-]{0,30}summary[\w-]{0,30}>|\A\W{0,8}summary\b", re.IGNORECASE)


class Match(Struct, frozen=True):
    """A step that answered exactly the replies and user messages that the history has up to some reply."""

    known: Known
    skipped: int  # user messages just before that reply which the site has not seen


class Matcher:
    """Every look-up is by digest, so that many steps with one mark cost no more than their number."""

    def __init__(self, turns: Sequence[Turn], known: Sequence[Known], owner: str) -> None:
        self._turns = turns
        self._counts = Counter(step.mark for step in known)
        self._by_words: dict[tuple[str, str], list[Known]] = defaultdict(list)
        self._by_trail: dict[tuple[str, str], list[Known]] = defaultdict(list)
        self._by_mark: dict[str, list[Known]] = defaultdict(list)
        self._skips: dict[str, set[int]] = defaultdict(set)
        for step in known:
            if step.link.owner == owner:
                self._by_mark[step.mark].append(step)
                self._by_words[step.mark, step.link.seen.words].append(step)
                self._by_trail[step.mark, step.link.seen.trail].append(step)
                if step.link.skipped:
                    self._skips[step.mark].add(step.link.skipped)
        self._spans: dict[str, list[tuple[Turn, Link]]] | None = None

    def ours(self, turn: Turn) -> bool:
        return turn.mark in self._by_mark

    def another_owners(self, turn: Turn) -> bool:
        return not self.ours(turn) and turn.mark in self._counts

    def crowded(self, turn: Turn) -> bool:
        """Whether the store may have left out the very step that gave this reply."""
        return self._counts[turn.mark] == STEPS_PER_MARK

    def exact(self, turn: Turn) -> list[Match]:
        return [
            Match(step, skipped)
            for skipped, words in self._readings(turn)
            for step in self._by_trail.get((turn.mark, keys.digest_of((turn.earlier, words))), ())
            if skipped in (0, step.link.skipped)
        ]

    def sources(self, turn: Turn) -> list[Known]:
        """The steps that may have given this reply, if the history has lost messages but was not edited."""
        intact = [
            step for _, words in self._readings(turn) for step in self._by_words.get((turn.mark, words), ())
        ]
        return intact or [step for step in self._by_mark.get(turn.mark, ()) if _after_a_gap(turn, step.link)]

    def survives(self, turn: Turn) -> bool:
        """Whether there are `sources`, found without listing them where one reply was given many times."""
        if any((turn.mark, words) in self._by_words for _, words in self._readings(turn)):
            return True
        return any(_after_a_gap(turn, step.link) for step in self._by_mark.get(turn.mark, ()))

    def follows_a_cut(self, turn: Turn) -> bool:
        """Whether a summary stands before this reply, or it has never stood so early in a history."""
        moved_up = all(step.link.seen.depth > turn.depth for step in self._by_mark.get(turn.mark, ()))
        return moved_up or any(_summarised(turn, step.link) for step in self.sources(turn))

    def results(self, turn: Turn, link: Link) -> Results:
        """How the results up to `turn` stand to those that were sent to the conversation of `link`."""
        if turn.all_results == link.seen.all_results:
            return Results.SAME
        # Each result went out with one prompt, whose link knows it. Branches may differ: one must agree.
        best: dict[int, Results] = {}
        unchecked = {each.depth for each in self._turns[: turn.depth + 1] if each.texts("tool")}
        for end, earlier in self._in_conversation(link.conversation):
            if end.depth < turn.depth or earlier is link:
                span = self._turns[earlier.seen.since : end.depth + 1]
                found = compare(span, earlier.seen.results)
                best[end.depth] = min(found, best.get(end.depth, found))
                unchecked.difference_update(each.depth for each in span)
        return max([Results.DOUBTFUL if unchecked else Results.PRUNED, *best.values()])

    def _in_conversation(self, conversation: str) -> list[tuple[Turn, Link]]:
        if self._spans is None:
            self._spans = defaultdict(list)
            for turn in self._turns[:-1]:
                for match in self.exact(turn):
                    self._spans[match.known.link.conversation].append((turn, match.known.link))
        return self._spans[conversation]

    def _readings(self, turn: Turn) -> list[tuple[int, str]]:
        """The turn's words as they stand, and without the messages that a recovered reply skipped."""
        shorter = ((count, turn.words_without(count)) for count in sorted(self._skips.get(turn.mark, ())))
        return [(0, turn.words), *((count, words) for count, words in shorter if words)]


def _summarised(turn: Turn, link: Link) -> bool:
    """Whether a summary, or nothing, stands where the messages that `link` answered stood."""
    said = turn.said
    if any(_SUMMARY.search(text) for text in said):
        return True
    shrunk = len(said) < link.seen.user_messages or size(*said) <= link.seen.user_bytes - _SUMMARY_SAVES
    return turn.depth == 0 and shrunk


def _after_a_gap(turn: Turn, link: Link) -> bool:
    lost_replies = link.seen.previous != turn.previous and link.seen.depth >= max(turn.depth, 1)
    return lost_replies or _summarised(turn, link)
