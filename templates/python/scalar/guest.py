import plimsoll


@plimsoll.scalar
def feel(celsius: float | None, *, hot_above: float) -> str | None:
    if celsius is None:
        return None
    return "hot" if celsius > hot_above else "mild"
