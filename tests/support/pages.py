"""Read a one-page PDF."""

import pypdfium2


def page_of(pdf):
    (page,) = pypdfium2.PdfDocument(pdf)
    return page


def words_of(pdf):
    return " ".join(page_of(pdf).get_textpage().get_text_range().split())


def left_to_right(pdf, near):
    """The characters on the line that has this one, in the order in which they stand."""
    text = page_of(pdf).get_textpage()
    drawn = [(text.get_text_range(i, 1), text.get_charbox(i)) for i in range(text.count_chars())]
    _left, bottom, _right, top = next(box for character, box in drawn if character == near)
    line = [(box[0], c) for c, box in drawn if box[1] < top and box[3] > bottom and c.strip()]
    return "".join(character for _x, character in sorted(line) if character.isprintable())
