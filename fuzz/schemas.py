"""Any schema gives a catalogue that can be asked about any arguments, and a grammar."""

from fuzz import inputs
from onceway._core import jsonio
from onceway._core.errors import Stop
from onceway._core.messages import Tool
from onceway._providers.local import grammar
from onceway._toolcalls.catalogue import Catalogue
from onceway._wire import fields

SEEDS = inputs.seeds("schemas")

VALUES = [None, 1.5, 10**30, "a\ud83d", ["a", 1], {"a": {"a": 1}}]


def check(data):
    try:
        schema = fields.document(inputs.parted(data)[1])
    except Stop:
        return False
    before = jsonio.dumps(schema)
    catalogue = Catalogue([Tool("t", None, schema)])
    jsonio.dumps(catalogue.mended)
    names = list(catalogue.fields("t"))
    for value in VALUES:
        arguments = dict.fromkeys(names or ["a"], value)
        assert catalogue.accepts("t", arguments) == (catalogue.violation("t", arguments) is None)
        for name in names:
            catalogue.accepts_field("t", name, value)
    assert grammar.for_calls([Tool("t", None, schema)], several=True).encode()
    assert jsonio.dumps(schema) == before  # it goes to the provider as it came
    return not catalogue.bad_schemas
