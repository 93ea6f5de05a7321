"""Counts the tests in Meson's JSON logs, says which were skipped, and ends with one line of totals."""

import collections
import json
import re
import sys

counts = collections.Counter()
for path in sys.argv[1:]:
    with open(path, encoding="utf-8") as log:
        for program in map(json.loads, log):
            results = re.findall(r"^(ok|not ok) \d+ (.*)$", program.get("stdout", ""), re.M)
            outcomes = ["failed" if ok != "ok" else "skipped" if "# SKIP" in name else "passed" for ok, name in results]
            if program["result"] not in ("OK", "SKIP") and "failed" not in outcomes:
                outcomes.append("failed")
            counts.update(outcomes)
            for _, name in results:
                if "# SKIP" in name:
                    print("skipped:", name.replace(" # SKIP", ":"))
print(f"{counts['passed']} passed, {counts['failed']} failed" + (f", {counts['skipped']} skipped" if counts["skipped"] else ""))
sys.exit(1 if counts["failed"] or not counts["passed"] else 0)
