"""Prints the time, demands and traffic of each named run, from its NAME.json of --stats."""

import json
import sys
from pathlib import Path


def main() -> None:
    print(f"{'run':<16}{'seconds':>8}{'demands':>9}{'MB sent':>9}{'MB received':>13}")
    for name in sys.argv[1:]:
        run = json.loads(Path(f"{name}.json").read_bytes())
        sent = sum(link["bytes_sent"] for link in run["transports"]) / 1e6
        received = sum(link["bytes_received"] for link in run["transports"]) / 1e6
        seconds, demands = run["wall_seconds"], run["computed"]
        print(f"{name:<16}{seconds:>8.2f}{demands:>9}{sent:>9.2f}{received:>13.2f}")


if __name__ == "__main__":
    main()
