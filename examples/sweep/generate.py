"""Prints seeded samples of a smooth function with noise, as CSV.

Usage: generate.py SAMPLES
"""

import math
import random
import sys


def main() -> None:
    rng = random.Random(1)
    print("temperature,pressure,hours,output")
    for _ in range(int(sys.argv[1])):
        a, b, c = (rng.uniform(-1, 1) for _ in range(3))
        output = math.sin(3 * a) + 2 * b * c + rng.gauss(0, 0.3)
        print(f"{350 + 50 * a:.2f},{2 + b:.4f},{12 + 10 * c:.3f},{output:.4f}")


if __name__ == "__main__":
    main()
