"""Recordings of older and of newer releases open, and today's are small."""

import collections
import json
import struct
import tarfile
import zlib
from typing import Any

from harness import SOURCE, Case, of, pkg_config

FIXTURES = SOURCE / "tests/data/release-0.1"
# Sentences may get better. The facts beside them may not change.
WORDING = {"reason", "findings"}
COUNTED_EVENTS = {"call", "callback", "poll", "work", "output", "mark", "lost"}
LEAVE, MARK, THREAD, CALL, RETURN, ENTER = 1, 4, 9, 18, 19, 20


def holds(new: Any, old: Any) -> bool:
    """Whether `new` has all that `old` had. It may have further keys."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key]) for key in old.keys() - WORDING)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return bool(new == old)


def leb128(*numbers: int) -> bytes:
    return b"".join(bytes([n]) if n < 128 else bytes([n & 127 | 128]) + leb128(n >> 7) for n in numbers)


def encode(record_type: int, flags: int = 0, fields: tuple[int, ...] = (), text: bytes = b"") -> bytes:
    """One record as docs/format.md describes it, always with a new header in slot 0."""
    mask = 1 | 2 | sum(4 << i for i in range(len(fields)))
    return b"\x80" + leb128(mask, record_type, 0, flags, *(2 * field for field in fields), len(text)) + text


def recording_of(records: list[bytes]) -> bytes:
    """Its one Zstandard frame holds one raw block, which takes no compressor to write."""
    contents = b"".join(records) + leb128(100) * len(records) + struct.pack("<I", sum(map(len, records)))
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(contents)) + (len(contents) << 3 | 1).to_bytes(3, "little") + contents
    block = struct.pack("<3I", len(frame), len(frame) ^ 0xFFFFFFFF, zlib.crc32(frame)) + frame
    header = b"\x89UVT\r\n\x1a\n" + struct.pack("<2I3QI", 2, 1, 48 + len(block), 0, 0, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + block


def format_1_types(recording: bytes) -> set[int]:
    """The types of record in a recording of format 1."""
    types, at = set(), 48

    def number() -> int:
        nonlocal at
        at += 1
        byte = recording[at - 1]
        return byte if byte < 128 else byte - 128 + 128 * number()

    while at < len(recording):
        end = at + 12 + struct.unpack_from("<I", recording, at)[0]
        at += 12
        while at < end:
            tag, at = recording[at], at + 1
            types.add(tag & 127)
            number()
            mask = number() if tag & 128 else 0
            for _ in range((mask & ~4).bit_count()):
                number()
            text_length = number() if mask & 4 else 0
            at += text_length
    return types


class Format(Case):
    def check_fixture(self, files: dict[str, bytes]) -> None:
        self.recording.write_bytes(files["uvt"])
        old, new = [json.loads(line) for line in files["events"].splitlines()], self.events("--all")
        rest = iter(new)
        for event in old:
            self.assertTrue(any(holds(candidate, event) for candidate in rest), f"changed or missing: {event}"[:2000])
        self.assertEqual(*(collections.Counter(e["event"] for e in events if e["event"] in COUNTED_EVENTS)
                           for events in (new, old)))
        report, old_report = self.report(), json.loads(files["report"])
        for loop in report["loops"] + old_report["loops"]:  # 0.1 counted a poll that returned at once as waiting
            loop["run_ns"] = loop.pop("waiting_ns") + loop.pop("working_ns")
        for loops in report["loops"], old_report["loops"]:  # they come in the order of their working time
            loops.sort(key=lambda loop: (loop["pid"], loop["loop"]))
        self.assertTrue(holds(report, old_report), f"{report}\nwas\n{old_report}")
        self.assertNotRegex(self.uvtrace("show", self.recording).stderr, "truncated|skipped|never finished")

    def test_every_type_of_record_from_release_0_1_reads_the_same(self) -> None:
        types = set()
        for path in sorted(FIXTURES.glob("*.tar.xz")):
            with self.subTest(path.name), tarfile.open(path) as archive:
                files = {member.name.split(".")[1]: archive.extractfile(member).read() for member in archive}
                types |= format_1_types(files["uvt"])
                self.check_fixture(files)
        self.assertEqual(types, set(range(1, 31)) - {16, 17})  # those two are never stored

    def test_what_a_newer_release_adds_is_skipped_with_a_message(self) -> None:
        self.recording.write_bytes(recording_of([
            encode(THREAD, fields=(7, 7)),
            encode(MARK, text=b"before"),
            encode(1000, fields=(5,) * 40, text=b"a new type"),
            encode(200),
            encode(CALL, flags=1023), encode(RETURN),
            encode(ENTER, flags=63), encode(LEAVE),
            encode(THREAD, fields=(8, 9, *[0] * 20)),
            encode(MARK, fields=(1,), text=b"after"),
        ]))
        events = self.events()
        self.assertEqual([(e["pid"], e["tid"], e["text"]) for e in of(events, "mark")], [(7, 7, "before"), (8, 9, "after")])
        self.assertEqual(of(events, "call") + of(events, "callback"), [])
        for command in ("show", "report"):
            self.assertRegex(self.uvtrace(command, self.recording).stderr,
                             r"newer uvtrace; this one skipped 2 records of an unknown type, 1 call of an unknown function, "
                             r"1 callback of an unknown kind, \d+ values in an unknown field\n")

    def test_a_round_of_a_write_a_read_a_timer_and_a_handle_takes_at_most_30_bytes(self) -> None:
        rounds = 50_000
        self.record(self.compile("../bench/loads.c", "-O2", *pkg_config("--libs", "libuv")), "rounds", rounds)
        report = self.report()
        counts = {callback["function"]: callback["count"] for callback in report["loops"][0]["callbacks"]}
        self.assertEqual((counts["end_round"], counts["free_handle"], report["lost"]), (rounds, rounds, 0))
        self.assertLessEqual(self.recording.stat().st_size, 30 * rounds)
