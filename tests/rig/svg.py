# SPDX-License-Identifier: GPL-2.0-or-later
"""Draws a terminal's screen. Blocks and lines become shapes, so that they look the same in any font."""

import re
from html import escape
from itertools import groupby

WIDTH, HEIGHT, MARGIN = 9, 20, 14
INK, PAPER = "#d8dee9", "#161b22"
RAMP = "▁▂▃▄▅▆▇█"
# Left, top, width and height within the cell.
SHAPES = {"■": (1, 4, 7, 12), "─": (0, 10, 9, 1), "┈": (4, 10, 1.5, 1.5)} | {
    block: (0.5, 17 - 2 * level, 8, 2 * level) for level, block in enumerate(RAMP, 1)
}


def _draw_run(x, y, text, colour, bold, reverse):
    if reverse:
        yield f'<rect x="{x}" y="{y + 1}" width="{len(text) * WIDTH}" height="{HEIGHT - 2}" fill="{colour}"/>'
    path = ""
    for column, character in enumerate(text):
        if character in SHAPES:
            left, top, width, height = SHAPES[character]
            path += f"M{x + column * WIDTH + left:g} {y + top}h{width}v{height}h-{width}z"
    if path:
        yield f'<path d="{path}" fill="{colour}"/>'
    style = f'fill="{PAPER if reverse else colour}"' + (' font-weight="bold"' if bold else "")
    for word in re.finditer(f"[^ {''.join(SHAPES)}]+", text):
        place = f'x="{x + word.start() * WIDTH}" y="{y + 15}" textLength="{len(word[0]) * WIDTH}"'
        yield f"<text {place} {style}>{escape(word[0])}</text>"


def draw(screen, title):
    width, height = screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
    ]
    for row in range(screen.lines):
        x = MARGIN
        cells = (screen.buffer[row][column] for column in range(screen.columns))
        for (colour, bold, reverse), run in groupby(cells, lambda cell: (cell.fg, cell.bold, cell.reverse)):
            text = "".join(cell.data for cell in run)
            ink = INK if colour == "default" else f"#{colour}"
            parts += _draw_run(x, MARGIN + row * HEIGHT, text, ink, bold, reverse)
            x += len(text) * WIDTH
    return "\n".join([*parts, "</svg>", ""])
