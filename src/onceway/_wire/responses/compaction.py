"""The summary of a model that has no compaction of its own, as an item that the bridge can read back."""

from onceway._core.jsonio import dumps
from onceway._core.replies import Piece, Reply
from onceway._wire.fields import Json
from onceway._wire.responses import sealed, usage
from onceway._wire.responses.write_reply import Response


class Summary(Response):
    """The answer to a `compaction_trigger` item."""

    def whole(self, reply: Reply) -> bytes:
        self._add(self._compaction(reply))
        return dumps(self._finished(reply))

    def piece(self, piece: Piece) -> bytes:
        return b":\n\n"

    def ending(self, reply: Reply) -> bytes:
        item = self._compaction(reply)
        added = self._event("response.output_item.added", output_index=self._index, item=item)
        return added + self._done(item) + super().ending(Reply(finish=reply.finish, usage=reply.usage))

    def _compaction(self, reply: Reply) -> Json:
        return {"type": "compaction", "id": self._id("cmp"), "encrypted_content": sealed.seal(reply.text)}


class Compacted(Summary):
    """The answer of `/v1/responses/compact`."""

    def whole(self, reply: Reply) -> bytes:
        head = {
            "id": self._head["id"],
            "object": "response.compaction",
            "created_at": self._head["created_at"],
        }
        return dumps({**head, "output": [self._compaction(reply)], "usage": usage.write(reply.usage)})
