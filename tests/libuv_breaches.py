"""The breaches of libuv's rules in libuv 1.44.2's own tests. Any other is a fault of uvtrace's."""

import re
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[1] / "docs/findings-rules.md"
RULES = set(re.findall(r"^### `(.*)`", MANUAL.read_text(), re.M))

BREACHES = {
    # These test that libuv refuses the call.
    "refused-while-closing": {"pipe_bind_or_listen_error_after_close", "tcp_bind_or_listen_error_after_close",
                              "tcp_close_reset_accepted", "tcp_close_reset_client", "timer_is_closing"},
    "descriptor-shared": {"poll_multiple_handles", "tcp_open", "udp_open"},
    "descriptor-closed": {
        "tcp_write_fail",  # on purpose, to make the write fail
        "poll_duplex", "poll_unidirectional",  # the socket is closed just before its active poll handle
        "tty_pty",  # the master side is closed, and then closed again by uv_close
    },
    # close after uv_close, which gives EBADF.
    "descriptor-closed-twice": {"pipe_getsockname_abstract", "udp_send_unix"},
}


def unexpected(test: str, findings: list[dict]) -> set[str]:
    """The codes that the test got and should not have, or should have got and did not."""
    found = {finding["code"] for finding in findings if finding["severity"] != "note"} & RULES
    return found ^ {code for code, tests in BREACHES.items() if test in tests}
