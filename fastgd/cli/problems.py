"""``fastgd problems``."""


def problems() -> None:
    """List the built-in problems."""
    from fastgd.api.problems import DESCRIPTIONS

    for name, description in DESCRIPTIONS.items():
        print(f"{name:15}{description}")
