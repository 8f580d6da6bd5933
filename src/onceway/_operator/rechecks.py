"""Judge a stopped attempt's reply again, with today's decoder. Nothing here generates."""

from collections.abc import Sequence
from typing import cast

from msgspec import Struct, structs

from onceway._accounts import lookups, pauses
from onceway._core import histories, jsonio, keys
from onceway._core.errors import Problem, Stop
from onceway._core.events import Event, Finished, Located, Lost
from onceway._core.prompts import Cursor
from onceway._core.scrub import MASK
from onceway._core.states import OPEN, Purpose, State
from onceway._engine import outcomes, receipts, toolsets
from onceway._engine.receipts import Receipt
from onceway._engine.verdicts import StoredReply, verdict
from onceway._providers.account import AccountProvider, HasHistory, Sent
from onceway._store import attempts, bodies, events, steps
from onceway._store.attempts import Attempt
from onceway._store.bodies import Evidence
from onceway._store.database import Tx
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._wire import kept


class Record(Struct, frozen=True):
    """All that the store has on a rejected or unknown attempt, verified."""

    attempt: Attempt
    receipt: Receipt
    catalogue: Catalogue
    held: StoredReply | None
    evidence: Evidence | None

    @property
    def sent(self) -> Sent:
        return lookups.recorded(self.attempt, self.receipt, bool(self.catalogue.tools))

    def judge(self, held: StoredReply, cursor: Cursor | None = None) -> "Finding":
        return Finding(
            self.attempt, held, verdict(held, self.receipt.contract, self.catalogue, self.attempt.id), cursor
        )


class Finding(Struct, frozen=True):
    attempt: Attempt
    held: StoredReply
    verdict: Accepted | Rejected
    cursor: Cursor | None


def read(tx: Tx, attempt: Attempt) -> Record:
    if attempt.state not in (State.REJECTED, State.UNKNOWN):
        raise _cannot(
            attempt, f"it is {attempt.state}, and only a rejected or unknown one has a reply to recover"
        )
    if attempt.state is State.UNKNOWN and attempt.purpose is Purpose.CONTINUATION:
        raise _cannot(attempt, "its reply would be only the rest of another")
    _check_still_owed(tx, attempt)
    body, evidence = bodies.body(tx, attempt.id), bodies.evidence(tx, attempt.id)
    try:
        receipt = receipts.of(attempt)
        catalogue = toolsets.stored(bodies.catalogue(tx, receipt.catalogue) or b"")
    except ValueError:
        raise _cannot(attempt, "its receipt is missing or cannot be read") from None
    sealed = [(body.seal, body.raw)] if body else []
    sealed += [(evidence.seal, evidence.data)] if evidence else []
    same_tools = keys.digest_of(catalogue.tools) == receipt.catalogue
    if not (
        same_tools and _same_request(tx, attempt, receipt) and all(_intact(attempt, *each) for each in sealed)
    ):
        raise _cannot(attempt, "its evidence or its receipt has changed since it was stored")
    return Record(attempt, receipt, catalogue, jsonio.load(body.raw, StoredReply) if body else None, evidence)


def offline(record: Record, site: AccountProvider | None) -> Finding:
    """The stored reply; and if that fails on an account, the stored stream, parsed again."""
    finding = record.judge(record.held) if record.held else None
    if finding and isinstance(finding.verdict, Accepted):
        return finding
    evidence = record.evidence
    # A stream in which something was masked no longer holds the values that the model wrote.
    usable = evidence and not evidence.truncated and MASK.encode() not in evidence.data
    if site and evidence and usable and record.attempt.code != pauses.LOOPED:
        try:
            return from_events(record, site.reread(evidence.data, record.sent))
        except Lost:
            pass
    if finding:
        return finding
    if record.attempt.state is State.REJECTED:
        raise _cannot(record.attempt, "its reply has been pruned")
    fetch = (
        f" `onceway recheck {record.attempt.id} --fetch` looks for it on the site."
        if isinstance(site, HasHistory)
        else ""
    )
    raise _cannot(record.attempt, "its stream was cut before the reply ended", fetch)


def from_events(record: Record, found: Sequence[Event]) -> Finding:
    cursors = [event.cursor for event in found if isinstance(event, Located)]
    match found:
        case [*_, Finished(raw)]:
            held = structs.replace(record.held, raw=raw) if record.held else StoredReply(raw)
            return record.judge(held, cursors[-1] if cursors else None)
    raise Lost("the site gave no reply")


def apply(tx: Tx, finding: Finding, now: float) -> Attempt:
    """It lifts no pause and refunds nothing."""
    attempt = attempts.get(tx, finding.attempt.id)
    if attempt.state is not finding.attempt.state:
        raise _cannot(attempt, f"it has become {attempt.state} meanwhile")
    _check_still_owed(tx, attempt)
    events.append(tx, now, attempt.provider, "recheck", attempt.id)
    if finding.cursor:
        attempts.locate(tx, attempt.id, finding.cursor.conversation, finding.cursor.message)
        attempt = attempts.get(tx, attempt.id)
    if attempt.state is State.UNKNOWN:
        attempt = outcomes.receive(tx, attempt, finding.held, now)
    if isinstance(finding.verdict, Accepted):
        return outcomes.accept(tx, attempt, finding.verdict, now)
    if attempt.state is State.RECEIVED:  # it was counted when it was found unknown
        pauses.on_end(tx, attempt := outcomes.reject(tx, attempt, finding.verdict, now, counts=False), now)
    return attempt


def _intact(attempt: Attempt, seal: str, data: object) -> bool:
    # An edit by hand can leave text in a column of bytes.
    both_bytes = isinstance(data, bytes) and isinstance(attempt.receipt, bytes)
    return both_bytes and seal == bodies.seal(attempt.receipt, cast(bytes, data))


def _same_request(tx: Tx, attempt: Attempt, receipt: Receipt) -> bool:
    """The step keeps one request. Another of its attempts may have had the same history in other bytes."""
    request = bodies.request(tx, attempt.step)
    try:
        if not request or keys.digest(request.body) == receipt.request_hash:
            return True
        history = histories.trail(kept.read(request.wire, request.body).messages)[-1]
    except (Stop, TypeError):
        return False
    return history == steps.get(tx, attempt.step).history


def _check_still_owed(tx: Tx, attempt: Attempt) -> None:
    latest = attempts.get(tx, steps.get(tx, attempt.step).attempt)
    if latest.state in (*OPEN, State.ACCEPTED):
        raise _cannot(attempt, f"its step has gone on with attempt {latest.id}, which is {latest.state}")


def _cannot(attempt: Attempt, why: str, more: str = "") -> Problem:
    onward = f"`onceway continue {attempt.id}` shows the way on."
    return Problem(f"Attempt {attempt.id} cannot be recovered: {why}.{more} {onward}")
