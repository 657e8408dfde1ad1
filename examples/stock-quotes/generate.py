"""Writes seeded quotes, two static documents and subscribers' requests into a folder."""

from __future__ import annotations

import argparse
import random
from pathlib import Path
from string import ascii_uppercase

from lxml import etree
from lxml.builder import E

OPERATIONS = 4  # in each request
FAMILIES = 10  # of requests that start alike
CITIES = ["Chennai", "Montréal", "Oslo", "Lagos"]
WORDS = ["cost", "value", "quote", "level", "mark", "figure", "tick", "rate", "note", "memo"]

BINDINGS = """\
FOR $all IN document("stockQuotes.xml")/stockQuotes,
    $s IN $all/stock{stocks},
    $c IN document("companyProfiles.xml")/companyProfiles/company[symbol = $s/symbol]{companies}
"""
# A change, and the LET that it needs. `{n}` keeps the variables of one request apart.
CHANGES = [
    ("INSERT $c/{field}", ""),
    ("INSERT <{name}>{{$c/{field}/text()}}</{name}>", ""),
    ("INSERT <{name}>Watch &amp; wait {k}</{name}>", ""),
    ("INSERT <{name}>$s/{own}</{name}>", ""),
    ("INSERT $o{n}/url", 'LET $o{n} := document("orgo.xml")//orgo[name = $c/name]'),
    ("INSERT <{name}>$x{n}</{name}>", "LET $x{n} := $s/price {operator} {k}"),
    ("INSERT <{name}>$x{n}</{name}>", "LET $x{n} := $s/price * $c/shares"),
    ("INSERT <{name}>$x{n}</{name}>", "LET $x{n} := {function}($all/stock/price, {k})"),
    ("RENAME $s/{own} TO '{name}'", ""),
    ("RENAME $s/*[{place}] TO {name}", ""),
    ("DELETE $s/{own}", ""),
    ("DELETE $s[price < $x{n}]", "LET $x{n} := {k}"),
]
RETURN = "RETURN <{name}>{{$s/*}}<about>{{$c/{field}}}</about></{name}>"


def save(path: Path, root: etree._Element) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(etree.tostring(root, encoding="utf-8", xml_declaration=True))


def write_documents(folder: Path, stocks: int, messages: int, rng: random.Random) -> None:
    codes = rng.sample(range(26**3), stocks)
    symbols = ["".join(ascii_uppercase[code // 26**n % 26] for n in range(3)) for code in codes]
    profiles, organisations = E.companyProfiles(), E.organization()
    for symbol in symbols[:-1]:  # The last has no profile, so the join must drop it.
        name, city = f"{symbol} & Partners", rng.choice(CITIES)
        company = E.company(E.symbol(symbol), E.name(name), E.ceo(f"Chief of {symbol}"), E.hq(city))
        company.append(E.address(f"{rng.randint(1, 999)} Exchange Road, {city}"))
        company.append(E.shares(str(rng.randint(1, 900) * 1000)))
        profiles.append(company)
        organisations.append(E.orgo(E.name(name), E.url(f"https://{symbol.lower()}.example")))
    save(folder / "static/companyProfiles.xml", profiles)
    save(folder / "static/orgo.xml", organisations)

    prices = {symbol: rng.uniform(10, 200) for symbol in symbols}
    for number in range(messages):
        day, minute = divmod(number * 20, 24 * 60)
        quotes = E.stockQuotes()
        for symbol in symbols:
            prices[symbol] *= rng.uniform(0.95, 1.05)
            stock = E.stock(E.symbol(symbol), E.price(f"{prices[symbol]:.2f}"))
            stock.extend([E.time(f"{minute // 60:02}:{minute % 60:02}"), E.date(f"day {day + 1}")])
            quotes.append(stock)
        save(folder / f"messages/{number:05}.xml", quotes)


def random_request(rng: random.Random) -> tuple[str, list[tuple[str, str]]]:
    bindings = BINDINGS.format(
        stocks=rng.choice(["", f"[price > {rng.randint(20, 120)}]"]),
        companies=rng.choice(["", f"[hq != '{rng.choice(CITIES)}']"]),
    )
    operations = []
    for n in range(OPERATIONS):
        choices = {
            "n": n,
            "k": rng.randint(2, 60),
            "name": f"{rng.choice(WORDS)}{rng.randint(1, 9)}",
            "field": rng.choice(["name", "ceo", "hq", "address"]),
            "own": rng.choice(["symbol", "price", "time", "date"]),
            "place": rng.randint(1, 4),
            "operator": rng.choice("+-*/"),
            "function": rng.choice(["avg", "sum", "min", "max"]),
        }
        returns = n == OPERATIONS - 1 and rng.random() < 0.4
        operation, let = (RETURN, "") if returns else rng.choice(CHANGES)
        operations.append((operation.format(**choices), let.format(**choices)))
    return bindings, operations


def write_requests(folder: Path, subscribers: int, overlap: int, rng: random.Random) -> None:
    """Each request takes `overlap` per cent of its operations, the leading ones, from a family."""
    families = [random_request(rng) for _ in range(FAMILIES)]
    shared = OPERATIONS * overlap // 100
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(subscribers):
        bindings, operations = random_request(rng)
        if shared:
            bindings, common = families[number % FAMILIES]
            operations[:shared] = common[:shared]
        lines = [let for _, let in operations if let]
        changes = [f"  {text}" for text, _ in operations if not text.startswith("RETURN")]
        lines += ["UPDATE $s {", ",\n".join(changes), "}"]
        lines += [text for text, _ in operations if text.startswith("RETURN")]
        (folder / f"{number:03}.xq").write_text(bindings + "\n".join(lines) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stocks", type=int, default=50)
    parser.add_argument("--messages", type=int, default=10)
    parser.add_argument("--subscribers", type=int, default=100)
    parser.add_argument("--overlap", type=int, default=50, choices=range(0, 101, 100 // OPERATIONS))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    write_documents(args.folder, args.stocks, args.messages, random.Random(args.seed))
    write_requests(
        args.folder / "requests", args.subscribers, args.overlap, random.Random(args.seed)
    )


if __name__ == "__main__":
    main()
