"""Turns bytes into text, writes edited text back in its file's form, and makes text safe to show."""

import contextlib
import re
import stat
from pathlib import Path
from typing import BinaryIO

from foundation.system.errors import BadFile

TEXT_LIMIT = 1_000_000

_PIECE = 1 << 17
_MARK = "\ufeff"  # The byte-order mark.
_WIDE = ["utf_32_le", "utf_32_be", "utf_16_le", "utf_16_be"]  # UTF-32 first: its mark begins with that of UTF-16.
_MARKED = {_MARK.encode(encoding): encoding for encoding in ("utf_8", *_WIDE)}
_NUL_HINT = "Delete that byte, or save the file as UTF-8 text."
_UNUSUAL = re.compile(r"[^\n\t -~]+")
_LINE_END = re.compile(r"\r\n|\r|\n")


def read_text(path: Path, limit: int = TEXT_LIMIT) -> str:
    """Return a file's text with `\\n` line ends, however it was saved."""
    return decode(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = TEXT_LIMIT) -> bytes:
    """Return a file's bytes. Raise `BadFile` if it is missing, too large, or not an ordinary file."""
    try:
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise BadFile(path, None, "there is no such file.", hint="Check the path.", code="not_found") from None
    if not stat.S_ISREG(mode):
        raise BadFile(path, None, "this is not an ordinary file.", hint="Put a text file there.")
    with path.open("rb") as file:
        return check_size(read_up_to(file, limit + 1), path, limit)


def read_up_to(stream: BinaryIO, size: int) -> bytes:
    """Read to the end, or `size` bytes. `stream.read(size)` would first have Windows reserve all that memory."""
    pieces = []
    while size and (piece := stream.read(min(size, _PIECE))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def check_size(data: bytes, origin: object, limit: int = TEXT_LIMIT) -> bytes:
    """Return `data`, or raise `BadFile` for `origin` if it has more than `limit` bytes."""
    if len(data) > limit:
        problem = f"it is larger than the limit of {limit / 1e6:g} MB."
        raise BadFile(origin, None, problem, hint="Make it smaller.", code="too_large")
    return data


def _detect_encoding(data: bytes) -> str:
    """Return the encoding of `data`, or UTF-8 if none fits.

    A file that has a byte-order mark or is valid UTF-8 is never guessed at, and spares the hooks the library's import.

    Given such files, charset-normalizer took some UTF-8 pages for Windows-1252.
    """
    if marked := next((encoding for mark, encoding in _MARKED.items() if data.startswith(mark)), None):
        return marked
    # UTF-16 has a zero byte beside every space, line end and ASCII letter. Fewer may be damage, which `decode` names.
    zeros = len(re.findall(b"\0+", data)) if b"\0" in data else 0
    with contextlib.suppress(UnicodeDecodeError):
        text = data.decode()
        if not zeros or zeros <= text.count("\n") + text.count(" "):
            return "utf_8"
    # Nearly any bytes are valid UTF-16, but real text in it has a zero byte beside each space and line end.
    if zeros > 1 and re.search(rb"\0[\n\r ]|[\n\r ]\0", data):
        sample, encodings, threshold = data, _WIDE, 99.0  # The library's limit on odd text would reject tables.
    else:  # With its English lines, a file that has a few Chinese words would be taken for Windows-1252.
        lines = [line for line in data.splitlines() if not line.isascii()]
        # A line of Chinese in UTF-8 shows that GBK was appended later. A guess would garble it, and any privacy mark.
        if any("\ufffd" not in (text := line.decode(errors="replace")) and max(text) > "\u07ff" for line in lines):
            return "utf_8"
        sample, encodings, threshold = b"\n".join(lines), ["gb18030", "cp1252"], 0.5
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=encodings, threshold=threshold, preemptive_behaviour=False).best()
    return match.encoding if match else "utf_8"


def decode(data: bytes, origin: object) -> str:
    """Return the text in `data` with `\\n` line ends. Raise `BadFile` for `origin` if it is not text."""
    encoding, hint = _detect_encoding(data), "Save the file as UTF-8."
    if encoding not in _WIDE and (position := data.find(b"\0")) >= 0:
        problem = "this holds a NUL byte, so it is damaged, or binary, or UTF-16 without a byte-order mark."
        raise BadFile(origin, data.count(b"\n", 0, position) + 1, problem, hint=_NUL_HINT)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise BadFile(origin, line, "this is not UTF-8, UTF-16, GBK or Windows-1252 text.", hint=hint) from None
    if (position := text.find("\0")) >= 0:
        raise BadFile(
            origin, text.count("\n", 0, position) + 1, "this holds a NUL byte, so it is not text.", hint=_NUL_HINT
        )
    return text.lstrip(_MARK).replace("\r\n", "\n").replace("\r", "\n")


