"""Expands the zstd records that `perf record -z` writes."""

from offperf import _native
from offperf.io.spool import Spool
from offperf.model.columns import U8
from offperf.model.diagnostics import Diagnostics
from offperf.model.progress import Progress
from offperf.perfdata.records import HEADER_SIZE, Record, RecordType, record_at

# zstd expands at most about 32,000-fold, so this bounds what one step can put in memory.
_FEED_SIZE = 4096
_LONGEST_RECORD = 1 << 16


def copy_expanded(
    records: U8, big_endian: bool, spool: Spool, path: str, diagnostics: Diagnostics, progress: Progress
) -> int:
    """Writes one file's records to the spool, with each compressed one replaced by those inside it.

    Returns how many were compressed.
    """
    import zstandard

    # The payloads are pieces of one stream, and the records inside straddle them.
    stream = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
    unfinished = b""
    view = records.data
    copied = count = 0
    failure = None
    for offset in _native.find_tool_records(records, 0, big_endian)[0].tolist():
        record = record_at(view, offset, big_endian)
        if record.type not in (RecordType.COMPRESSED, RecordType.COMPRESSED2):
            continue
        spool.write(view[copied:offset])
        copied = offset + HEADER_SIZE + len(record.body)
        count += 1
        payload = b"" if failure else _payload(record)
        for start in range(0, len(payload), _FEED_SIZE):
            try:
                plain = unfinished + stream.decompress(payload[start : start + _FEED_SIZE])
            except zstandard.ZstdError as error:
                failure = f"the compressed record at offset {offset:#x} is damaged ({error})"
                break
            whole = _native.find_tool_records(plain, 0, big_endian)[1]
            # More than a record's worth that makes no record is damage, which the scan reports and steps over.
            whole = len(plain) if len(plain) - whole > _LONGEST_RECORD else whole
            spool.write(memoryview(plain)[:whole])
            spool.check_expansion(copied)
            unfinished = plain[whole:]
        progress("Decompressing records", offset, len(records))
    spool.write(view[copied:])
    if failure:
        diagnostics.add("recording-damaged", f"{failure}; the samples from there on are lost", path=path)
    elif unfinished:
        diagnostics.add("recording-cut", "the compressed data ends within a record, which is left out", path=path)
    return count


def _payload(record: Record) -> bytes:
    if record.type == RecordType.COMPRESSED:
        return record.body
    # Some writers state the length of a whole flush in its first record; the slice stops at the record's end.
    return record.body[8 : 8 + int.from_bytes(record.body[:8], "big" if record.big_endian else "little")]
