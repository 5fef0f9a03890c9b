"""`offperf completion`."""

import argparse

import shtab

from offperf.cli.console import Console
from offperf.cli.main import COMMANDS
from offperf.cli.parser import CommandParser, command_parser

EXAMPLES = """
offperf completion bash > ~/.local/share/bash-completion/completions/offperf
offperf completion zsh > ~/.zfunc/_offperf
offperf completion fish > ~/.config/fish/completions/offperf.fish
"""

_PATH_WORDS = ("FILE", "DIR", "PATH", "RECORDING")


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS, help="the shell that will read the script")


def run(args: argparse.Namespace, console: Console) -> None:
    program = argparse.ArgumentParser(prog="offperf")
    program.add_argument("--version", action="store_true", help="print the version")
    program.add_argument("--no-pager", action="store_true", help="print straight to the terminal")
    commands = program.add_subparsers()
    groups = {"": commands}
    for name, summary in COMMANDS.items():
        group, _, word = name.rpartition(" ")
        if group not in groups:
            groups[group] = commands.add_parser(group, help=summary).add_subparsers()
        command = groups[group].add_parser(word, help=summary, parents=[command_parser(name, summary)], add_help=False)
        for action in command._actions:
            if str(action.metavar).startswith(_PATH_WORDS):
                vars(action)["complete"] = shtab.FILE
    console.use_pager = False
    console.write_text(shtab.complete(program, args.shell) + "\n")
