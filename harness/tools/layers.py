"""What lies under partials, decorators and methods."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial, partialmethod
from itertools import islice
from typing import Any

MOST_LAYERS = 100


def layers_of(function: Any) -> list[Any]:
    """From the callable itself to the function that holds the code."""
    return list(islice(_layers(function), MOST_LAYERS))


def code_of(function: Any) -> Any:
    """The function or class in which the parameters are written."""
    return _called_layers(function)[-1]


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """`inspect.signature` looks through a partial that was given `update_wrapper`, and misses what it fixes."""
    function = inspect.unwrap(function, stop=_has_own_signature)
    if isinstance(function, partial):
        function = partial(function.func, *function.args, **function.keywords)
    return inspect.signature(function)


def fixed_arguments(function: Any) -> dict[str, Any]:
    fixed: dict[str, Any] = {}
    for each in _called_layers(function):
        if isinstance(each, partial | partialmethod):
            fixed = each.keywords | fixed
        if isinstance(each, partial) and each.args:
            leading = signature_of(each.func).parameters.values()
            names = [one.name for one in leading if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
            fixed = dict(zip(names, each.args, strict=False)) | fixed
    return fixed


def name_of(function: Any) -> str:
    layers = layers_of(function)
    return next((each.__name__ for each in layers if hasattr(each, "__name__")), type(layers[-1]).__name__)


def docstring_of(function: Any) -> str:
    layers = layers_of(function)
    for each in layers:
        text = getattr(each, "__dict__", {}).get("__doc__")
        if (inspect.isroutine(each) or inspect.isclass(each)) and not isinstance(each, partialmethod):
            text = inspect.getdoc(each)
        elif each is layers[-1]:  # a callable object
            text = text or code_of(each).__doc__ or type(each).__doc__
        if text and inspect.cleandoc(text) != inspect.getdoc(partial):  # which `functools.wraps` copies from a partial
            return inspect.cleandoc(text)
    return ""


def _called_layers(function: Any) -> list[Any]:
    """Goes on through a callable object's `__call__`, which may have layers of its own."""
    layers = layers_of(function)
    while len(layers) < MOST_LAYERS and not (inspect.isroutine(layers[-1]) or inspect.isclass(layers[-1])):
        layers += layers_of(layers[-1].__call__)
    return layers


def _has_own_signature(function: Any) -> bool:
    return isinstance(function, partial) or inspect.ismethod(function) or hasattr(function, "__signature__")


def _layers(function: Any) -> Iterator[Any]:
    while function is not None:
        yield function
        if isinstance(function, partial | partialmethod):
            function = function.func
        else:
            names = ("__func__", "__partialmethod__", "_partialmethod", "__wrapped__")
            function = next((getattr(function, name) for name in names if hasattr(function, name)), None)
