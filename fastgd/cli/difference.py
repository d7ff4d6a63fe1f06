"""``fastgd difference``."""

from typing import Annotated

from typer import Argument, Option

from fastgd._core.text import printable


def difference(
    port: Annotated[str, Argument(help="A name, my.py:Mine or torch.optim:RAdam.")],
    original: Annotated[str, Argument(help="Likewise.")],
    lr: Annotated[float | None, Option(help="For both. By default a value's own, or 0.01.")] = None,
    steps: Annotated[int, Option(metavar="N", help="Of each test run.")] = 100,
) -> int:
    """Say whether two optimizers take the same steps, or else where they first depart, with status 1."""
    from fastgd.training.difference import difference

    found = difference(port, original, lr=lr, steps=steps)
    print(printable(str(found)))
    return int(found.step is not None)
