"""``fastgd difference``."""

from typing import Annotated

from typer import Argument, Option

from fastgd._core.text import printable


def difference(
    port: Annotated[
        str, Argument(help="The optimizer to check: a built-in name, my.py:Mine or torch.optim:RAdam.")
    ],
    original: Annotated[str, Argument(help="The optimizer that it should match, named in the same way.")],
    lr: Annotated[
        float | None,
        Option(help="The learning rate of both. The default is an instance's own rate, or else 0.01."),
    ] = None,
    steps: Annotated[int, Option(metavar="N", help="The length of each test run.")] = 100,
) -> int:
    """Check that two optimizers take the same steps.

    If they do not, print the first step at which they differ, and exit with status 1.
    """
    from fastgd.training.difference import difference

    found = difference(port, original, lr=lr, steps=steps)
    print(printable(str(found)))
    return int(found.step is not None)
