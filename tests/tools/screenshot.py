"""Turns `tmux capture-pane -e -p` on standard input into a picture.

    tmux capture-pane -e -p | screenshot.py OUT.png [--light]

It needs Debian's fonts-dejavu-core, and fonts-noto-cjk for Chinese.
"""

import argparse
import sys

import pyte
from PIL import Image, ImageDraw, ImageFont

FONTS = "/usr/share/fonts/"
CELL_WIDTH, CELL_HEIGHT, SIZE, MARGIN = 9, 19, 15, 10
# Glyphs that a terminal draws to fill their cell: the share of it from the top, and the opacity.
BLOCKS = {"█": (0.0, 255), "▓": (0.0, 180), "▒": (0.0, 110), "░": (0.0, 50)} | {
    glyph: (1 - (level + 1) / 8, 255) for level, glyph in enumerate("▁▂▃▄▅▆▇")
}


def font_for(cell: pyte.screens.Char) -> ImageFont.FreeTypeFont:
    if ord(cell.data[0]) >= 0x2E80:
        return ImageFont.truetype(FONTS + "opentype/noto/NotoSansCJK-Regular.ttc", SIZE + 1)
    name = "DejaVuSansMono-Bold" if cell.bold else "DejaVuSansMono"
    return ImageFont.truetype(f"{FONTS}truetype/dejavu/{name}.ttf", SIZE)


def draw_cell(draw: ImageDraw.ImageDraw, cell: pyte.screens.Char, x: int, y: int, ink: str) -> None:
    colour = ink if cell.fg == "default" else cell.fg if cell.fg.isalpha() else "#" + cell.fg
    if cell.data in BLOCKS:
        top, opacity = BLOCKS[cell.data]
        box = (x, y + 2 + top * (CELL_HEIGHT - 4), x + CELL_WIDTH - 1, y + CELL_HEIGHT - 2)
        draw.rectangle(box, fill=f"{colour}{opacity:02x}" if colour[0] == "#" else colour)
    elif cell.data.strip():
        draw.text((x, y + SIZE - 1), cell.data, fill=colour, font=font_for(cell), anchor="ls")
    if cell.underscore:
        draw.line((x, y + SIZE + 1, x + CELL_WIDTH, y + SIZE + 1), fill=colour)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--light", action="store_true")
    options = parser.parse_args()
    rows = sys.stdin.read().removesuffix("\n").split("\n")
    screen = pyte.Screen(400, len(rows))
    pyte.Stream(screen).feed("\r\n".join(rows))
    columns = max(max(row, default=0) for row in screen.buffer.values()) + 1
    paper, ink = ("#ffffff", "#1f2328") if options.light else ("#16181d", "#d8dce2")
    size = (columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, paper)
    draw = ImageDraw.Draw(image, "RGBA")
    for row, cells in screen.buffer.items():
        for column, cell in cells.items():
            draw_cell(draw, cell, MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT, ink)
    image.save(options.output, optimize=True)


if __name__ == "__main__":
    main()
