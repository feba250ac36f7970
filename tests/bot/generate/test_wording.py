import pytest

from bot.generate.answers.wording import unequal_values


@pytest.mark.parametrize(
    ("compared", "values"),
    [
        ("(1 + 1.5) == 2.5", ()),
        ("('a + b', 1) == (1+2j)", ("('a + b', 1)", "(1+2j)")),
    ],
)
def test_the_operands_of_a_calculation_do_not_pass_for_its_result(compared, values):
    assert unequal_values(f"AssertionError: assert {compared}") == values
