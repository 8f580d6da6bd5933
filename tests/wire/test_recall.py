"""What a server remembers of earlier requests changes nothing but its speed."""

import json
import random
import tracemalloc

import pytest
from msgspec import structs

from onceway._core import histories, jsonio, limits
from onceway._core.errors import Stop
from onceway._core.prompts import Prompt
from onceway._wire import chat
from onceway._wire.fitting import Fitting
from onceway._wire.growing import Recent
from onceway._wire.known import BY_NAME
from tests.wire.histories import HISTORIES, OPENING, said

STRICT = structs.replace(
    chat.API.quirks, checks_history=True, call_ids="[a-z]", tool_names="[a-e]", late_system=False
)
CLAUDE_CODE = {"user-agent": "claude-cli/2.1.0"}


def body(messages, **options):
    return json.dumps({"model": "m", "messages": messages, **options}).encode()


def reader(budget=limits.MIB, wire=chat.WIRE):
    return structs.replace(wire, recent=Recent(wire.history, budget))


class Bridge:
    """All that is made of a request, for a provider of its wire and for two of Chat's."""

    def __init__(self, wire):
        self.wire, self.trails = wire, histories.HistoryDigests()
        targets = [
            (wire, wire.api.quirks, True),
            (chat.WIRE, chat.API.quirks, False),
            (chat.WIRE, STRICT, False),
        ]
        self.targets = [(to, quirks, own, to.api.request_writer(quirks), {}) for to, quirks, own in targets]

    def outcome(self, data, headers):
        """As text, since 1, 1.0 and true are equal."""
        try:
            reading = self.wire.read(data, headers)
        except Stop as stop:
            return str(stop)
        request, original = reading.request, reading.request.original
        read = request, original.identity and original.identity(), reading.schemas
        plain = structs.replace(
            original, written=None, identity=None, body=b"", features=sorted(original.features)
        )
        shown = repr([structs.replace(request, original=plain), *read[1:]])
        trail = jsonio.dumps(self.trails.of(request.messages, len(data)))
        return (
            shown,
            trail,
            reading.writer("a", 0).opening(),
            [self._sent(request, *each) for each in self.targets],
        )

    def _sent(self, request, to, quirks, own, write, recent):
        if request.obstacle and not own:
            return None
        prompt = Prompt(
            model="m",
            messages=request.messages,
            tools=request.original.tools if own else request.tools,
            options=request.options,
            original=request.original if own else None,
            client_wire=self.wire.name,
        )
        fitted = Fitting(prompt, to.name, to.api, quirks, recent)
        return jsonio.dumps(write(fitted.prompt).fields), fitted.notes, fitted.names


def assert_alike(name, bodies, headers=dict):
    remembering = Bridge(reader(wire=BY_NAME[name]))
    for data in [HISTORIES[name].body()] * 2 + list(bodies):
        given = headers()
        assert remembering.outcome(data, given) == Bridge(BY_NAME[name]).outcome(data, given), data


@pytest.mark.parametrize("name", HISTORIES)
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.soak)])
def test_any_run_of_requests_reads_as_each_does_alone(name, seeds):
    history = HISTORIES[name]

    def bodies(chance):
        runs, options = [], {}
        for _ in range(20):
            del runs[len(runs) - chance.choice([0, 0, 0, 1, 2]) :]
            runs.append(chance.choice(history.runs))
            if chance.random() < 0.1:
                runs[chance.randrange(len(runs))] = chance.choice(history.runs)
            options = chance.choice([options, options, {}, chance.choice(history.options)])
            now = [
                *runs,
                *chance.choice([[]] * 9 + [[each] for each in history.faults[: chance.randrange(3)]]),
            ]
            yield history.body(*now, **options)

    for chance in map(random.Random, seeds):
        assert_alike(name, bodies(chance), lambda chance=chance: chance.choice([{}] * 9 + [CLAUDE_CODE]))


@pytest.mark.parametrize("name", HISTORIES)
def test_any_ending_or_options_after_the_one_before_read_as_they_do_alone(name):
    history = HISTORIES[name]
    assert_alike(name, [history.body(run) for run in (*history.runs, *history.faults)])
    assert_alike(name, [history.body(run, history.runs[0]) for run in (*history.runs, *history.faults)])
    assert_alike(name, [history.body(*history.runs[:1], **options) for options in history.options])


