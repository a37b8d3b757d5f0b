"""Where a benchmark's files come from. Each is fetched once and then read from a cache."""

from dataclasses import dataclass
from pathlib import Path

from moot.errors import MootError, require

GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class GitHubFile:
    local: str
    """Its path within a data folder."""
    repository: str
    commit: str
    path: str
    sha256: str

    def fetch(self) -> list[Path]:
        import pooch

        url = f"{GITHUB}/{self.repository}/{self.commit}/{self.path}"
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
            raise _failure(self.local, url, _first_line(error)) from error
        except ValueError as error:
            raise _failure(self.local, url, "its checksum is not the pinned one") from error


@dataclass(frozen=True)
class HubFiles:
    local: str
    repository: str
    paths: tuple[str, ...]
    revision: str = "main"

    def fetch(self) -> list[Path]:
        require("local", "huggingface_hub")
        from huggingface_hub import errors, hf_hub_download

        try:
            return [
                Path(
                    hf_hub_download(
                        self.repository, path, repo_type="dataset", revision=self.revision
                    )
                )
                for path in self.paths
            ]
        except errors.GatedRepoError as error:
            raise MootError(
                f"{self.repository} is gated. Accept its terms on the Hugging Face Hub, "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        except Exception as error:  # The client's network errors share no narrower base.
            raise _failure(self.local, self.repository, _first_line(error)) from error


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200] or type(error).__name__


def _failure(local: str, origin: str, cause: str) -> MootError:
    return MootError(
        f"Could not download {origin}: {cause}. "
        f"Try again, or save it as {local} in a folder and pass that as --data-dir."
    )
