"""The options of a chat request, under OpenAI's names."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from moot.errors import InputError
from moot.forms.schema import CallersSchema
from moot.settings.base import OneOrMore


class RequestError(InputError):
    """One field of a request cannot be used."""

    def __init__(self, field: str | None, message: str) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field

    @classmethod
    def of(cls, error: ValidationError) -> "RequestError":
        problem = error.errors(include_url=False, include_context=False, include_input=False)[0]
        message = problem["msg"].removeprefix("Value error, ").removesuffix(".")
        if problem["type"] == "extra_forbidden":
            message = "A request cannot set this"
        return cls(".".join(map(str, problem["loc"])) or None, f"{message}.")


Schema = dict[str, Any]
"""A JSON Schema. The graph validates it, and follows no external reference."""
ModelClass = type[BaseModel]


class Function(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: Schema | None = None
    strict: bool | None = None


class Tool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class AllowedTools(BaseModel):
    mode: Literal["auto", "required"]
    tools: list[Tool] = Field(fail_fast=True)


class AllowedChoice(BaseModel):
    type: Literal["allowed_tools"]
    allowed_tools: AllowedTools


class NamedSchema(BaseModel):
    name: str | None = "reply"
    body: Schema = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None
    model: ModelClass | None = None
    """The pydantic model that the schema came from. Only a caller in Python can give one."""

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if self.type == "json_schema" and self.json_schema is None:
            raise ValueError("The type json_schema needs a `json_schema`.")
        return self

    @property
    def output_schema(self) -> Schema | CallersSchema | None:
        if self.model:
            return CallersSchema(self.model)
        if self.type == "text":
            return None
        return self.json_schema.body if self.json_schema else {"type": "object"}


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    seed: int | None = None
    stop: OneOrMore[Annotated[str, Field(min_length=1, max_length=256)]] = Field([], max_length=16)
    n: int = 1
    tools: list[Tool] = Field([], fail_fast=True)
    tool_choice: Literal["auto", "none", "required"] | Tool | AllowedChoice = "auto"
    parallel_tool_calls: bool = True
    response_format: ResponseFormat = ResponseFormat(type="text")

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate a request's options, treating a null as a field that was left out."""
        try:
            options = cls.model_validate({k: v for k, v in values.items() if v is not None})
        except ValidationError as error:
            raise RequestError.of(error) from None
        options = options._with_allowed_tools()
        options._check()
        return options

    def graph_input(self) -> dict[str, Any]:
        given: dict[str, Any] = {}
        if self.tools and self.tool_choice != "none":
            given["actions"] = [tool.model_dump(exclude_none=True) for tool in self.tools]
            choice = self.tool_choice
            given["tool_choice"] = choice.function.name if isinstance(choice, Tool) else choice
        if (schema := self.response_format.output_schema) is not None:
            given["output_schema"] = schema
        return given

    def _with_allowed_tools(self) -> Self:
        """Keep only the tools that `allowed_tools` lists."""
        if not isinstance(self.tool_choice, AllowedChoice):
            return self
        allowed = self.tool_choice.allowed_tools
        names = {tool.function.name for tool in allowed.tools}
        if missing := names - {tool.function.name for tool in self.tools}:
            raise RequestError("tool_choice", f"It allows the unknown tool {min(missing):.80}.")
        tools = [tool for tool in self.tools if tool.function.name in names]
        return self.model_copy(update={"tools": tools, "tool_choice": allowed.mode})

    def _check(self) -> None:
        if self.n != 1:
            raise RequestError("n", "A debate gives one reply. Leave it out, or set it to 1.")
        names = [tool.function.name for tool in self.tools]
        if self.tool_choice == "required" and not names:
            raise RequestError("tool_choice", "It requires a call, but there are no tools.")
        if isinstance(self.tool_choice, Tool) and self.tool_choice.function.name not in names:
            raise RequestError("tool_choice", "It names none of the tools.")
