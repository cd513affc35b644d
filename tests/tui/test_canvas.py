import random

import pytest
from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.console import Console

from mbrl_tui.draw.ascii import to_ascii
from mbrl_tui.draw.canvas import Canvas, Target, shorten
from mbrl_tui.draw.palette import DARK, LIGHT


def test_text_is_clipped_and_keeps_the_background():
    canvas = Canvas(6, 2, DARK)
    canvas.fill(0, 0, 2, 9, DARK.good)
    assert canvas.text(-2, 0, "abcde", DARK.bad) == 3
    canvas.text(4, 1, "wxyz")
    canvas.text(0, -1, "above")
    assert canvas.lines() == ["cde   ", "    wx"]
    first = canvas.segments(0)[0]
    assert (first.text, first.style.color.name) == ("cd", DARK.bad)
    assert first.style.bgcolor.name == DARK.good


def test_users_text_stays_text():
    canvas = Canvas(20, 1, DARK)
    canvas.text(0, 0, "[bold]x[/]\x1b[2J")
    console = Console(width=20, color_system=None)
    with console.capture() as capture:
        console.print(canvas)
    assert capture.get() == "[bold]x[/]\\x1b[2J   \n"


def test_covering_half_of_a_wide_character_blanks_the_rest():
    canvas = Canvas(7, 1, DARK)
    canvas.text(0, 0, "山川海空")
    assert canvas.lines() == ["山川海 "]
    canvas.text(1, 0, "ab")
    assert canvas.lines() == [" ab 海 "]
    assert [shorten("山川海", width) for width in (0, 3, 4, 6)] == ["", "山…", "山…", "山川海"]


def test_rows_keep_their_width_whatever_is_written():
    rng, canvas = random.Random(0), Canvas(9, 1, DARK)
    for _ in range(3000):
        text = "".join(rng.choices("a山😀é\u0301\ufe0f\u200d\t→", k=rng.randrange(6)))
        canvas.text(rng.randrange(-5, 12), 0, text, rng.choice(DARK.series))
        assert sum(cell_len(segment.text) for segment in canvas.segments(0)) == 9
        assert len(to_ascii(canvas.lines()[0])) == 9


def test_paste_carries_targets_and_changes_only_its_rows():
    small, large, blank = Canvas(2, 1, DARK), Canvas(5, 3, DARK), Canvas(5, 3, DARK)
    small.text(0, 0, "ab")
    small.targets.append(Target(0, 0, 2, 1, 7))
    large.paste(small, 2, 1)
    assert [large.state_at(x, 1) for x in range(5)] == [None, None, 7, 7, None]
    assert [a == b for a, b in zip(large.rows, blank.rows, strict=True)] == [True, False, True]


def test_ascii():
    assert to_ascii("╭─┬╮│ γ×2≤ ⚂ café 山 ⠁⠂⡀") == "+-++| gx2< 3 cafe ?? '-."
    assert len(set(to_ascii("→↗↑↖←↙↓↘"))) == 8


def contrast(*colours):
    def luminance(colour):
        red, green, blue = ((channel / 255) ** 2.2 for channel in colour.get_truecolor())
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    dim, bright = sorted(map(luminance, colours))
    return bright / dim


@pytest.mark.parametrize("palette", [DARK, LIGHT], ids=["dark", "light"])
@pytest.mark.parametrize(
    ("system", "least"), [(ColorSystem.TRUECOLOR, 3), (ColorSystem.STANDARD, 2.3)]
)
def test_text_is_readable(palette, system, least):
    roles = "text faint accent agent selection backup predecessor good bad truth"
    inks = [getattr(palette, role) for role in roles.split()] + list(palette.series)
    pairs = [(palette.background, ink) for ink in inks]
    pairs += [palette.shade(level / 30) for level in range(-33, 34)]
    for pair in pairs:
        assert contrast(*(Color.parse(c).downgrade(system) for c in pair)) >= least, pair