@pytest.mark.parametrize("name", HISTORIES)
@pytest.mark.parametrize("edits", [150, pytest.param(4000, marks=pytest.mark.soak)])
def test_an_edit_of_any_earlier_byte_is_read(name, edits):
    history, chance = HISTORIES[name], random.Random(edits)
    good = history.body(*history.runs[:6], **history.options[0])
    places = [at for at in range(len(good) + 1) if b"~~" not in good[at : at + 2]]  # not within the padding
    damage = [b"", b"1", b"x", b" ", b",", b"]", b"}", b'"', b"\xff", b"\\x", b"\n", b"\\ud83d", b',"a":[]']

    def bodies():
        yield from (good, b"\xef\xbb\xbf" + good, good)
        for at in chance.choices(places, k=edits):
            yield good[:at] + chance.choice(damage) + good[at + chance.randrange(2) :]
            if chance.random() < 0.3:
                yield good

    assert_alike(name, bodies())


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_that_is_given_twice_or_within_another_field_is_read_as_it_is_alone(name):
    good, key = HISTORIES[name].body(), BY_NAME[name].history.encode()
    fields = [b'"%b":[]' % key, b'"%b":null' % key, b'"x":{"%b":[1]}' % key, b'"x\\"%b":[1]' % key]
    edited = [
        each for field in fields for each in (b"{%b,%b" % (field, good[1:]), b"%b,%b}" % (good[:-1], field))
    ]
    assert_alike(name, [each for data in edited for each in (good, data, data)])


@pytest.mark.parametrize("name", HISTORIES)
def test_a_step_reads_only_what_it_adds(name):
    history, wire = HISTORIES[name], reader(wire=BY_NAME[name])
    steps = [history.body(*history.runs[:count], **history.options[0]) for count in (2, 2, 3)]
    _, first, second = (wire.read(data, {}).request for data in steps)
    assert all(now is before for now, before in zip(second.messages, first.messages, strict=False))
    assert all(now is before for now, before in zip(second.tools, first.tools, strict=True))


def test_a_cache_mark_that_moves_and_a_line_that_varies_cost_only_the_last_turn():
    history, wire = HISTORIES["messages"], reader(wire=BY_NAME["messages"])

    def step(turns):
        reply, answer = history.runs[0]
        marked = said("user", [answer["content"][0] | {"cache_control": {"type": "ephemeral"}}])
        system = [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: {turns}", "Hi")]
        return history.body(*[history.runs[0]] * turns, [reply, marked], system=system)

    _, first, second = (wire.read(step(turns), CLAUDE_CODE).request.messages for turns in (4, 5, 6))
    assert [now is before for now, before in zip(second, first, strict=False)][-3:] == [True, False, False]
    assert second[0] is first[0]


def test_a_request_like_none_before_it_is_not_kept():
    wire, data = reader(), body(OPENING)
    assert wire.read(data, {}).request.messages[0] is not wire.read(data, {}).request.messages[0]


def test_the_conversation_that_was_quiet_longest_is_forgotten():
    a, b, c = (body([OPENING[0], said("user", name), *OPENING[1:]]) for name in "abc")
    wire = reader(3 * len(a))
    firsts = [wire.read(data, {}).request.messages[1] for data in (c, c, a, b, a, c, a, b)][2:]
    assert firsts[4] is firsts[0]
    assert firsts[5] is not firsts[1]


def test_room_grows_only_for_conversations_that_come_back():
    bodies = [body([OPENING[0], said("user", str(number)), *OPENING[1:]]) for number in range(10)]
    wire = reader()
    rounds = [[wire.read(data, {}).request.messages[1] for data in bodies] for _ in range(5)]
    assert rounds[1][5] is not rounds[0][5]
    assert all(now is before for now, before in zip(rounds[4], rounds[3], strict=True))


@pytest.mark.parametrize("rest", [[said("user", "😀" + "x" * 20_000)], [said("user", "")] * 100])
def test_memory_stays_within_a_multiple_of_the_budget(rest):
    budget = 128 * limits.KIB
    wire, trails = reader(budget), histories.HistoryDigests(budget)
    tracemalloc.start()
    try:
        for number in [*range(20)] * 3:
            data = body([OPENING[0], said("user", str(number)), *OPENING[1:], *rest])
            trails.of(wire.read(data, {}).request.messages, len(data))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert budget < held < 7 * budget
