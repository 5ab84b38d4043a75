"""Subcommands. Each module here has `add_parser(subparsers)` and `run(arguments) -> int`."""
