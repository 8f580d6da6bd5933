"""A store with one provider's books, driven as the engine drives them."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import msgspec

from onceway._core.ids import new_id
from onceway._core.replies import RawReply, Usage
from onceway._ledger.ledger import Entry, Ledger, bookings, settle
from onceway._pricing.settings import Budget
from onceway._providers import deepseek_api
from onceway._store.database import Database
from tests.support.clock import START

BEIJING = timezone(timedelta(hours=8))
# On Flash, CNY 0.18 off-peak: as a report, and as the worst case of the entries made here.
CHECK = Usage(100_000, 0, 20_000, None, 100_000, 120_000)


def beijing(text):
    return datetime.fromisoformat(text).replace(tzinfo=BEIJING).timestamp()


def official(**settings):
    return msgspec.convert({"kind": "deepseek-api", **settings}, deepseek_api.Settings)


class Journal:
    def __init__(self, path, settings=None, provider="official"):
        self.path, self.provider, self.now = path, provider, START
        self.budget = Budget()
        self.restart(settings or official())

    def restart(self, settings):
        self.ledger = Ledger(self.provider, settings, lambda: self.budget)
        self.ledger.warm()

    def __enter__(self):
        self.database = Database(self.path)
        return self

    def __exit__(self, *error):
        self.database.close()

    def cap(self, **caps):
        self.budget = msgspec.convert(caps, Budget)

    def run(self, operation, *arguments):
        with self.database.transaction() as tx:
            return operation(tx, *arguments)

    def entry(self, **fields):
        usual = {
            "attempt": new_id(),
            "provider": self.provider,
            "model": "deepseek-flash",
            "client": "owner",
            "session": "",
            "turn": "1-first",
            "step": new_id(),
            "messages": 1,
            "input_bound": 100_000,
            "output_limit": 20_000,
            "thinking": None,
        }
        given = usual | fields
        body = {"messages": [], "max_tokens": given.pop("output_limit")}
        return Entry(**given | {"body": msgspec.json.encode(given.get("body", body))})

    def reserve(self, **fields):
        entry = self.entry(**fields)
        self.run(self.ledger.reserve, entry, self.now)
        return entry.attempt

    def settle(self, attempt, usage=CHECK, **raw):
        self.run(settle, attempt, RawReply.of(finish="stop", usage=usage, **raw))

    def spend(self, usage=CHECK, **fields):
        self.settle(attempt := self.reserve(**fields), usage)
        return attempt

    def booking(self, attempt):
        return self.run(bookings, [attempt])[attempt]

    def held(self, cap="cost_per_day"):
        """What is spent, and what is reserved."""
        (gauge,) = (each for each in self.run(self.ledger.gauges, self.now) if each.name == cap)
        return Decimal(gauge.spent), Decimal(gauge.reserved)
