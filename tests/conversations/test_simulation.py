"""Seeded clients do all that real ones do to a history. The site's thread must always hold what it says."""

import itertools
import random
import re
from collections import Counter
from dataclasses import dataclass, field

import pytest
from msgspec import structs

from onceway._conversations import Extend, Foreign, Full, Rebuild, prompts
from onceway._core.messages import Tool
from tests.conversations.world import World, assistant, request, result, system, user
from tests.support.messages import with_content

# Each text has a tag of its own. The first letter is its kind: System, Tools, User, Result or Assistant.
TAG = re.compile(r"\b[STURA]\d+Z\b")


@dataclass
class Client:
    session: str | None
    history: list
    tools: tuple
    edited: bool = False  # it may hold an edit or an imported reply
    undo: list = field(default_factory=list)

    def request(self, history=None):
        return request(*(history or self.history), tools=self.tools, session=self.session)


class Simulation:
    def __init__(self, seed, branches):
        self.random = random.Random(seed)
        self.world = World(branches=branches, conversation_bytes=12_000, max_prompt_bytes=1_000_000)
        self.numbers = itertools.count()
        self.plans = Counter()
        opening, tools = [system(self.tag("S")), user(self.tag("U"))], (Tool("read", self.tag("T")),)
        self.clients = [Client(session, list(opening), tools) for session in ("a", "b", None)]

    def tag(self, kind):
        return f"{kind}{next(self.numbers)}Z"

    def run(self, moves):
        kinds = [self.step] * 12 + [self.lose, self.recover, self.prune, self.compact, self.fork, self.undo]
        kinds += [self.edit, self.new_system, self.new_tools, self.switch_model, self.fill]
        for _ in range(moves):
            self.random.choice(kinds)(self.random.choice(self.clients))

    def ask(self, client, reply, history=None, **outcome):
        asked = client.request(history)
        planned = self.world.plan(asked)
        self.plans[type(planned).__name__] += 1
        assert client.edited or not isinstance(planned, Foreign), planned.why
        if isinstance(planned, Foreign | Full):
            planned = Rebuild(link=None, replies=0, why="imported")
        self.world.answer(asked, reply, planned=planned, **outcome)
        self.check(asked, planned)

    def check(self, asked, planned):
        held = []
        for generation in self.world.last.thread():
            if prompts.UNDELIVERED in generation.prompt:
                held = held[: self.kept(generation)]
            held.append(generation)
        texts = [text for g in held for text in (g.prompt, g.reply.text)][:-1]
        on_site = TAG.findall(" ".join(texts))
        in_history = TAG.findall(" ".join([asked.tools[0].description, *(m.text for m in asked.messages)]))
        for kind in "ST":
            assert [t for t in on_site if t[0] == kind][-1:] == [t for t in in_history if t[0] == kind]
        for kind in "URA":
            assert [t for t in on_site if t[0] == kind] == [t for t in in_history if t[0] == kind]
        assert {g.link.model for g in held if g.link} <= {self.world.site.model}
        if isinstance(planned, Extend):
            assert planned.link.conversation not in self.world.full

    def kept(self, generation):
        """How much of a thread stands when its site is told to disregard what was not delivered."""
        before = generation.thread()[:-1]
        while not before[-1].delivered:
            before.pop()
        return sum(g.delivered for g in before)

    def reply(self):
        if self.random.random() < 0.3:
            return assistant("Done.")
        return assistant(self.tag("A"), *(self.world.call() for _ in range(self.random.randrange(3))))

    def take(self, client, reply):
        client.undo.append(list(client.history))
        client.history += [reply, *(result(call, self.tag("R") + " x" * 300) for call in reply.calls)]
        if not reply.calls or self.random.random() < 0.2:
            client.history.append(user(self.random.choice(["continue", self.tag("U")])))

    def step(self, client):
        self.ask(client, reply := self.reply())
        self.take(client, reply)

    def lose(self, client):
        lost = assistant(self.tag("A"))
        self.ask(client, lost, accepted=self.random.random() < 0.5, delivered=False)
        client.history.append(user(self.tag("U")))

    def recover(self, client):
        self.ask(client, reply := assistant(self.tag("A"), self.world.call()))
        skipped = [user(self.tag("U")) for _ in range(self.random.randint(1, 2))]
        self.world.last.link = self.world.last.link.skipping(len(skipped))
        client.history += skipped
        self.take(client, reply)

    def prune(self, client):
        marker = self.random.choice([" [pruned]", " [pruned]", ""])
        client.history = [
            with_content(m, m.text[:40] + marker)
            if m.role == "tool" and len(m.text) > 100 and self.random.random() < 0.7
            else m
            for m in client.history
        ]

    def compact(self, client):
        if cuts := [i for i, m in enumerate(client.history) if i > 1 and m.role != "tool"]:
            cut = self.random.choice(cuts)
            self.ask(client, assistant(self.tag("A")), [*client.history[:cut], user("Summarise.")])
            summary = user(f"<compacted-summary>{self.tag('U')}</compacted-summary>")
            client.history = [client.history[0], summary, *client.history[cut:]]

    def fork(self, client):
        if len(self.clients) < 6:
            history = [*client.history, user(self.tag("U"))]
            self.clients.append(Client(self.tag("fork"), history, client.tools, client.edited))

    def undo(self, client):
        if client.undo:
            client.history = [*self.random.choice(client.undo), user(self.tag("U"))]

    def edit(self, client):
        if client.session == "b":
            index = self.random.choice([i for i, m in enumerate(client.history) if m.role == "user"])
            client.history[index] = user(self.tag("U"))
            client.edited = True

    def new_system(self, client):
        client.history[0] = system(self.tag("S"))

    def new_tools(self, client):
        client.tools = (Tool("read", self.tag("T")),)

    def switch_model(self, client):
        if self.random.random() < 0.3:
            self.world.site = structs.replace(self.world.site, model=self.random.choice(["m", "expert"]))

    def fill(self, client):
        if self.world.generations:
            self.world.full.add(self.world.last.conversation)


def simulate(seeds, branches):
    plans = Counter()
    for seed in seeds:
        simulation = Simulation(seed, branches)
        simulation.run(120)
        plans += simulation.plans
    assert set(plans) == {"Open", "Extend", "Rebuild", "Foreign", "Full"}
    assert plans["Extend"] > plans.total() / 2


@pytest.mark.parametrize("branches", [True, False], ids=["branching", "linear"])
def test_the_sites_thread_always_holds_the_clients_history(branches):
    simulate(range(8), branches)


@pytest.mark.soak
@pytest.mark.parametrize("branches", [True, False], ids=["branching", "linear"])
def test_the_sites_thread_holds_the_clients_history_for_many_seeds(branches):
    simulate(range(8, 120), branches)