def try_decode(data: bytes) -> str | None:
    """Return the text in `data`, or None if it is binary."""
    try:
        return decode(data, "")
    except BadFile:
        return None


def decode_lossy(data: bytes) -> str:
    """Return as much text as can be read from `data`, so that one bad byte does not hide the rest."""
    encoding = _detect_encoding(data)
    return data.decode(encoding, "surrogateescape" if encoding == "utf_8" else "replace").removeprefix(_MARK)


def decode_ascii(data: bytes) -> str:
    """Return text in which the ASCII parts of `data` are right whatever its encoding, without detecting that."""
    return strip_to_ascii(data).decode(errors="replace")


def strip_to_ascii(data: bytes) -> bytes:
    """Return `data` without a byte-order mark, and without the zero bytes that UTF-16 and UTF-32 put in ASCII text."""
    return data.lstrip(b"".join(_MARKED)).replace(b"\0", b"")


def decode_for_scan(data: bytes) -> str:
    """Return every plausible reading of `data`, one after another, so that a wrong guess cannot hide a secret."""
    readings = (decode_lossy(data), data.decode("utf-8-sig", "surrogateescape"))
    return "\n".join(dict.fromkeys((*readings, decode_ascii(data)) if b"\0" in data else readings))


def encode_like(text: str, original: bytes | None) -> bytes:
    """Encode `text` with the encoding, byte-order mark and line ends of `original`, the file that it replaces.

    UTF-8 is used instead if that encoding cannot hold the text, or if the result would be taken for another encoding.
    """
    if not original or try_decode(original) is None:
        return text.encode("utf-8", "surrogateescape")
    encoding = _detect_encoding(original)
    old = original.decode(encoding)
    text = (_MARK if old.startswith(_MARK) else "") + _restore_line_ends(text, old.removeprefix(_MARK))
    with contextlib.suppress(UnicodeError):
        data = text.encode(encoding)
        if data.decode(_detect_encoding(data)) == text:
            return data
    return text.encode("utf-8", "surrogateescape")


def _restore_line_ends(text: str, old: str) -> str:
    """End each line of `text` as the same line ends in `old`, and a new line as most lines there do."""
    if "\r" not in old and "\r" not in text:
        return text
    old_lines = re.findall(r"([^\r\n]*)(\r\n|\r|\n|\Z)", old)
    usual = max(("\n", "\r\n", "\r"), key=[end for _, end in old_lines].count)
    ends: dict[str, list[str]] = {}  # Equal lines, such as blank ones, may each end in their own way.
    for line, end in reversed(old_lines):
        ends.setdefault(line.rstrip(","), []).append(end)  # In JSON, a line gains a comma when another follows it.
    *lines, last = _LINE_END.split(text)
    written = [""]
    for line in lines:
        ended = line + ((ends.get(line.rstrip(",")) or [""]).pop() or usual)
        # After a CR, a lone LF would be read as the rest of that line end.
        written.append("\r" if ended == "\n" and written[-1].endswith("\r") else ended)
    return "".join(written) + last


def escape_invisible(text: str) -> str:
    """Replace control and invisible characters with escapes, so that what is shown is what is there."""
    return _UNUSUAL.sub(_escape_unprintable, text)


def _escape_unprintable(run: re.Match[str]) -> str:
    text = run[0]
    # A joiner between two symbols is part of an emoji. Anywhere else it only hides.
    plain = "\xa0\u3000" + ("\u200d" if text[0] != "\u200d" != text[-1] else "")
    return "".join(
        char if char.isprintable() or char in plain else char.encode("unicode_escape").decode() for char in text
    )


def escape_line(text: str) -> str:
    """Replace line ends, tabs, and control and invisible characters with escapes."""
    return escape_invisible(text).replace("\n", "\\n").replace("\t", "\\t")


def pluralize(number: int, noun: str) -> str:
    """Return a count with its noun, such as `1 file` or `2 entries`."""
    return f"{number:,} {noun if number == 1 else re.sub('(?<=[^aeiou])y$', 'ie', noun) + 's'}"


def is_yes(answer: str) -> bool:
    return answer.strip().lower() in ("y", "yes", "是")


def shorten(text: str, length: int = 70) -> str:
    """Return the text on one line, cut to `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
