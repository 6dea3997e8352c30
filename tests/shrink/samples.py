"""Made-up texts of every kind, and damaged copies of them, for the tests, the fuzzer and the benchmark."""

import json
import string

_WORDS = """
river stone market winter engine garden letter window doctor bridge village harbour signal forest ticket museum copper
ladder island theatre council journey harvest lantern railway orchard captain library valley festival measure carried
opened followed repaired painted crossed counted visited quiet narrow early golden distant heavy northern ancient
"""
WORDS = _WORDS.split()
HAN = "的一是在有人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动同工也能下过子说产种面而方学"
ODDITIES = [
    "\ud800",
    "\0",
    "<|endoftext|>",
    "\r\n",
    "\r",
    "\n\n\n",
    " " * 300,
    "İß",
    "😀",
    "\\",
    '"',
    "[…]",
    "\x1b[31m",
]
ODDITIES += ["\u2028", "\ufeff", "\ufdd1", "{", "]", "<div>", "<pre>", "</a>", "@@ -1 +1 @@\n", "NaN", "1e999", "。"]


def sentence(rng):
    words = [rng.choice(WORDS) if rng.random() < 0.7 else rng.choice(["the", "of", "and"]) for _ in range(14)]
    return " ".join(words[: rng.randint(6, 14)]).capitalize() + "."


def prose(rng, size):
    return "\n\n".join(" ".join(sentence(rng) for _ in range(5)) for _ in range(size // 5 + 1))


def chinese(rng, size):
    sentences = ("".join(rng.choices(HAN, k=rng.randint(12, 40))) + "。" for _ in range(size))
    return "".join(text + "\n\n" * (number % 5 == 4) for number, text in enumerate(sentences))


def page(rng, size):
    menu = "".join(f'<li><a href="/{word}">Menu {word}</a></li>' for word in WORDS)
    article = "".join(f"<p>{sentence(rng)} <b>{sentence(rng)}</b> {sentence(rng)}</p>\n" for _ in range(size // 3 + 1))
    return (
        "<!doctype html><html><head><title>The title</title><script>track('visit')</script></head>"
        f"<body><ul>{menu}</ul><div>{article}</div><footer>All rights reserved by the publisher.</footer></body></html>"
    )


def orders(rng, size):
    return [
        {
            "id": f"ORD-{number:05}",
            "status": "shipped",
            "total": rng.randint(1000, 9999) / 100,
            "note": sentence(rng),
            "address": {"street": f"{rng.randint(1, 99)} {rng.choice(WORDS)} road", "country": "NZ"},
        }
        for number in range(size)
    ]


def data(rng, size):
    return json.dumps({"count": size, "orders": orders(rng, size // 3 + 1)}, indent=rng.choice([None, 2]))


def wrapped(rng, size):
    return f"Result(text={json.dumps({'content': [{'text': data(rng, size)}]}, indent=2)!r}, is_error=False)"


def log_lines(rng, size):
    return [
        f"2026-03-01 10:{number // 60 % 60:02}:{number % 60:02},{rng.randint(0, 999):03} INFO "
        f"{rng.choice(WORDS[:6])}: request {rng.getrandbits(48):012x} served in {rng.randint(1, 900)} ms"
        for number in range(size)
    ]


def log(rng, size):
    lines = log_lines(rng, size)
    for number in range(0, size, 97):
        lines[number] = f"2026-03-01 10:00:00,000 ERROR {rng.choice(WORDS)} is unreachable"
    return "\n".join(lines)


def code(rng, size):
    blocks = ["import os\n"]
    for number in range(size // 5 + 1):
        one, other = rng.sample(WORDS, 2)
        blocks += [f"\nclass {one.title()}{number}:"] * (number % 8 == 0)
        blocks.append(
            f"    def {one}_{other}_{number}(self, {one}):\n        {other} = self.load({one}, limit={number})\n"
            f"        if not {other}:\n            raise KeyError({one})\n        return {other}.total()\n"
        )
    return "\n".join(blocks)


def diff(rng, size):
    lines = []
    for number in range(size // 5 + 1):
        path = f"src/{rng.choice(WORDS)}_{number // 4}.py"
        lines += [f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}"] * (number % 4 == 0)
        lines += [f"@@ -{number * 9},4 +{number * 9},4 @@", f" # {sentence(rng)}", " with lock:"]
        lines += [f"{sign}    {rng.choice(WORDS)} = {rng.randint(0, 999)}" for sign in "-+"]
    return "\n".join(lines)


def hits(rng, size):
    return "\n".join(f"src/part_{n // 40}.py:{n}:    {rng.choice(WORDS)} = load({n})" for n in range(size))


def listing(rng, size):
    return "\n".join("/".join(rng.sample(WORDS, 3)) + f"/{number}" for number in range(size))


def blob(rng, size):
    return "".join(rng.choices(string.ascii_letters + string.digits + "+/", k=size * 60))


def any_json(rng, size):
    def value(depth):
        kind = rng.randrange(8 if depth else 6)
        width = rng.choice([0, 1, 3, 12])
        if kind == 6:
            return [value(depth - 1) for _ in range(width)]
        if kind == 7:
            return {rng.choice([*WORDS, *ODDITIES, "", "id", "error"]): value(depth - 1) for _ in range(width)}
        if kind == 5:
            return rng.choice([prose, log, data, code, blob])(rng, rng.randint(0, 12))
        return rng.choice([None, True, False, rng.random(), 10**30, rng.choice(ODDITIES), rng.choice(WORDS)])

    rows = [{"id": value(0), "value": value(2)} for _ in range(size // 8)]
    return json.dumps(rng.choice([rows, {"rows": rows}, value(4)]), ensure_ascii=rng.random() < 0.5)


KINDS = [prose, chinese, page, data, wrapped, log, code, diff, hits, listing, blob]


def anything(rng):
    """A text of any kind, often damaged."""
    text = rng.choice([*KINDS, any_json, any_json])(rng, rng.choice([1, 8, 40, 200]))
    for _ in range(rng.choice([0, 0, 1, 6])):
        at = rng.randint(0, len(text))
        addition = rng.choice([rng.choice(ODDITIES) * rng.choice([1, 1, 60]), rng.choice(KINDS)(rng, 5)])
        text = text[:at] + addition + text[at + rng.choice([0, 0, 5, 10**6]) :]
    return text
