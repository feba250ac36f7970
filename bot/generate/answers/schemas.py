"""The data in a reply. What fails validation is dropped, with a warning."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    model_validator,
)

from bot.values.results import DiagnosisKind, ScenarioKind
from gates.contract.rows import Row
from gates.values import Frozen

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
Filled = Annotated[Text, StringConstraints(min_length=1)]


def _as_keyword(value: object) -> object:
    return value.strip().lower().replace(" ", "_") if isinstance(value, str) else value


_Keyword = BeforeValidator(_as_keyword)


class _Item(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class Scenario(_Item):
    kind: Annotated[ScenarioKind, _Keyword]
    text: Filled
    test: Text = ""


class Requirement(_Item):
    text: Filled
    quote: Text = ""
    scenarios: tuple[Scenario, ...] = Field(min_length=1)


class Claim(_Item):
    """What the model says is wrong. None of it is shown unless a run bears it out."""

    path: Text = ""
    line: int = 0
    call: Text = ""
    quote: Text = ""
    summary: Text = ""


# The worst first.
Harm = Literal["data_loss", "wrong_result", "crash", "cosmetic"]


class Regression(_Item):
    """The model's word that a probe's difference was not meant."""

    probe: Filled
    summary: Filled
    path: Text = ""
    line: int = 0
    harm: Annotated[Harm, _Keyword] = "wrong_result"


class Doubt(Claim):
    test: Filled


class Diagnosis(Claim):
    id: Filled
    kind: Annotated[DiagnosisKind, _Keyword]


class TestPlan(Frozen):
    requirements: tuple[Requirement, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    skip: tuple[Filled, ...] = ()  # planted bugs that no good test can catch


class RowLine(Frozen):
    """One line of a `<cases>` block."""

    model_config = ConfigDict(extra="forbid")

    args: tuple[JsonValue, ...] = ()
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    equals: JsonValue = None
    tolerance: JsonValue = 0
    raises: JsonValue = None
    message: JsonValue = ""
    check: JsonValue = None
    operand: JsonValue = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if len(self.model_fields_set & {"equals", "raises", "check"}) != 1:
            raise ValueError("give exactly one of `equals`, `raises` and `check`")
        return self

    def as_row(self, behaviour: str, path: str, target: str) -> Row:
        """Raises ValidationError."""
        expect = {"kind": "equals", "value": self.equals, "tolerance": self.tolerance}
        if "raises" in self.model_fields_set:
            expect = {"kind": "raises", "error": self.raises, "message": self.message}
        elif "check" in self.model_fields_set:
            expect = {"kind": "predicate", "check": self.check, "operand": self.operand}
        call = {"path": path, "target": target, "args": self.args, "kwargs": self.kwargs}
        return Row.model_validate({"behaviour": behaviour, "expect": expect, **call})


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"`{place}`: {message}" if place else message
