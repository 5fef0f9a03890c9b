"""argparse, made to read a command line as perf does."""

import argparse
import importlib
import math
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NoReturn

from offperf.model.errors import UsageError, unknown_name


class HelpRequested(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


class CommandParser(argparse.ArgumentParser):
    def __init__(self, name: str, summary: str, examples: str) -> None:
        super().__init__(
            prog=f"offperf {name}",
            usage="%(prog)s [OPTIONS]",
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="examples:\n" + "".join(f"  {line}\n" for line in examples.strip().splitlines()).replace("%", "%%"),
            # argparse makes a formatter for each option, and without a width that imports shutil and three codecs.
            formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
        )
        self.absent: dict[str, str] = {}
        self.with_value_means: dict[str, str] = {}
        """Flags that stand for another option when a value follows them."""

    def refuse(self, options: Mapping[str, str]) -> None:
        """Names perf's options that offperf lacks, each with advice. A key lists spellings, as in `-g --gen-script`."""
        self.absent |= {spelling: advice for spellings, advice in options.items() for spelling in spellings.split()}

    @property
    def options(self) -> Mapping[str, argparse.Action]:
        return self._option_string_actions

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        args, extra = self.parse_known_intermixed_args(self._with_attached_values(arguments))
        if not extra:
            return args
        if not extra[0].startswith("-"):
            remedy = f"To read it as a recording, write -i {extra[0]}." if "-i" in self.options else self._see_help()
            raise UsageError(f"unexpected argument '{extra[0]}'", remedy=remedy)
        error = unknown_name("option", extra[0].partition("=")[0], self.options)
        raise error if str(error.remedy).startswith("Did") else UsageError(error.cause, remedy=self._see_help())

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, remedy=self._see_help())

    def print_help(self, file: Any = None) -> NoReturn:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        raise HelpRequested(self.format_help().replace("%%", "%"))

    def _see_help(self) -> str:
        return f"See {self.prog} --help."

    def _with_attached_values(self, arguments: list[str]) -> list[str]:
        """perf takes the next word as an option's value even when it starts with a dash, as in `-F -period`."""
        joined: list[str] = []
        words, after_flag = iter(arguments), False
        for word in words:
            if word == "--":
                return [*joined, word, *words]
            self._check_present(word.partition("=")[0] if word.startswith("--") else word[:2])
            action = self.options.get(word)
            if action is not None and action.nargs is None and (value := next(words, None)) is not None:
                joined += [f"{word}={value}"] if value.startswith("-") else [word, value]
                after_flag = False
            elif after_flag and not word.startswith("-"):
                joined[-1:] = [self.with_value_means[joined[-1]], word]
                after_flag = False
            else:
                joined.append(word)
                after_flag = word in self.with_value_means
        return joined

    def _check_present(self, option: str) -> None:
        advice = self.absent.get(option, self.absent.get(option.replace("--no-", "--", 1)))
        if advice is not None and option not in self.options:
            raise UsageError(f"{self.prog} does not have perf's {option} option", remedy=advice or None)


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"offperf.cli.{name.replace('-', '_').replace(' ', '_')}")


def command_parser(name: str, summary: str) -> CommandParser:
    module = command_module(name)
    parser = CommandParser(name, summary, module.EXAMPLES)
    module.add_arguments(parser)
    return parser


def whole_number(text: str) -> int:
    """An argparse type."""
    if not text.isascii() or not text.isdigit():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def percentage(text: str) -> float:
    """An argparse type."""
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage")
    return value
