"""A comparison in words: what it found, which method to use, and where it was uneven."""

from collections.abc import Iterator, Sequence

from moot.evaluation.paired_tests import MARGIN, Arm, PairedTest
from moot.graphs.method import built_in
from moot.graphs.unused import most_models
from moot.storage.manifests import RunManifest, read_run

Arms = Sequence[Arm]
Tests = Sequence[PairedTest]
Runs = dict[str, RunManifest]
"""Each arm's manifest, by its label."""


def summary(arms: Arms, matched: Tests, tests: Tests, n: int) -> str:
    """Say what the tests found. `matched` are those of an arm against its baseline."""
    if not n:
        return "No question was graded" + (" for every method." if len(arms) > 1 else ".")
    if not tests:
        return f"{arms[0].label} was right on {arms[0].accuracy:.0%} of {n} questions."
    units = " or ".join(sorted({arm.matched_on for arm in arms if arm.baseline}))
    vote = f"self-consistency at matching {units}"
    clear = [test for test in matched or tests if test.winner]
    better = ", ".join(test.arm for test in clear if test.difference > 0)
    worse = ", ".join(test.arm for test in clear if test.difference < 0)
    if clear and matched:
        paid = f"{better} beat {vote}. " if better else ""
        lost = f"{worse} did worse than {vote}." if worse else ""
        return (paid + lost).strip()
    if clear:
        beaten: dict[str, list[str]] = {}
        for test in clear:
            pair = (test.arm, test.against)
            winner, loser = pair if test.difference > 0 else pair[::-1]
            beaten.setdefault(winner, []).append(loser)
        return " ".join(f"{winner} beat {', '.join(rest)}." for winner, rest in beaten.items())
    subject = f"any method and {vote}" if matched else "these methods"
    if all(test.outcome == "level" for test in matched or tests):
        return f"There is at most {100 * MARGIN:.0f} points between {subject}."
    return f"Too few questions to tell: these {n} show no clear difference between {subject}."


def recommended(arms: Arms, tests: Tests) -> Arm | None:
    """The cheapest arm that no other clearly beat, or with spending unknown the most accurate."""
    if not tests or not any(arm.accuracy for arm in arms):
        return None
    beaten = {label for test in tests if test.winner for label in _pair(test) - {test.winner}}
    spent = _spending(arms)
    standing = [arm for arm in arms if arm.label not in beaten]
    return min(standing, key=lambda arm: (spent.get(arm.label, 0), -(arm.accuracy or 0)))


def advice(chosen: Arm, arms: Arms, tests: Tests) -> str:
    own = [test for test in tests if chosen.label in _pair(test)]
    if all(test.winner for test in own):
        return f"Use {chosen.label}, the most accurate."
    why = "the cheapest that no other clearly beat" if _spending(arms) else "which scored highest"
    best = max(arms, key=lambda arm: arm.accuracy or 0)
    lead = (best.accuracy or 0) - (chosen.accuracy or 0)
    doubt = next((test for test in own if best.label in _pair(test)), None)
    if lead and doubt and doubt.questions_needed:
        return (
            f"Use {chosen.label} for now, {why}. {best.label} scored {100 * lead:.1f} points more, "
            f"which about {doubt.questions_needed:,} questions would settle."
        )
    is_open = any(test.questions_needed for test in own)
    return f"Use {chosen.label}{' for now' if is_open else ''}, {why}."


def on_training(arms: Arms, tests: Tests) -> list[str]:
    """A sentence on each trained arm against the same method untrained, where both ran."""
    runs = {arm.label: read_run(arm.runs[0].folder) for arm in arms if not arm.added}
    found = []
    for test in (test for test in tests if _pair(test) <= runs.keys()):
        for trained, untrained in ((test.arm, test.against), (test.against, test.arm)):
            if _is_trained_from(runs[trained], runs[untrained]):
                sign = 1 if trained == test.arm else -1
                low, high = sorted(sign * 100 * bound for bound in test.interval)
                outcome = {trained: "helped", untrained: "did harm"}.get(
                    test.winner or "", "made no clear difference"
                )
                gap = f"{sign * 100 * test.difference:+z.1f} points"
                found.append(
                    f"Training {outcome}: {trained} is {gap} from {untrained} "
                    f"(95% interval {low:+.0f} to {high:+.0f})."
                )
    return found


