"""The public names, signatures and flags are those in interface.txt.

Running this file rewrites that one. Released lines may gain parameters, and must lose nothing.
"""

import inspect
from pathlib import Path

import typer.main

import fernwood as fw
from fernwood._cli.app import app
from fernwood._cli.opencv import createsamples, traincascade

PINNED = Path(__file__).with_name("interface.txt")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return str(inspect.Signature(bare))


def is_ours(member):
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    return str(getattr(function, "__module__", "")).startswith("fernwood")


def lines_of(name, public):
    if inspect.ismodule(public):
        for inner in sorted(public.__all__):
            yield from lines_of(f"{name}.{inner}", getattr(public, inner))
    elif not is_ours(public) or Exception in getattr(public, "__mro__", ()):
        yield name
    else:
        yield name + signature(public)
    if inspect.isclass(public):
        for inner, member in inspect.getmembers(public):
            if not inner.startswith("_") and is_ours(member):
                yield f"    .{inner}{signature(member) if inspect.isfunction(member) else ''}"


def command_lines():
    opencv_flags = {"createsamples": createsamples.FLAGS, "traincascade": traincascade.FLAGS}
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        yield f"$ fernwood {name}"
        for one in command.params:
            default = "" if one.default in (None, False) else f" = {one.default}"
            yield f"    {' '.join(one.opts + one.secondary_opts)}{default}"
        yield from (f"    -{flag}" for flag in opencv_flags.get(name, ()))


def interface():
    return [*lines_of("fw", fw), *command_lines()]


def test_the_public_interface_is_as_pinned():
    assert interface() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(interface()) + "\n")
