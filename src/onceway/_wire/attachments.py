"""Images, audio and files, from and for any wire."""

from typing import Literal, NamedTuple

from onceway._core.messages import Attachment, Native
from onceway._core.shapes import at

Kind = Literal["image", "audio", "file", "file by address"]

_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav"}


class Source(NamedTuple):
    """Where an attachment's content is. What is not known is ""."""

    url: str  # a `data:` address, if it is inline
    media_type: str
    data: str  # in base64
    name: str
    file_id: str


def image(url: str, detail: object = None, native: Native | None = None) -> Attachment:
    """Chat Completions knows only these two levels of detail, besides its default."""
    level = {"detail": detail} if detail in ("low", "high") else {}
    return Attachment("image", {"type": "image_url", "image_url": {"url": url, **level}}, native)


def audio(subtype: str, data: str, native: Native) -> Attachment:
    sound = {"data": data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
    return Attachment("audio", {"type": "input_audio", "input_audio": sound}, native)


def file(native: Native | None = None, **given: str | None) -> Attachment:
    """From `filename` and one of `file_data`, `file_url` and `file_id`."""
    fields = {name: each for name, each in given.items() if each}
    return Attachment("file", {"type": "file", "file": fields}, native)


def source(attachment: Attachment) -> Source:
    part = attachment.part
    if data := _text(part, "input_audio", "data"):
        media_type = f"audio/{_text(part, 'input_audio', 'format')}"
        return Source(f"data:{media_type};base64,{data}", media_type, data, "", "")
    url = _text(part, "image_url") or _text(part, "image_url", "url")
    url = url or _text(part, "file", "file_data") or _text(part, "file", "file_url")
    name, file_id = _text(part, "file", "filename"), _text(part, "file", "file_id")
    if url.startswith("data:"):
        head, _, data = url.partition(",")
        return Source(url, head[5:].partition(";")[0], data, name, file_id)
    if attachment.kind == "file" and url and "://" not in url[:10]:  # bare base64
        return Source(f"data:application/pdf;base64,{url}", "application/pdf", url, name, file_id)
    return Source(url, "", "", name, file_id)


def detail(attachment: Attachment) -> str:
    return _text(attachment.part, "image_url", "detail") or "auto"


def kind_of(attachment: Attachment) -> Kind:
    if at(attachment.part, "file", "file_url"):
        return "file by address"
    if _text(attachment.part, "image_url", "url").startswith("data:application/pdf"):
        return "file"
    return (
        "image" if _text(attachment.part, "file", "file_data").startswith("data:image/") else attachment.kind
    )


def _text(part: object, *path: str) -> str:
    return found if isinstance(found := at(part, *path), str) else ""
