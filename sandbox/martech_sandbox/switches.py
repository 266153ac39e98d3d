"""The base of each service's switches."""

from typing import Literal, get_args, get_origin


class Checked:
    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> None:
        # A misspelt position would otherwise test the default without a word.
        kind = type(self).__annotations__.get(name)
        if get_origin(kind) is Literal and value not in get_args(kind):
            raise ValueError(f"{name} is one of: {', '.join(get_args(kind))}.")
        object.__setattr__(self, name, value)
