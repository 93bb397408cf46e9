"""Read the scalars of TensorBoard's event files, with neither TensorBoard nor protobuf.

A file is records of a length, its checksum, an Event message and that one's checksum.
"""

import re
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Any, BinaryIO, Dict, Iterator, List, NamedTuple, Optional, Tuple

HEADER = struct.Struct("<QI")
CHECKSUM_BYTES = 4
# Only a graph is this large.
MOST_BYTES = 64 << 20
# The numbers of the fields in Event, Summary, Summary.Value, TensorProto and SummaryMetadata.
WALL_TIME, STEP, SUMMARY = 1, 2, 5
TAG, SIMPLE_VALUE, TENSOR, METADATA = 1, 2, 8, 9
DTYPE, SHAPE, CONTENT = 1, 2, 4
FIRST = 1
# Protobuf's wire types.
VARINT, LENGTH_FIRST, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
# Each dtype's layout, and the field that holds its values when `CONTENT` does not.
DTYPES = {1: ("<f", 5), 2: ("<d", 6), 3: ("<i", 7), 9: ("<q", 10)}
# What people and libraries call a folder of logs, and what they add to tell one run's from another's.
GENERIC = re.compile(
    r"(.*[_-])?(logs?|dir|logdir)|outputs?|out|runs?|results?|tb|tensorboard|summary|summaries|events|graphs?"
    r"|models?|checkpoints?|ckpt|tmp|fit|version_\d+|[a-z]{3}\d\d_\d\d-\d\d-\d\d_.*|\.?",
    re.IGNORECASE,
)
TIME_STAMP = re.compile(r"[_ -]*\d(?:[_ :.T-]?\d){7,}[_ -]*")
DAMAGE = (ValueError, TypeError, IndexError, AttributeError, struct.error)

Scalar = Tuple[str, Any, int, float]


class Beginning(NamedTuple):
    """The times of a file's first record, and of the first that has a summary."""

    opened: float
    first_summary: float


def prefix_of(folder: str) -> str:
    """What a folder adds to its tags: `logs/20240101-1200/train` gives `train/`."""
    parts = (part if GENERIC.fullmatch(part) else TIME_STAMP.sub("", part) for part in folder.split("/"))
    return "".join(part + "/" for part in parts if not GENERIC.fullmatch(part))


def records(file: BinaryIO) -> Iterator[Tuple[bytes, int]]:
    """Each whole record from the file's position on, and where it ends."""
    while True:
        header = file.read(HEADER.size)
        if len(header) < HEADER.size:
            return
        size, checksum = HEADER.unpack(header)
        if checksum != _masked_crc(header[:8]):
            return
        if size > MOST_BYTES:
            file.seek(size, 1)
        data = file.read(size) if size <= MOST_BYTES else b""
        if len(file.read(CHECKSUM_BYTES)) < CHECKSUM_BYTES or len(data) < size <= MOST_BYTES:
            return
        yield data, file.tell()


def beginning(file: BinaryIO) -> Optional[Beginning]:
    """None until the file has a summary."""
    opened = None
    for record, _ in records(file):
        with suppress(*DAMAGE):
            event = _fields(record)
            opened = opened or _time(event)
            if SUMMARY in event:
                return Beginning(opened, _time(event))
    return None


def scalars(record: bytes) -> List[Scalar]:
    """Each one's tag, value, step and time. A damaged record has none."""
    try:
        event, found = _fields(record), []
        step, when = _signed(event.get(STEP, [0])[0]), _time(event)
        for summary in event.get(SUMMARY, ()):
            for value in map(_fields, _fields(summary).get(FIRST, ())):
                number = _number(value)
                if number is not None and TAG in value:
                    found.append((value[TAG][0].decode("utf-8", "replace"), number, step, when))
        return found
    except DAMAGE:
        return []


def _time(event: Dict[int, List[Any]]) -> float:
    return _unpack("<d", event.get(WALL_TIME, [bytes(8)])[0])


def _number(value: Dict[int, List[Any]]) -> Optional[float]:
    """TensorFlow 1 and PyTorch write a simple value, and TensorFlow 2 a tensor with no dimensions."""
    if SIMPLE_VALUE in value:
        return _unpack("<f", value[SIMPLE_VALUE][0])
    plugin = _inner(_inner(_inner(value, METADATA), FIRST), FIRST, raw=True)
    tensor = _inner(value, TENSOR)
    layout, field = DTYPES.get(tensor.get(DTYPE, [0])[0], ("", 0))
    if not layout or plugin not in (b"", b"scalars") or _inner(tensor, SHAPE):
        return None
    data = tensor.get(CONTENT, tensor.get(field, [b""]))[0]
    if CONTENT in tensor or layout in ("<f", "<d"):
        return _unpack(layout, data)
    return _signed(data if isinstance(data, int) else _varint(data, 0)[0])


def _unpack(layout: str, data: bytes) -> float:
    """A float32 becomes the shortest decimal that means it, so that 0.1 reads back as 0.1."""
    number: float = struct.unpack(layout, data)[0]
    if layout == "<f" and abs(number) < 3e38:
        for digits in (6, 7, 8, 9):
            short = float(f"{number:.{digits}g}")
            if struct.pack(layout, short) == data:
                return short
    return number


def _inner(message: Dict[int, List[Any]], number: int, raw: bool = False) -> Any:
    data = message.get(number, [b""])[0]
    return data if raw else _fields(data)


def _fields(data: bytes) -> Dict[int, List[Any]]:
    """A message's values by field number: a varint as a number, and all else as bytes."""
    fields: Dict[int, List[Any]] = {}
    position = 0
    while position < len(data):
        key, position = _varint(data, position)
        number, wire_type = key >> 3, key & 7
        value: Any
        if wire_type == VARINT:
            value, position = _varint(data, position)
        elif wire_type == LENGTH_FIRST:
            size, start = _varint(data, position)
            value, position = data[start : start + size], start + size
        elif wire_type in FIXED_SIZES:
            size = FIXED_SIZES[wire_type]
            value, position = data[position : position + size], position + size
        else:
            raise ValueError("not a protobuf message")
        fields.setdefault(number, []).append(value)
    return fields


def _varint(data: bytes, position: int) -> Tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[position] & 0x7F) << shift
        position += 1
        if data[position - 1] < 0x80:
            return value, position
    raise ValueError("not a varint")


def _signed(number: int) -> int:
    return number - (1 << 64) if number >> 63 else number


@lru_cache(maxsize=4096)
def _masked_crc(data: bytes) -> int:
    """CRC-32C as TFRecord stores it. Only lengths are checked, and few differ."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF
