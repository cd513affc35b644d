"""Every benchmark in one command: `python tests/benchmarks [--quick] [topic...]`.

Each topic is a file `bench_<topic>.py` with a `measure(quick)` that yields rows of what was
timed, its figure, and the target or the peer's figure. Each runs in a process of its own, so
that none inherits another's memory or compiled code.
"""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOPICS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def report(topic, quick):
    sys.path.append(str(HERE.parent))
    print(f"\n## {topic}\n\n| What | Measured | Target or peer |\n|---|---|---|", flush=True)
    for row in importlib.import_module(f"bench_{topic}").measure(quick):
        print("| " + " | ".join(row) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser("python tests/benchmarks", description=__doc__.split("\n")[0])
    parser.add_argument("topics", nargs="*", metavar="topic", help=", ".join(TOPICS))
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    options = parser.parse_args()
    for topic in set(options.topics) - set(TOPICS):
        parser.error(f"there is no topic {topic}; choose from {', '.join(TOPICS)}")
    if len(options.topics) == 1:
        return report(options.topics[0], options.quick)
    flags = ["--quick"] * options.quick
    ends = [subprocess.call([sys.executable, HERE, t, *flags]) for t in options.topics or TOPICS]
    return any(ends)


if __name__ == "__main__":
    sys.exit(main())
