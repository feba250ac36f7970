import pytest

from bot.settings.intended_mode import intended_mode


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ('mode = "shadow"\nmax_test = 3', "shadow"),
        ("mode = shadow", "shadow"),
        ("Mode: “On-Demand”", "on_demand"),
        ('mode = "shadwo"', "shadow"),
        ('mdoe = "shadow"', "shadow"),
        ('mode = "silent"', "on_demand"),
        ('mode = "automatic"\nmode = "shadow"', "shadow"),
        ('[tool.testwright]\nmode = "ondemand"', "on_demand"),
        ('mode = "automatic"\nskip_label = "shadow"', "automatic"),
        ('# mode = "shadow"\nmax_test = 3', "automatic"),
        ('max_test = 3\n[env]\nAPP_MODE = "test"', "automatic"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_with_a_mistake_keeps_the_mode_that_it_asks_for(text, mode, encoding):
    assert intended_mode(text.encode(encoding)) == mode
