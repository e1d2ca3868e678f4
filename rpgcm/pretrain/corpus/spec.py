"""The settings of a corpus: the keys of conf/data/*.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from runkit.files.paths import LocalPath
from runkit.files.text_files import UTF8, known_encoding


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NpmAsset(Settings):
    npm: str
    version: str
    sha256: str
    folder: str  # where in the package the sources' patterns start
    path: LocalPath | None = None  # a local copy of that folder


class GitAsset(Settings):
    git: str
    commit: str = Field(pattern="^[0-9a-f]{40}$")
    folder: str
    path: LocalPath | None = None


class HubDataset(Settings):
    name: str
    config: str | None = None
    split: str = "train"
    revision: str | None = None


class Source(Settings):
    """Texts of one category. `path` wins over `hub`, and over `asset` with its `include` patterns."""

    category: str = Field(pattern=r"^[\w-]+$")
    path: LocalPath | None = None
    asset: str | None = None
    hub: HubDataset | None = None
    include: Names = ("*",)
    text_field: Names | None = None  # None: the corpus's
    records: str | None = None  # dotted keys that lead to the records of a nested JSON file
    max_characters: int | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.asset and self.hub:
            raise ValueError("a source cannot have both `asset` and `hub`")
        if not (self.path or self.asset or self.hub):
            raise ValueError("a source needs a `path`, an `asset` or a `hub`")
        return self


class CorpusSpec(Settings):
    path: LocalPath | None = None
    prepared: LocalPath | None = None
    text_field: Names = ("text",)
    encoding: Annotated[str, AfterValidator(known_encoding)] | None = None
    commentary: bool = True
    assets: dict[str, NpmAsset | GitAsset] = {}
    sources: dict[str, Source | None] = {}
    mix: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] | None = None
    punctuator: LocalPath | None = None
    segmenter: Literal["ltp", "jieba"] = "ltp"
    ltp_model: str = "LTP/legacy"
    ltp_device: str = "cpu"
    heldout: float = Field(default=0.02, ge=0, lt=1)
    max_document_characters: int = Field(default=4096, ge=16)
    deduplicate: Literal["near", "exact", "none"] = "near"
    near_threshold: float = Field(default=0.7, ge=0.5, le=1)
    workers: int | None = Field(default=None, ge=1)

    @property
    def active_sources(self) -> dict[str, Source]:
        """The sources in force, each with one origin and with its text field filled in."""
        sources = {"path": Source(category="text", path=self.path)} if self.path else self.sources
        active = {}
        for name, source in sources.items():
            if source is None:
                continue
            update: dict[str, object] = {"text_field": source.text_field or self.text_field}
            if source.path and (source.asset or source.hub):
                update |= {"asset": None, "hub": None, "include": ("*",)}
            active[name] = source.model_copy(update=update)
        return active

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(source.category for source in self.active_sources.values()))

    @property
    def shares(self) -> dict[str, float] | None:
        """Each category's share of training, summing to 1. None means natural proportions."""
        if self.path or self.mix is None:
            return None
        return {category: self.mix[category] / sum(self.mix.values()) for category in self.categories}

    @property
    def stored_settings(self) -> dict[str, Any]:
        """The settings, other than the sources, that change what is stored."""
        keys = {"segmenter", "heldout", "max_document_characters", "deduplicate"}
        keys |= {"ltp_model"} if self.segmenter == "ltp" else set()
        keys |= {"near_threshold"} if self.deduplicate == "near" else set()
        keys |= {"punctuator"} if self.punctuator else set()
        keys |= {"encoding"} if self.encoding not in (None, UTF8) else set()
        keys |= set() if self.commentary else {"commentary"}
        return self.model_dump(mode="json", include=keys)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.active_sources:
            raise ValueError("there is no text: set data.path or data.sources")
        for name, source in self.active_sources.items():
            if source.asset and source.asset not in self.assets:
                raise ValueError(f"data.sources.{name}.asset: {source.asset} is not in data.assets")
        if self.mix is not None and not self.path:
            if missing := [name for name in self.categories if name not in self.mix]:
                raise ValueError(f"data.mix has no share for {', '.join(missing)}")
            if extra := [name for name, share in self.mix.items() if share and name not in self.categories]:
                raise ValueError(f"data.mix gives a share to {', '.join(extra)}, but no source is of it")
            if not any(self.mix.values()):
                raise ValueError("every share in data.mix is 0")
        return self
