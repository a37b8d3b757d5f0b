"""The named benchmarks: their pinned sources, downloading them, and their splits."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from moot.data.files import read_path
from moot.data.problems import to_problems
from moot.data.rows import stable_hash
from moot.errors import InputError, MootError, require
from moot.records import Problem

GITHUB = "https://raw.githubusercontent.com"
_TEST_PERCENT = 30

Split = Literal["train", "validation", "test", "all"]


@dataclass(frozen=True)
class GitHubFile:
    local: str
    """Its path within a data folder."""
    remote: str
    """Its owner, repository, commit and path, joined by slashes."""
    sha256: str

    def fetch(self) -> list[Path]:
        import pooch

        url = f"{GITHUB}/{self.remote}"
        cache = pooch.create(
            pooch.os_cache("moot"),
            base_url="",
            env="MOOT_DATA_CACHE",
            registry={self.local: f"sha256:{self.sha256}"},
            urls={self.local: url},
        )
        try:
            return [Path(cache.fetch(self.local))]
        except OSError as error:
            raise _download_error(self.local, url, error) from error
        except ValueError as error:
            raise _download_error(self.local, url, "its checksum is not the pinned one") from error


@dataclass(frozen=True)
class HubFiles:
    local: str
    repository: str
    paths: tuple[str, ...]
    revision: str = "main"

    def fetch(self) -> list[Path]:
        require("local", "huggingface_hub")
        from huggingface_hub import errors, hf_hub_download

        download = partial(hf_hub_download, repo_type="dataset", revision=self.revision)
        try:
            return [Path(download(self.repository, path)) for path in self.paths]
        except errors.GatedRepoError as error:
            raise MootError(
                f"{self.repository} is gated. Accept its terms on the Hugging Face Hub, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        except Exception as error:  # The client's network errors share no narrower base.
            raise _download_error(self.local, self.repository, error) from error


@dataclass(frozen=True)
class Benchmark:
    pool: GitHubFile | HubFiles
    """The questions that Moot divides itself."""
    test: GitHubFile | None = None
    """The published test set. Without one, the test split is carved from the pool too."""
    validation_percent: int = 10


_MATH_SUBJECTS = (
    "algebra",
    "counting_and_probability",
    "geometry",
    "intermediate_algebra",
    "number_theory",
    "prealgebra",
    "precalculus",
)

_GSM8K = "openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c"
_MATH500 = "hkust-nlp/simpleRL-reason/cf1c7858bfc145a27aa733e75d930d34f0d318a6"
_ASDIV = "chaochun/nlu-asdiv-dataset/883f90a9a65bf00304ba8f37423910fe743abc47"
_SVAMP = "arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53"
_MAWPS = "kojima-takeshi188/zero_shot_cot/5ef330fcdeec0cd26aee27943504f91f8ec1c33c/dataset"
_AQUA = "google-deepmind/AQuA/26b64ed1f22208c6742f47df547dfd65088ec30d"

CATALOGUE = {
    "gsm8k": Benchmark(
        GitHubFile(
            "gsm8k/train.jsonl",
            f"{_GSM8K}/grade_school_math/data/train.jsonl",
            "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465",
        ),
        test=GitHubFile(
            "gsm8k/test.jsonl",
            f"{_GSM8K}/grade_school_math/data/test.jsonl",
            "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
        ),
    ),
    "math": Benchmark(
        HubFiles(
            "math/train",
            "EleutherAI/hendrycks_math",
            tuple(f"{subject}/train-00000-of-00001.parquet" for subject in _MATH_SUBJECTS),
            revision="21a5633873b6a120296cce3e2df9d5550074f4a3",
        ),
        test=GitHubFile(
            "math/test.jsonl",
            f"{_MATH500}/examples/simplelr_math_eval/data/math500/test.jsonl",
            "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
        ),
    ),
    "gpqa": Benchmark(HubFiles("gpqa/gpqa_main.csv", "Idavidrein/gpqa", ("gpqa_main.csv",))),
    "asdiv": Benchmark(
        GitHubFile(
            "asdiv/ASDiv.xml",
            f"{_ASDIV}/dataset/ASDiv.xml",
            "ef8904068482919ac48c8eeaaf6df344b8a308ba66d048c2d4d87eab82dc4929",
        )
    ),
    "svamp": Benchmark(
        GitHubFile(
            "svamp/SVAMP.json",
            f"{_SVAMP}/SVAMP.json",
            "5be77703a6d891ae476d7c082787ad361392aa02453b132516cdd5f4e7934e3e",
        )
    ),
    "multiarith": Benchmark(
        GitHubFile(
            "multiarith/MultiArith.json",
            f"{_MAWPS}/MultiArith/MultiArith.json",
            "dc9db1b6cc68b1ecc2dec830d15aaf8c9a0932aa31d5ffce88ef3628179d36f4",
        )
    ),
    "singleeq": Benchmark(
        GitHubFile(
            "singleeq/questions.json",
            f"{_MAWPS}/SingleEq/questions.json",
            "051507bd2b489c257057b485774a83d2710c23a4bc0f4a58e1822ae2773ef05e",
        )
    ),
    "addsub": Benchmark(
        GitHubFile(
            "addsub/AddSub.json",
            f"{_MAWPS}/AddSub/AddSub.json",
            "21930fa90385c72b5a15f4b9a4dda27276b889ae9ff44285505cdd9fa0a20df8",
        )
    ),
    "aqua": Benchmark(
        GitHubFile(
            "aqua/dev.json",
            f"{_AQUA}/dev.json",
            "4a52301d8a49ae0b286f8e697f9c5da1b109b247b825b47b4c6de34312dceec5",
        ),
        test=GitHubFile(
            "aqua/test.json",
            f"{_AQUA}/test.json",
            "de41581881ef95c5588c44ddc701c77fd480839241dd422a0d181262af24520c",
        ),
        validation_percent=30,
    ),
}
BENCHMARKS = tuple(CATALOGUE)


def load_benchmark(name: str, split: Split, data_seed: int, data_dir: Path | None) -> list[Problem]:
    benchmark = CATALOGUE[name]

    def read(source: GitHubFile | HubFiles) -> list[Problem]:
        paths = [Path(data_dir).expanduser() / source.local] if data_dir else source.fetch()
        if not paths[0].exists():
            raise InputError(
                f"The data folder {data_dir} has no {source.local}, which {name} needs."
            )
        rows = [row for path in paths for row in read_path(path, {})]
        # Where there are two files, each numbers its rows from 1.
        prefix = f"{PurePosixPath(source.local).stem}-" if benchmark.test else ""
        return [
            replace(problem, id=prefix + problem.id) if problem.id.isdigit() else problem
            for problem in to_problems(rows, {}, data_seed)
        ]

    if benchmark.test and split == "test":
        return read(benchmark.test)
    pool = read(benchmark.pool)
    if split == "all":
        return pool + (read(benchmark.test) if benchmark.test else [])
    return [problem for problem in pool if _split_of(problem.question, benchmark) == split]


def _split_of(question: str, benchmark: Benchmark) -> Split:
    """A question's split, by a hash of its letters and digits, so that repeats stay together."""
    percentile = stable_hash(re.sub(r"[\W_]+", "", question.casefold())) % 100
    if percentile < benchmark.validation_percent:
        return "validation"
    return "test" if not benchmark.test and percentile >= 100 - _TEST_PERCENT else "train"


def _download_error(local: str, origin: str, cause: Exception | str) -> MootError:
    summary = str(cause).partition("\n")[0][:200] or type(cause).__name__
    return MootError(
        f"Could not download {origin}: {summary}. "
        f"Try again, or save it as {local} in a folder and pass that as --data-dir."
    )
