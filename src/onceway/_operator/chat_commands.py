"""The operator's actions as slash commands: each is given what was typed, and answers in ready text."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from onceway._accounts import allowances, stops
from onceway._core.errors import Problem
from onceway._core.wording import printable
from onceway._operator import chat_text
from onceway._operator.chat_text import bullets, paragraphs
from onceway._operator.operator import Operator
from onceway._operator.remedies import Remedy
from onceway._operator.reports import budgets
from onceway._pricing.report import Sums, figures
from onceway._providers.allowance import AccountSettings
from onceway._store import accounts, attempts, sessions
from onceway._store.database import Tx
from onceway._system import release

CONFIRM = "CONFIRM"
_GO_ON = 'Send any message, such as "continue", to go on. For a goal, type /goal resume.'


class Typed(Struct, frozen=True, kw_only=True):
    session: str
    version: str  # the plugin's
    input: str = ""
    shown: tuple[str, str] | None = None  # as this command's last answer in this session gave it

    @property
    def confirmed(self) -> bool:
        return self.input.split()[-1:] == [CONFIRM]

    @property
    def name(self) -> str:
        return " ".join(self.input.split()[: -1 if self.confirmed else None])


class Said(Struct, frozen=True):
    text: str
    shown: tuple[str, str] | None = None  # what a CONFIRM would agree to: its subject, and its state
    link: str | None = None  # to be opened in the default browser


async def status(operator: Operator, typed: Typed) -> Said:
    version = release.version()
    versions = f"The bridge is running: onceway {version}, plugin {printable(typed.version)}."
    if version != typed.version:
        versions += " To update the plugin, run `onceway setup harness` again and restart Harness."
    rows = await operator.store.run(sessions.spend, typed.session)
    spend = chat_text.spend([figures(Sums._make(tuple(row)[3:]), row[1]) for row in rows])
    pauses = [
        f"{each.provider} ({each.pause_code}). {stops.why_paused(each)}"
        for each in await operator.store.run(accounts.paused)
    ]
    remedy = await operator.remedy(session=typed.session)
    return Said(
        paragraphs(
            versions,
            spend,
            bullets("Paused (/bridge-resume lifts a pause):", pauses) if pauses else "No provider is paused.",
            chat_text.standing(remedy) if remedy else "This session has no stop.",
            "To go on, type /bridge-continue." if remedy and remedy.actions else "",
        )
    )


async def budget(operator: Operator, typed: Typed) -> Said:
    now = operator.clock.now()
    found = (await operator.store.run(budgets.report, operator.providers(), now)).providers
    if typed.name and typed.name not in found:
        raise Problem(f"No provider named {printable(typed.name)} is on. These are: {', '.join(found)}.")
    parts = [chat_text.budget(name, each, now) for name, each in found.items() if typed.name in ("", name)]
    return Said(paragraphs(*parts, "To change a limit, run `onceway budget set PROVIDER` in a terminal."))


async def budget_reset(operator: Operator, typed: Typed) -> Said:
    if typed.confirmed and typed.shown and typed.name in ("", typed.shown[0]):
        try:
            return Said(await operator.reset(*typed.shown))
        except Problem as problem:
            again = f"Run `onceway budget reset {typed.shown[0]}`"
            raise Problem(str(problem).replace(again, "Type /bridge-budget-reset")) from None
    names = [name for name, each in operator.providers().items() if isinstance(each, AccountSettings)]
    if not names:
        raise Problem("No account provider is on, and only an account has counters to reset.")
    provider, now = await _meant(operator, typed, names, "/bridge-budget-reset"), operator.clock.now()
    allowance = operator.account(provider).budget
    counters, revision = await operator.store.run(allowances.before_reset, provider, allowance, now)
    text = paragraphs(
        bullets(f"Nothing is reset yet. {provider} has used:", chat_text.counters(counters, now)),
        f"To set these to zero, type /bridge-budget-reset {CONFIRM} within a minute. "
        "The site's own limits do not change.",
    )
    return Said(text, (provider, revision))


async def resume(operator: Operator, typed: Typed) -> Said:
    paused = [each.provider for each in await operator.store.run(accounts.paused)]
    if not paused and not typed.name:
        return Said("No provider is paused.")
    done = await operator.resume(await _meant(operator, typed, paused, "/bridge-resume"))
    remedy = await operator.remedy(session=typed.session)
    held = "This session still has a stop. Type /bridge-continue." if remedy and remedy.actions else _GO_ON
    return Said(paragraphs(done, held))


async def continue_(operator: Operator, typed: Typed) -> Said:
    """Typing it confirms what the session's stop has told of. Anything else is shown first."""
    if typed.name:
        raise Problem(
            f"Nothing was done. Type /bridge-continue alone, or with {CONFIRM} when it asks for that."
        )
    if not (remedy := await operator.remedy(session=typed.session)):
        paused = await operator.store.run(accounts.paused)
        return Said(f"This session has no stop.{' To lift a pause, type /bridge-resume.' if paused else ''}")
    stop, shown = f"The stop: {chat_text.stop(remedy)}", (remedy.attempt, " ".join(map(str, remedy.actions)))
    recovered = any(action.verb == "recheck" for action in remedy.actions)
    agreed = typed.confirmed and typed.shown == shown
    if recovered and not agreed:
        also = f"This also runs {chat_text.actions(remedy.actions[1:])}." if remedy.actions[1:] else ""
        ask = f"To have Harness take this reply and run its calls, type /bridge-continue {CONFIRM}."
        return Said(
            paragraphs(stop, "Its reply can be recovered:", chat_text.reply(remedy), also, ask), shown
        )
    if remedy.actions and not agreed and await operator.store.run(_untold, remedy, typed.session):
        new = "Since this session stopped, another has paused the provider. Nothing is lifted yet."
        ask = f"To run {chat_text.actions(remedy.actions)}, type /bridge-continue {CONFIRM}."
        return Said(paragraphs(new, stop, remedy.advice, ask), shown)
    done = await operator.go_on(remedy)
    if recovered:
        return Said(paragraphs("The reply is recovered, with no new generation.", *reversed(done)))
    if remedy.actions:  # the advice on an action that is now taken comes too late
        done = [f"Done: {chat_text.actions(remedy.actions)}. Nothing was generated."]
    elif not remedy.blocked:
        return Said(paragraphs(chat_text.standing(remedy), _GO_ON))
    sign_in = remedy.advice if "onceway login" in remedy.advice else ""
    needs_user = "This stop needs you: do as its message says. Then send any message to go on."
    return Said(paragraphs(stop, *done, sign_in, needs_user if remedy.blocked else _GO_ON))


COMMANDS: dict[str, Callable[[Operator, Typed], Awaitable[Said]]] = {
    "status": status,
    "budget": budget,
    "budget-reset": budget_reset,
    "resume": resume,
    "continue": continue_,
}


def _untold(tx: Tx, remedy: Remedy, session: str) -> bool:
    """Whether it is the way on from a pause that began after the session's own stop."""
    own, paused_at = attempts.last_stop(tx, session), accounts.get(tx, remedy.provider).paused_at
    return own is not None and own.id != remedy.attempt and (paused_at or 0) > (own.ended_at or 0)


async def _meant(operator: Operator, typed: Typed, names: Sequence[str], command: str) -> str:
    """The provider that was typed, or else the session's, or else the only one."""
    if typed.name:
        return printable(typed.name)
    step = await operator.store.run(sessions.last_step, typed.session)
    if step and step.provider in names:
        return step.provider
    if len(names) > 1:
        raise Problem(f"Say which provider: {' or '.join(f'{command} {name}' for name in names)}.")
    return names[0]
