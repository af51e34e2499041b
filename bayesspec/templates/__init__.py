"""Starter specs. The first line of each says what it is for."""

from importlib.resources import files


def template(name: str) -> str:
    return (files(__name__) / f"{name}.yaml").read_text(encoding="utf-8")


def summaries() -> dict[str, str]:
    found = sorted(file.name for file in files(__name__).iterdir())
    names = [name.removesuffix(".yaml") for name in found if name.endswith(".yaml")]
    return {name: template(name).partition("\n")[0].removeprefix("# ") for name in names}
