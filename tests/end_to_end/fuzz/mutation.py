"""Damage that leaves a file's framing whole, and so reaches further than random bytes do."""

import re

_NUMBERS = [b"0", b"-1", b"1", b"2", b"3", b"-7", b"65536", b"2147483647", b"99999999999999999999", b"1e39", b"0.5"]
_BYTES = [0, 1, 2, 3, 4, 0x7F, 0x80, 0xFF]


def mutate(content, random):
    """In text, changes a number or swaps a word for another; in other files, changes a few bytes in place."""
    if content.isascii() and b"\0" not in content and (words := list(re.finditer(rb"[-\w.]+", content))):
        word = random.choice(words)
        new = random.choice(_NUMBERS) if word[0][-1:].isdigit() else random.choice(words)[0]
        return content[: word.start()] + new + content[word.end() :]
    damaged = bytearray(content)
    for _ in range(random.randint(1, 3) if content else 0):
        damaged[random.randrange(len(content))] = random.choice([*_BYTES, random.randrange(256)])
    return bytes(damaged)
