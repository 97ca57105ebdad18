"""Markdown tables, as the docs have them."""


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table_head(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
