"""A buffer as the file that tarfile and the codecs want. io.BytesIO would copy all of it."""

import io


class BufferReader(io.BufferedIOBase):
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._position = 0

    def read(self, size: int | None = None, /) -> bytes:
        """A negative size, as from a forged header, gets nothing rather than everything."""
        chunk = bytes(self._data[self._position :][: None if size is None else max(size, 0)])
        self._position += len(chunk)
        return chunk

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = position + (0, self._position, len(self._data))[whence]
        return self._position
