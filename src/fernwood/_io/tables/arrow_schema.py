"""The units of a Parquet file's durations, which only the Arrow schema in its metadata holds.

That schema is a FlatBuffers message, laid out as in Arrow's `Message.fbs` and `Schema.fbs`.
"""

import base64
import struct

_DURATION = 18  # in the union `Type`
_MILLISECOND = 1  # the default `TimeUnit`, of second, millisecond, microsecond and nanosecond


def ticks_per_second(encoded: bytes) -> dict[str, int]:
    """For each column of durations, by name. Raises `ValueError` if the schema is damaged."""
    data = base64.b64decode(encoded)
    data = data[8:] if data.startswith(b"\xff" * 4) else data[4:]  # a marker and a length

    def read(kind: str, place: int) -> int:
        return struct.unpack_from(f"<{kind}", data, place)[0]

    def follow(place: int) -> int:
        return place + read("I", place)

    def member(table: int, number: int) -> int:
        """Where a table's member is; 0 if it has its default."""
        vtable, slot = table - read("i", table), 4 + 2 * number
        offset = read("H", vtable + slot) if slot < read("H", vtable) else 0
        return offset and table + offset

    ticks = {}
    try:
        schema = follow(member(follow(0), 2))
        fields = follow(member(schema, 1))
        for index in range(read("I", fields)):
            field = follow(fields + 4 + 4 * index)
            if (kind := member(field, 2)) and read("B", kind) == _DURATION:
                name, unit = follow(member(field, 0)), member(follow(member(field, 3)), 0)
                text = data[name + 4 : name + 4 + read("I", name)].decode()
                ticks[text] = (1, 10**3, 10**6, 10**9)[read("H", unit) if unit else _MILLISECOND]
    except (struct.error, IndexError) as error:
        raise ValueError("not an Arrow schema") from error
    return ticks
