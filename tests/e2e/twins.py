"""A rule's proof: a broken program that it must name first, and a fixed twin that it must leave alone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import NO_STALLS, PROGRAMS, UVTRACE, Case, marked_line, warnings


@dataclass(frozen=True)
class Twin:
    """The scene `scene` of a program in tests/programs, which is correct with the further argument "fixed".

    The comment /* @scene */ marks the guilty line. A script is given by its whole path, and run by `runner`.
    """

    source: str | Path
    code: str
    message: str  # a regular expression
    scene: str = ""  # by default, the code
    runner: str = ""
    options: tuple[str, ...] = tuple(NO_STALLS)
    libuv: str = ""  # a version from build-extras
    status: int | None = 0  # of the broken program; None where that is undefined
    count: int | None = 1
    also: tuple[str, ...] | None = ()  # the codes of other warnings that may come; None for any
    is_first: bool = True

    def command(self) -> list[str]:
        options = [*self.options, *(["--libuv", harness.libuv(self.libuv)] if self.libuv else [])]
        program = [harness.need(self.runner), str(self.source)] if self.runner else [harness.program(Path(self.source).stem)]
        return [*options, *program, self.scene or self.code]


def check_broken(case: Case, twin: Twin) -> None:
    result = harness.call(UVTRACE, "record", "-o", case.recording, *twin.command())
    if twin.status is not None:
        case.assertEqual(result.returncode, twin.status, result.stderr)
    found = warnings(case.report())
    codes = [finding["code"] for finding in found]
    case.assertIn(twin.code, codes[:1] if twin.is_first else codes, found)
    finding = found.pop(codes.index(twin.code))
    line = marked_line(twin.source, twin.scene or twin.code)
    case.assertEqual((finding["file"], finding["line"]), (str(PROGRAMS / twin.source), line))
    case.assertRegex(finding["message"], twin.message)
    if twin.count is not None:
        case.assertEqual(finding["count"], twin.count)
    if twin.also is not None:
        found = [other for other in found if not ("explains" in finding and other["code"] in ("crash", "hang"))]
        case.assertEqual([other for other in found if other["code"] not in twin.also], [])
    case.assertRegex(case.uvtrace("report", "--fail-on", "warning", case.recording, status=1).stdout,
                     f"(?s){twin.code}  {re.escape(Path(twin.source).name)}:{line}.*Fix: ")


def check_fixed(case: Case, twin: Twin) -> None:
    case.record(*twin.command(), "fixed")
    report = case.report()
    case.assertEqual(warnings(report) if twin.runner else report["findings"], [])


def with_twins(twins: list[Twin]) -> Callable[[type[Case]], type[Case]]:
    """A class decorator that adds a test for each twin."""

    def add(cls: type[Case]) -> type[Case]:
        for twin in twins:
            def test(case: Case, twin: Twin = twin) -> None:
                check_broken(case, twin)
                check_fixed(case, twin)

            name = re.sub(r"\W", "_", f"{twin.scene or twin.code} {twin.libuv}".strip())
            setattr(cls, f"test_{name}_and_its_twin", test)
        return cls

    return add
