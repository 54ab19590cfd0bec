import msgspec


class Said(msgspec.Struct, gc=False):
    """The few fields of a `Log` or a `Command` that summaries show; the others are not worth decoding."""

    content: str = ""
    command: str = ""
    exit_code: int | None = None


decode_said = msgspec.msgpack.Decoder(Said).decode
