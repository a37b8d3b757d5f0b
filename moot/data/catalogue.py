"""The named benchmarks and their pinned sources."""

from dataclasses import dataclass

from moot.data.downloads import GitHubFile, HubFiles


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

CATALOGUE = {
    "gsm8k": Benchmark(
        GitHubFile(
            "gsm8k/train.jsonl",
            "openai/grade-school-math",
            "3101c7d5072418e28b9008a6636bde82a006892c",
            "grade_school_math/data/train.jsonl",
            "17f347dc51477c50d4efb83959dbb7c56297aba886e5544ee2aaed3024813465",
        ),
        test=GitHubFile(
            "gsm8k/test.jsonl",
            "openai/grade-school-math",
            "3101c7d5072418e28b9008a6636bde82a006892c",
            "grade_school_math/data/test.jsonl",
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
            "hkust-nlp/simpleRL-reason",
            "cf1c7858bfc145a27aa733e75d930d34f0d318a6",
            "examples/simplelr_math_eval/data/math500/test.jsonl",
            "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
        ),
    ),
    "gpqa": Benchmark(HubFiles("gpqa/gpqa_main.csv", "Idavidrein/gpqa", ("gpqa_main.csv",))),
    "asdiv": Benchmark(
        GitHubFile(
            "asdiv/ASDiv.xml",
            "chaochun/nlu-asdiv-dataset",
            "883f90a9a65bf00304ba8f37423910fe743abc47",
            "dataset/ASDiv.xml",
            "ef8904068482919ac48c8eeaaf6df344b8a308ba66d048c2d4d87eab82dc4929",
        )
    ),
    "svamp": Benchmark(
        GitHubFile(
            "svamp/SVAMP.json",
            "arkilpatel/SVAMP",
            "689d7ccac74b9983a2ac7cc3b264f441b99e7c53",
            "SVAMP.json",
            "5be77703a6d891ae476d7c082787ad361392aa02453b132516cdd5f4e7934e3e",
        )
    ),
    "multiarith": Benchmark(
        GitHubFile(
            "multiarith/MultiArith.json",
            "kojima-takeshi188/zero_shot_cot",
            "5ef330fcdeec0cd26aee27943504f91f8ec1c33c",
            "dataset/MultiArith/MultiArith.json",
            "dc9db1b6cc68b1ecc2dec830d15aaf8c9a0932aa31d5ffce88ef3628179d36f4",
        )
    ),
    "singleeq": Benchmark(
        GitHubFile(
            "singleeq/questions.json",
            "kojima-takeshi188/zero_shot_cot",
            "5ef330fcdeec0cd26aee27943504f91f8ec1c33c",
            "dataset/SingleEq/questions.json",
            "051507bd2b489c257057b485774a83d2710c23a4bc0f4a58e1822ae2773ef05e",
        )
    ),
    "addsub": Benchmark(
        GitHubFile(
            "addsub/AddSub.json",
            "kojima-takeshi188/zero_shot_cot",
            "5ef330fcdeec0cd26aee27943504f91f8ec1c33c",
            "dataset/AddSub/AddSub.json",
            "21930fa90385c72b5a15f4b9a4dda27276b889ae9ff44285505cdd9fa0a20df8",
        )
    ),
    "aqua": Benchmark(
        GitHubFile(
            "aqua/dev.json",
            "google-deepmind/AQuA",
            "26b64ed1f22208c6742f47df547dfd65088ec30d",
            "dev.json",
            "4a52301d8a49ae0b286f8e697f9c5da1b109b247b825b47b4c6de34312dceec5",
        ),
        test=GitHubFile(
            "aqua/test.json",
            "google-deepmind/AQuA",
            "26b64ed1f22208c6742f47df547dfd65088ec30d",
            "test.json",
            "de41581881ef95c5588c44ddc701c77fd480839241dd422a0d181262af24520c",
        ),
        validation_percent=30,
    ),
}
