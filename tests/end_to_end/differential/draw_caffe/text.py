"""Random options, and the text format that they are written in."""


class Enum(str):
    """A value that the text format writes without quotes."""


def text_format(fields):
    """A list is a repeated field, a dict a nested message, and None leaves the field out."""
    parts = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict):
                parts.append(f"{name} {{ {text_format(value)} }}")
            elif value is not None:
                parts.append(f'{name}: "{value}"' if type(value) is str else f"{name}: {value}")
    return " ".join(parts)


class Dice:
    def __init__(self, random):
        self.random = random

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def maybe(self, value):
        """The value, or None for the option's default."""
        return value if self.chance(0.6) else None

    def flag(self):
        return self.maybe(self.chance())

    def integer(self, low, high):
        return self.random.randint(low, high)

    def number(self, low, high):
        return round(self.random.uniform(low, high), 2)

    def enum(self, *names):
        return self.maybe(Enum(self.random.choice(names)))
