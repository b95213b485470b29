"""How do dataclasses of options become a command's flags, without being declared twice?"""

import dataclasses
import inspect
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from ...shard.errors import InputError
from ...shard.scoring.options import given_twice

IndexPath = Annotated[str, typer.Argument(metavar="INDEX", help="The index's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
K = Annotated[int, typer.Option("-k", help="Hits for each query.")]


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would drop all but the last of two filters, or of two files of exclusions."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not getattr(option, "is_flag", False):
                raise InputError(given_twice(option.name or "", option.opts[0]))
        return super().parse_args(ctx, args)


def takes(*kinds: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each field of these dataclasses, passed on as `**options`."""

    def decorate(function: Any) -> Callable[..., None]:
        function.option_kinds = kinds
        return function

    return decorate


def as_command(function: Any) -> Callable[..., None]:
    own = inspect.signature(function).parameters.values()
    parameters = [parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD]
    for kind in getattr(function, "option_kinds", ()):
        parameters += map(_parameter, _own_fields_first(kind))

    def command(**arguments: Any) -> None:
        if (rules := arguments.get("synonyms")) and os.path.isfile(rules):
            arguments["synonyms"] = Path(rules)
        function(**arguments)

    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _own_fields_first(kind: type) -> list[dataclasses.Field[Any]]:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    return [fields[name] for base in kind.__mro__ for name in inspect.get_annotations(base)]


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    # Of a union, the shell gives the first member: "a,b" for a list of names.
    kind = get_args(field.type)[0] | None if get_args(field.type) else field.type
    flag = typer.Option(f"--{field.name.replace('_', '-')}", help=field.metadata["help"])
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[kind, flag],
    )