def _is_trained_from(run: RunManifest, other: RunManifest) -> bool:
    """Whether a run has the other's settings and models, and a trained part that it lacks."""
    ours, theirs = run.fingerprints, other.fingerprints
    compared = run.settings.keys() & other.settings.keys() - {"vote", "embedder"}  # A team's own.
    is_alike = all(run.settings[name] == other.settings[name] for name in compared)
    has_more = ours["trained"].keys() > theirs["trained"].keys()
    return is_alike and has_more and set(ours["model"]) == set(theirs["model"])


def caveats(arms: Arms) -> list[str]:
    """Sentences on what, besides the method, differed between the arms."""
    runs = {arm.label: read_run(arm.runs[0].folder) for arm in arms}
    by_label, asked = {arm.label: arm for arm in arms}, [arm for arm in arms if not arm.added]
    found = []
    for arm in asked:
        if arm.baseline and (extras := list(_advantages(arm, by_label[arm.baseline], runs))):
            found.append(
                f"{arm.label} had {' and '.join(extras)}, which its baseline lacked, so the gap "
                "between them may not be the method's doing."
            )
        if _is_mixed(runs[arm.label]) and not (arm.best_member or arm.unmatched):
            found.append(f"{arm.label} is a mixed team, and was not matched with its best member.")
    if not any(arm.baseline for arm in asked):
        found += _uneven_arms({arm.label: runs[arm.label] for arm in asked})
    return found + list(_uneven_preset(asked, runs))


def _pair(test: PairedTest) -> set[str]:
    return {test.arm, test.against}


def _spending(arms: Arms) -> dict[str, float]:
    """What each arm spent: money if all have prices, else tokens. Empty if some counted none."""
    costs = {arm.label: arm.cost for arm in arms if arm.cost is not None}
    if len(costs) == len(arms) and any(costs.values()):
        return costs
    return {arm.label: arm.tokens for arm in arms} if all(arm.tokens for arm in arms) else {}


def _advantages(arm: Arm, baseline: Arm, runs: Runs) -> Iterator[str]:
    ours, theirs = (runs[each.label].fingerprints for each in (arm, baseline))
    if tools := [tool for tool in ours["tools"] if tool not in theirs["tools"]]:
        yield f"tools ({', '.join(tools)})"
    if "policy" in ours["trained"]:  # It is matched with its strongest member on purpose.
        return
    for part in sorted(ours["trained"].keys() - theirs["trained"].keys()):
        yield "a trained team's roles" if part == "team" else f"a trained {part}"
    others = sorted(arm.usage.by_model.keys() - baseline.usage.by_model.keys())
    if others and baseline.usage.calls:
        yield f"help from {', '.join(others)}"


def _uneven_arms(runs: Runs) -> Iterator[str]:
    """Say which arms had tools or trained parts that the others lacked."""
    for key, what in (("tools", "tools"), ("trained", "trained parts")):
        having = [label for label, run in runs.items() if run.fingerprints[key]]
        if 0 < len(having) < len(runs):
            yield f"Only {', '.join(having)} had {what}, so a gap may not be the method's doing."


def _is_mixed(run: RunManifest) -> bool:
    method, prints = run.settings["method"], run.fingerprints
    seated = prints["model"][: most_models(method)]
    return len(set(seated)) > 1 and "policy" not in prints["trained"]


def _uneven_preset(arms: Arms, runs: Runs) -> Iterator[str]:
    summarised, whole = [], []
    for arm in arms:
        run = runs[arm.label]
        method = built_in(run.settings["method"])
        if not (method and "summarise" in method.settings and run.settings["preset"] == "paper"):
            continue
        if "summarise" in run.by_preset and run.settings["summarise"]:
            summarised.append(arm.label)
        elif method.name != "cmad" and not run.settings.get("summarise"):
            whole.append(arm.label)
    if summarised and whole:
        yield (
            f"The preset summarised the rounds of {', '.join(summarised)}, while "
            f"{', '.join(whole)} read replies whole. Set `summarise` to treat them alike."
        )
