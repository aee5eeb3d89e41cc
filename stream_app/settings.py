"""Settings: flags first, then `REPUTED_*` variables, then `reputed.toml`."""

import hashlib
import json
import math
import re
import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from reputed.errors import ReputedError, describe
from reputed.names import DEFAULT_NAMESPACE, DEFAULT_REDIS, REDIS_SCHEMES, Names, redis_address

SETTINGS_FILE = "reputed.toml"


class Scale(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.15g}:{self.high:.15g}"


def parse_scale(value: Any) -> Scale:
    try:
        low, high = map(float, value.split(":") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise ValueError("should be LOW:HIGH, such as 1:5") from None
    if not (math.isfinite(high - low) and low < high):
        raise ValueError("should be LOW:HIGH with LOW below HIGH")
    return Scale(low, high)


def _brokers(value: str) -> str:
    for broker in value.split(","):
        address = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", broker)
        if not address or int(address[1]) > 65535:
            raise ValueError("should be HOST:PORT, or several with commas between")
    return value


def _installed(model: str) -> str:
    if not find_spec("sentence_transformers"):
        raise ValueError("needs the extra: pip install 'reputed[embeddings]'")
    return model


def _directory(value: Any) -> Any:
    if "://" in str(value):
        raise ValueError("should be a directory")
    return value


def _redis_url(value: SecretStr) -> SecretStr:
    if urlsplit(value.get_secret_value()).scheme not in REDIS_SCHEMES:
        raise ValueError("should be a URL such as redis://127.0.0.1:6379")
    return value


ScaleSetting = Annotated[Scale, NoDecode, BeforeValidator(parse_scale)]
Method = Literal["consensus", "smst", "average", "bayesian", "sum", "beta"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REPUTED_",
        toml_file=SETTINGS_FILE,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    kafka: Annotated[str, AfterValidator(_brokers)] = "127.0.0.1:9092"
    """Kafka brokers, as HOST:PORT with commas between."""
    redis: Annotated[SecretStr, AfterValidator(_redis_url)] = SecretStr(DEFAULT_REDIS)
    """The URL of Redis."""
    namespace: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")] = (
        DEFAULT_NAMESPACE
    )
    """The prefix of topics, keys, the consumer group and the state."""
    state: Annotated[Path, BeforeValidator(_directory)] = Field(
        default_factory=lambda: platformdirs.user_data_path("reputed") / "state"
    )
    """The directory of checkpoints, which all workers share."""

    method: Method = "consensus"
    """How to grade: consensus, smst, average, bayesian, sum or beta."""
    scale: ScaleSetting = Scale(1, 5)
    """The lowest and highest score, as LOW:HIGH."""
    scales: dict[str, ScaleSetting] = {}
    """Scales for single categories, by name."""

    profile_method: Literal["ordinal", "dst"] = "ordinal"
    """How to grade from transactions and labels: ordinal or dst."""
    text_method: Literal["default", "tl-svm"] = "default"
    """How to read review texts: default or tl-svm."""
    embeddings: Annotated[str, AfterValidator(_installed)] | None = None
    """A sentence-transformers model to read review texts with, in place of n-grams."""

    recommender: Literal["default", "paper"] = "default"
    """How to recommend: default or paper."""
    top: Annotated[int, Field(ge=0, le=1_000)] = 10
    """The length of a list of recommendations. With 0, a worker publishes nothing about users."""

    refresh: Annotated[float, Field(gt=0)] = 30
    """Seconds between full refreshes of a category that has changed."""
    retrain: Annotated[float, Field(gt=0)] | None = None
    """Seconds between retrainings of its profile and text models. Unset means four refreshes."""
    resegment: Annotated[float, Field(gt=0)] | None = None
    """Seconds between fits of its segments and recommender. Unset means ten refreshes."""
    checkpoint: Annotated[float, Field(gt=0)] = 15
    """Seconds between checkpoints of a partition that has changed."""
    partitions: Annotated[int, Field(ge=1, le=10_000)] = 6
    """Partitions of the topics that are created: the most workers that can share the work."""
    replication: Annotated[int, Field(ge=1)] | None = None
    """Replicas of the topics that are created. Unset means three, or all brokers if fewer."""
    retention_days: Annotated[int, Field(ge=1)] = 30
    """How long the topics that are created keep their messages."""
    http_port: Annotated[int, Field(ge=0, le=65535)] = 0
    """The loopback port of the health check. 0 picks a free one."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)

    @property
    def names(self) -> Names:
        return Names(self.namespace)

    @property
    def retrain_seconds(self) -> float:
        return self.retrain or 4 * self.refresh

    @property
    def resegment_seconds(self) -> float:
        return self.resegment or 10 * self.refresh

    @property
    def redis_address(self) -> str:
        return redis_address(self.redis.get_secret_value())

    def as_variables(self) -> dict[str, str]:
        """The environment that gives a child process these settings."""
        values = self.model_dump(exclude_none=True)
        values |= {"redis": self.redis.get_secret_value(), "scale": self.scale}
        values["scales"] = json.dumps(self.scales)
        return {f"REPUTED_{name.upper()}": str(value) for name, value in values.items()}

    def scale_of(self, category: str) -> Scale:
        return self.scales.get(category, self.scale)

    def fingerprint(self, category: str) -> str:
        """Equal for two workers exactly when they are set to grade the category alike."""
        grading = json.dumps(
            [
                self.method,
                str(self.scale_of(category)),
                self.profile_method,
                self.text_method,
                self.embeddings,
            ]
        )
        return hashlib.sha256(grading.encode()).hexdigest()[:16]


def load_settings(**flags: Any) -> Settings:
    try:
        return Settings(**flags)
    except ValidationError as error:
        raise ReputedError(f"Bad setting: {describe(error, secret={'redis'})}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ReputedError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None
    except SettingsError as error:
        raise ReputedError(f"Bad REPUTED_* variable, which should hold JSON: {error}") from None
