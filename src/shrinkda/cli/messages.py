"""What the commands say on standard error, and repeat in their reports."""

import sys
from dataclasses import dataclass, field

# The library's messages name its arguments, which the command line spells as options.
SPELLINGS = {
    'priors="uniform" and scoring="balanced_error"': "--balanced",
    "recentre=True": "--recentre",
    "check_scale=False": "--no-check-scale",
    "use SurvivalPAMCV, with an event and a time for each sample": "use --time and --event",
    "signature.adapt(X)": "shrinkda adapt",
    "signature().adapt": "shrinkda adapt",
    "portable=True": "fit --portable",
    "private=True": "--private",
    "gene_map=": "--gene-map",
    "pass their values as covariates": "give their values in --samples",
}


@dataclass
class Messages:
    notes: list[str] = field(default_factory=list)  # what a command decided by itself
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)
        tell(f"note: {text}")

    def warn(self, message: Warning | str, *_: object, **__: object) -> None:
        """Stands in for `warnings.showwarning`. Every fold may give the same warning."""
        if (line := " ".join(spelled(message).splitlines())) not in self.warnings:
            self.warnings.append(line)
            tell(f"warning: {line}")


def tell(text: str) -> None:
    print(f"shrinkda: {spelled(text)}", file=sys.stderr)


def spelled(message: object) -> str:
    text = str(message)
    for argument, option in SPELLINGS.items():
        text = text.replace(argument, option)
    return text
