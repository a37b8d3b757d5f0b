"""Record once, choose by replay, cross-validate the choice, and calibrate it."""

import asyncio
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from rich.console import Console

from moot.errors import InputError
from moot.evaluation.batch import folder_for, writing
from moot.evaluation.evaluate import load_problems
from moot.evaluation.grading import grader_of
from moot.forms import OutputSchema
from moot.graphs.unused import unsent_templates, warnings_for
from moot.learned.probe import Probe
from moot.learned.tuned_policy import Design, Member, PolicyManifest, code_of, shaping_of
from moot.plugins import load_user_function
from moot.records import Problem
from moot.runtime.resources import Resources, reader_of, trained_generator
from moot.settings import MethodSettings, Settings, Tag, TuneSettings, tagged
from moot.storage.resume import RunFolder, with_run_defaults
from moot.tuning import sentences
from moot.tuning.choice import Aim, validate
from moot.tuning.findings import Tuning, calibrate, findings
from moot.tuning.pool import Pool, PoolBuilder, key_of, with_probe
from moot.tuning.recording import Recorder, Source, refuse_if_always_failing, shaping
from moot.tuning.trials import Trials

FEWEST_QUESTIONS = 10
OPTIONAL_PARTS = ("choices", "instructions")
Warn = Callable[[str], None]


async def tune(data: Any, settings: TuneSettings) -> Tuning:
    cautions: list[str] = []

    def warn(text: str) -> None:
        if text not in cautions:
            cautions.append(text)
            warnings.warn(text, stacklevel=1)

    _check_settings(settings, warn)
    problems = _usable(await asyncio.to_thread(load_problems, data, settings, warn), settings, warn)
    learned = await asyncio.to_thread(_learned_strategies, settings, problems, warn)
    folder, scratch = folder_for(settings)
    with writing(folder, settings) as caller:
        settings = with_run_defaults(settings, folder)
        # Each recording guards its own settings, so a later command may add members or methods.
        sample = settings.model_dump(include={*tagged(Tag.SAMPLE), "seed"})
        run_folder = RunFolder(folder, "tune", settings, problems, recorded_settings=sample)
        resources = Resources(_model_settings(settings, problems), caller)
        recorder = Recorder(problems, folder, settings, resources, learned)
        run_folder.record()
        _announce(recorder.sources, len(problems), settings.progress)
        recordings = await recorder.record()
        for recording in recordings:
            refuse_if_always_failing(recording)
            for warning in recording.warnings:
                warn(warning)

        builder = _pool_builder(settings, resources, warn)
        sources = [source.of for source in recorder.sources]
        pool = await builder.build(problems, list(zip(sources, recordings, strict=True)))
        _check_pool(pool, warn)
        pool, probe = await asyncio.to_thread(with_probe, pool, settings.embedder_is_a_model)
        found = await validate(Trials(pool), Aim(settings.goal, settings.max_cost))
        if not found.choice.is_affordable:
            warn(
                f"Nothing keeps to a max_cost of {settings.max_cost:g}, so the cheapest was taken."
            )
        calibration, deferral = (
            calibrate(found, settings.max_error) if pool.has_golds else (None, None)
        )

        design = found.choice.chosen.design
        probe = (
            _needed(probe, design, resources) if calibration and calibration.probe_slope else None
        )
        PolicyManifest(
            summary=sentences.plan(design),
            design=design,
            calibration=calibration,
            probe=probe,
            settings=shaping(settings),
            fingerprints=_fingerprints(design.models(), recorder.sources, resources),
            lacked=[part for part in OPTIONAL_PARTS if not any(getattr(p, part) for p in problems)],
            cap_hosted=settings.cap_hosted,
        ).write(folder, tuned_on={problem.whole_key for problem in problems})
        tuning = findings(found, pool, builder.unit, deferral, folder)
        tuning.warnings, tuning.embedders = cautions, list(probe.heads) if probe else []
        tuning.save()
    return tuning.keep_alive(scratch)


def _check_settings(settings: TuneSettings, warn: Warn) -> None:
    if settings.answer_type == "open" or settings.vote == "synthesis":
        raise InputError(
            "Open answers cannot be tuned, since a judge must group each set of replies, and that "
            "cannot be replayed. Give `labels` or a short answer_type, or use `moot compare`."
        )
    unused = dict.fromkeys(tagged(Tag.NOT_TUNED), "tuning does not use it")
    if not settings.wants_hidden_states and settings.embedder != "none":
        unused["embedder"] = "tuning reads replies only with a local: language model"
    if settings.vote != "fields":
        unused["vote"] = "tuning chooses the vote"
    if not settings.methods:
        unused |= dict.fromkeys(tagged(Tag.LAYOUT), "there are no `methods`")
    if settings.policy:  # One config file may name the policy that this run is to make.
        del unused["policy"], unused["method"]
    for text in warnings_for({k: why for k, why in unused.items() if k in settings.given()}):
        warn(text)


def _learned_strategies(
    settings: TuneSettings, problems: Sequence[Problem], warn: Warn
) -> list[str]:
    """The strategies that a trained generator found to help."""
    generator = trained_generator(settings)
    strategies = generator.strategies if generator else []
    texts = list(dict.fromkeys(strategy.text for strategy in strategies if strategy.text))
    if any(strategy.neighbours or strategy.example for strategy in strategies):
        warn("Members are shown no solved questions. To try those too, add --methods cmad.")
    elif settings.generator is not None and not (texts or settings.methods):
        warn(
            "The setting `generator` is ignored, since it holds no strategy that was found to help."
        )
    if generator and texts and (seen := sum(one.key in generator.trained_on for one in problems)):
        warn(f"The strategies were learned on {seen} of these questions, which may flatter them.")
    return texts


