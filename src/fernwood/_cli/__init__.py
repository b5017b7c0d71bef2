"""The command line: each command parses its arguments, calls the library and prints.

A command has a module of its own name, which imports the library only when the command runs,
so that `--help` is quick.
"""
