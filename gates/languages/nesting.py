"""Our readers of syntax trees recurse, so code past a language's depth counts as not parsing."""


def too_deep(line: int, most_levels: int) -> str:
    return (
        f"line {line} is nested too deeply (over {most_levels} levels, where each link of a chain "
        "such as `a + b + c` is one), so split it up"
    )