def _usable(problems: list[Problem], settings: TuneSettings, warn: Warn) -> list[Problem]:
    """The questions to tune on: those with a gold answer, unless none has one."""
    labelled = problems if settings.grader else [one for one in problems if one.gold is not None]
    if not labelled:
        if given := settings.given().keys() & {"max_error", "methods"}:
            raise InputError(f"`{min(given)}` needs gold answers, and no question has one.")
        warn("No question has a gold answer, so only the lead is tuned, against the full vote.")
    elif left_out := len(problems) - len(labelled):
        warn(f"{left_out} of {len(problems)} questions have no gold answer, and are left out.")
    first = {problem.whole_key: problem for problem in reversed(labelled or problems)}
    usable = [problem for problem in labelled or problems if first[problem.whole_key] is problem]
    _refuse_too_few(len(usable))
    if repeats := len(labelled or problems) - len(usable):
        warn(
            f"{repeats} questions are left out: they repeat earlier ones, so they add no evidence."
        )
    if len({problem.gold for problem in labelled}) == 1 and labelled[0].gold is not None:
        raise InputError(
            f"Every question has the same gold answer, {labelled[0].gold!r:.40}, so a model that "
            "always gives it would look perfect. Add questions with other answers."
        )
    return usable


def _refuse_too_few(count: int) -> None:
    if count < FEWEST_QUESTIONS:
        raise InputError(
            f"Too few questions to tune on: {count} different ones. It needs at least "
            f"{FEWEST_QUESTIONS}, and about 100 to choose well."
        )


def _check_pool(pool: Pool, warn: Warn) -> None:
    _refuse_too_few(len(pool.questions))
    for member in pool.members:
        recorded = [question.samples[key_of(member)] for question in pool.questions]
        if all(sample.answer is None for samples in recorded for sample in samples):
            warn(f"{member.model} never gave an answer that could be read.")
        elif member.calls > 1 and all(len({s.group for s in samples}) == 1 for samples in recorded):
            warn(f"{member.model} never varied its answer to a question, so it is asked only once.")
    samples = (s for one in pool.questions for replies in one.samples.values() for s in replies)
    if pool.has_golds and not any(sample.is_right for sample in samples):
        warn(
            "No member gave a right answer to any question, so the policy means nothing. Check "
            "the gold answers and answer_type against the replies in the folder's members/."
        )


def _model_settings(settings: TuneSettings, problems: Sequence[Problem]) -> Settings:
    names = ("model", "models", "embedder", "base_url", "api_key_env", "concurrency", "timeout")
    given = {key: value for key, value in settings.given().items() if key in names}
    is_graded = bool(settings.grader) or problems[0].gold is not None
    return Settings.parse(given | {"keep_vectors": settings.wants_hidden_states and is_graded})


def _needed(probe: Probe | None, design: Design, resources: Resources) -> Probe | None:
    """The probe, with only the heads that read this design's members."""
    if not probe:
        return None
    embedders = (resources.sight.embedder_for(resources.models[name]) for name in design.models())
    spaces = {embedder.space for embedder in embedders if embedder}
    heads = {space: head for space, head in probe.heads.items() if space in spaces}
    return Probe(heads=heads, reads_all=probe.reads_all)


def _announce(sources: Sequence[Source], questions: int, shown: bool) -> None:
    members = [source for source in sources if isinstance(source.of, Member)]
    calls = questions * sum(source.calls for source in members)
    team = "one member" if len(members) == 1 else f"{len(members)} members"
    text = f"Recording {team} on {questions:,} questions takes {calls:,} calls"
    if debates := questions * sum(source.calls for source in sources[len(members) :]):
        text += f", and the debates about {debates:,} more"
    console = Console(stderr=True, quiet=not shown, highlight=False, soft_wrap=True)
    console.print(f"{text}. Any that are stored are not paid for again.")


def _pool_builder(settings: TuneSettings, resources: Resources, warn: Warn) -> PoolBuilder:
    prices = {name: model.settings.price for name, model in resources.models.items()}
    known = {name: price for name, price in prices.items() if price}
    if known and (unpriced := sorted(prices.keys() - known.keys())):
        warn(f"Cost is counted in tokens, since {', '.join(unpriced)} has no price.")
    grader = grader_of(settings)
    check = load_user_function("check", settings.check, "a turn")
    reader = reader_of(settings)
    shared = MethodSettings.parse(shaping(settings))
    schema = settings.output_schema and OutputSchema.of(settings.output_schema)
    priced = known if known == prices else None
    return PoolBuilder(shared, schema, priced, grader, check, warn, reader)


def _fingerprints(
    models: Sequence[str], sources: Sequence[Source], resources: Resources
) -> dict[str, dict[str, str]]:
    prompts = {
        name: fingerprint
        for evaluator in (source.evaluator for source in sources)
        for name, fingerprint in evaluator.resources.prompts.fingerprints.items()
        if name not in unsent_templates(evaluator.settings)
        # Templates that are newer than the run are left out, so tuning again changes nothing.
        and name not in evaluator.resources.prompts.unpinned
    }
    identities = {name: resources.models[name].identity[:12] for name in models}
    in_force = sources[0].evaluator.settings
    return {
        "models": identities,
        "prompts": prompts,
        "code": code_of(in_force),
        "settings": shaping_of(in_force),
    }
