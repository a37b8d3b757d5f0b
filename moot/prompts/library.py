"""Loading, checking and rendering the templates."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import DictLoader, StrictUndefined, TemplateError, meta, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    convert_to_messages,
    merge_message_runs,
)

from moot.errors import InputError, unknown
from moot.files import digest, read_text

ROLES = ("system", "user", "assistant")
TASK = {"question", "choices", "documents", "instructions", "conversation", "hint", "answer_type"}
"""Variables that every template may use."""
ANSWERING = ("solve", "revise", "refine", "rebut", "ruling", "reconcile", "aggregate")
WRAPPERS = {
    "problem": """\
{% include "plain problem" %}
{% if progress | default("") %}{% include "progress" %}{% endif %}""",
    "the form": """\
{% if offers_actions | default(false) %}{% include "actions" %}{% endif %}
{% if not (offers_actions | default(false) and tool_choice) %}
{% if answer_form is defined %}{% include answer_form %}
{% elif fallback is defined %}{% include fallback %}{% endif %}
{% if asks_confidence | default(false) %}{% include "confidence" %}{% endif %}
{% endif %}""",
    "ending": '{% set fallback = "plain ending" %}{% include "the form" %}',
}
"""What a request's form and actions add to the prompts. Without them, these add nothing."""


@dataclass(frozen=True)
class Prompt:
    """A template with its variables, and the chat that it continues."""

    template: str
    variables: Mapping[str, Any]
    postscript: str = ""
    earlier: Sequence["Exchange"] = ()


class Exchange(NamedTuple):
    prompt: Prompt
    reply: str


class Prompts:
    """Moot's templates, under any of the same name in a user's folder.

    `pinned` are Moot's own as they were when a run began. With `extensible`, the user has code
    that may send templates of other names.
    """

    def __init__(
        self, folder: Path | None = None, pinned: Mapping[str, str] = {}, extensible: bool = False
    ) -> None:
        self.built_in = {**_built_in(), **pinned}
        self.unpinned = _built_in().keys() - pinned.keys() if pinned else set()
        """Moot's templates that did not exist when the run began."""
        self._overrides = _overrides(folder, extensible) if folder else {}
        sources = {**self.built_in, **self._overrides}
        self._environment = _environment(tuple(_wrapped(sources).items()))
        self.fingerprints = {name: digest(source)[:16] for name, source in sources.items()}

    @property
    def included(self) -> set[str]:
        """The templates that the user's own include."""
        return _included(self._overrides)

    def messages(
        self, name: str, keep: float = 1.0, postscript: str = "", /, **variables: Any
    ) -> list[BaseMessage]:
        """Render one template."""
        opening, _ = self.chat(Prompt(name, variables, postscript), {}, keep)
        return opening

    def chat(
        self,
        prompt: Prompt,
        task: Mapping[str, Any],
        keep: float = 1.0,
        history: Sequence[BaseMessage] = (),
    ) -> tuple[list[BaseMessage], list[BaseMessage]]:
        """The messages that pose the problem, and those that follow the first reply to them.

        A conversation's `history` goes just before the problem. It, earlier replies, and text
        that a template marks with `| fit`, are cut to the share `keep`.
        """
        asked = [*(exchange.prompt for exchange in prompt.earlier), prompt]
        opening, *later = (self._blocks(one, task, keep) for one in asked)
        marker = self.text("shortened") if later else ""
        sequel: list[tuple[str, str]] = []
        for exchange, blocks in zip(prompt.earlier, later, strict=True):
            sequel += [("assistant", _cut(exchange.reply, keep, marker)), *blocks]
        system = [{**task, **prompt.variables}.get("instructions")]
        system += [text for role, text in opening if role == "system"]
        system += dict.fromkeys(t for role, t in sequel if role == "system" and t not in system)
        head = [("system", "\n\n".join(filter(None, system)))] if any(system) else []
        posed = convert_to_messages(head + [pair for pair in opening if pair[0] != "system"])
        if history:
            posed[-1:-1] = self._recent(history, keep)
            posed = merge_message_runs(posed, chunk_separator="\n\n")
        return posed, convert_to_messages([pair for pair in sequel if pair[0] != "system"])

    def _recent(self, history: Sequence[BaseMessage], keep: float) -> list[BaseMessage]:
        """The last share of a conversation, opening with a user's turn as some services demand."""
        marker = self.text("shortened")
        recent = history[-max(2, math.ceil(len(history) * keep)) :]
        kept = [
            message.model_copy(update={"content": _cut(message.text, keep, marker)})
            for message in dropwhile(lambda message: message.type == "tool", recent)
        ]
        if kept and kept[0].type == "human":
            return kept
        return [HumanMessage(marker if len(kept) < len(history) else "..."), *kept]

    def _blocks(
        self, prompt: Prompt, task: Mapping[str, Any], keep: float
    ) -> list[tuple[str, str]]:
        """Render a template as (role, text) pairs: one user message, or one for each block.

        Blocks are used instead of markers so that no question can pose as another message.
        """
        blocks: list[tuple[str, str]] = []

        def block(role: str, caller: Callable[[], str]) -> str:
            blocks.append((role, caller().strip()))
            return ""

        roles = {role: partial(block, role) for role in ROLES}
        if rest := self.text(prompt.template, _keep=keep, **roles, **{**task, **prompt.variables}):
            blocks.append(("user", rest))
        if prompt.postscript and blocks:  # Some chat templates refuse two user messages in a row.
            blocks[-1] = (blocks[-1][0], f"{blocks[-1][1]}\n\n{prompt.postscript}")
        return blocks

    def text(self, name: str, /, **variables: Any) -> str:
        if name not in self.fingerprints:
            raise unknown("prompt", name, self.fingerprints)
        try:
            return self._environment.get_template(name).render(variables).strip()
        except (TemplateError, TypeError) as error:
            raise InputError(f"The prompt {name}.jinja cannot be rendered: {error}.") from None

    def lines(self, name: str) -> list[str]:
        """A template that is a list, with one entry on each line."""
        lines = [line.strip() for line in self.text(name).splitlines() if line.strip()]
        if not lines:
            raise InputError(f"The prompt {name}.jinja is empty. Write one entry on each line.")
        return lines


