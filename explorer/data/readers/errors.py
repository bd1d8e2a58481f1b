"""Input errors that a reader option resolves. Each interface names the option in its own terms."""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer.config import InputError


@dataclass(frozen=True)
class OptionHint:
    option: str  # a field of `ReaderOptions`
    purpose: str  # completes "Use OPTION to ..."
    usage: str = ""  # the command-line form, if it is more than the flag

    @property
    def flag(self) -> str:
        return self.usage or f"--{self.option.replace('_', '-')}"


class ReaderError(InputError):
    """`text` states the cause and names no option. `str(error)` appends `hints` as command-line flags."""

    def __init__(self, text: str, *hints: OptionHint) -> None:
        super().__init__(text, *hints)
        self.text, self.hints = text, hints

    def __str__(self) -> str:
        return self.format_message({hint.option: hint.flag for hint in self.hints})

    def format_message(self, option_names: Mapping[str, str]) -> str:
        """Return `text` followed by each hint whose option is a key of `option_names`."""
        remedies = [
            f"Use {option_names[hint.option]} to {hint.purpose}."
            for hint in self.hints
            if hint.option in option_names
        ]
        return " ".join([self.text, *remedies])
