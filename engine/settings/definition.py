"""What an option is, and a set of values for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from engine.errors import SettingError, did_you_mean

_SWITCH_POSITIONS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting[T: (bool, int, float, str)]:
    """One option: its name, its default (which gives its type) and its meaning."""

    name: str
    default: T
    meaning: str
    minimum: float = 0
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        DEFINITIONS[self.name] = self

    def parse(self, text: str) -> T:
        """The value that `text` spells."""
        value: Any
        if isinstance(self.default, bool):
            value, expected = _SWITCH_POSITIONS.get(text.lower()), "true or false"
        elif isinstance(self.default, str):
            value = text if not self.choices or text in self.choices else None
            expected = " or ".join(self.choices)
        else:
            value = self._number(text)
            kind = "whole number" if isinstance(self.default, int) else "number"
            expected = f"a {kind}, at least {self.minimum:g}"
        if value is None:
            raise SettingError(f"{self.name} must be {expected}, not {text!r}")
        return cast(T, value)

    def _number(self, text: str) -> float | None:
        try:
            number = int(text) if isinstance(self.default, int) else float(text)
        except ValueError:
            return None
        return number if number >= self.minimum else None


DEFINITIONS: dict[str, Setting[Any]] = {}


@dataclass(frozen=True)
class Settings:
    """The options in force. Immutable, so a running query keeps those that it started with."""

    changed: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__[T: (bool, int, float, str)](self, setting: Setting[T]) -> T:
        return cast(T, self.changed.get(setting.name, setting.default))

    def set(self, name: str, text: str) -> Settings:
        setting = definition(name)
        return Settings({**self.changed, setting.name: setting.parse(text)})

    def reset(self, name: str) -> Settings:
        dropped = definition(name).name
        return Settings({key: value for key, value in self.changed.items() if key != dropped})


def definition(name: str) -> Setting[Any]:
    if name.lower() not in DEFINITIONS:
        raise SettingError(f'setting "{name}" does not exist', hint=did_you_mean(name, DEFINITIONS))
    return DEFINITIONS[name.lower()]