def _wrapped(sources: Mapping[str, str]) -> dict[str, str]:
    """Wrap the templates so that each asks for the labels or fields, even a user's own."""
    unended = {
        name: sources[name] + '\n{% include "the form" %}'
        for name in ANSWERING
        if not re.search(r"include\s+.ending", sources[name])
    }
    plain = {f"plain {name}": sources[name] for name in ("problem", "ending")}
    return {**sources, **unended, **plain, **WRAPPERS}


@pass_context
def _fit(context: Context, text: str) -> str:
    if (keep := context.get("_keep", 1.0)) == 1:
        return text
    return _cut(text, keep, context.environment.get_template("shortened").render().strip())


def _cut(text: str, keep: float, marker: str) -> str:
    """Cut the middle out of a text: the end holds the answer, and the start sets it up."""
    length = int(len(text) * keep)
    if length >= len(text) - 40:
        return text
    return f"{text[: length // 3]} {marker} {text[len(text) - max(40, 2 * length // 3) :]}"


@cache
def _environment(sources: tuple[tuple[str, str], ...]) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=DictLoader(dict(sources)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["fit"] = _fit
    return environment


@cache
def _built_in() -> Mapping[str, str]:
    return _read(Path(__file__).with_name("templates"))


def _read(folder: Path) -> dict[str, str]:
    return {path.stem: read_text(path) for path in sorted(folder.glob("[!.]*.jinja"))}


def _overrides(folder: Path, extensible: bool) -> dict[str, str]:
    overrides = _read(folder)
    if not overrides:
        raise InputError(f"{folder} is not a folder of .jinja templates, such as solve.jinja.")
    used = {name: _variables(name, source) for name, source in overrides.items()}
    for name in overrides:
        if name in _built_in():
            allowed = TASK | _variables(name, _built_in()[name])
            if not extensible and (strange := sorted(used[name] - allowed)):
                error = unknown("variable", strange[0], allowed)
                raise InputError(f"{folder / name}.jinja: {error}")
        elif not extensible and name not in _included(overrides):
            raise InputError(f"{folder}: {unknown('prompt', name, _built_in())}")
    return overrides


def _included(sources: Mapping[str, str]) -> set[str]:
    parsed = map(_environment(()).parse, sources.values())
    return {name for tree in parsed for name in meta.find_referenced_templates(tree) if name}


def _variables(name: str, source: str) -> set[str]:
    try:
        return meta.find_undeclared_variables(_environment(()).parse(source)) - set(ROLES)
    except TemplateError as error:
        line = getattr(error, "lineno", 1)
        raise InputError(f"Line {line} of the prompt {name}.jinja: {error.message}") from None
