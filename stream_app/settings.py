"""Load the settings from flags first, then `REPUTED_*` variables, then `reputed.toml`."""

import hashlib
import json
import math
import re
import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args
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
from reputed.names import (
    DEFAULT_KAFKA,
    DEFAULT_NAMESPACE,
    DEFAULT_REDIS,
    REDIS_SCHEMES,
    Names,
    is_cluster,
    redis_address,
)
from reputed.security import KafkaSecurity, Mechanism
from workers.method_names import GradingMethod, ProfileMethod, RecommenderMethod, TextMethod

SETTINGS_FILE = "reputed.toml"
# Raise it when a release grades differently, so that the changes have the cause `settings`.
_GRADING_REVISION = 2
KEYS = ("public_keys", "read_keys", "write_keys", "admin_keys")
_SECRETS = {"redis", "state", "kafka_password", *KEYS}


class Scale(NamedTuple):
    """A scale gives the lowest and the highest score that a rating may have."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.15g}:{self.high:.15g}"


def parse_scale(value: Any) -> Scale:
    try:
        low, high = map(float, value.split(":") if isinstance(value, str) else value)
    except TypeError, ValueError:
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


def _state(value: Any) -> str:
    if "://" in str(value) and not re.fullmatch(r"s3://[\w.-]+(/[^?@]*)?", str(value)):
        raise ValueError("should be a directory or s3://BUCKET/PREFIX, with keys in AWS_*")
    return str(value)


def _redis_url(value: SecretStr) -> SecretStr:
    if urlsplit(value.get_secret_value()).scheme not in REDIS_SCHEMES:
        raise ValueError("should be a URL such as redis://127.0.0.1:6379")
    return value


def _keys(value: Any) -> list[str]:
    keys = [key.strip() for key in (value.split(",") if isinstance(value, str) else value)]
    if not all(re.fullmatch(r"[!-+\--~]{16,}", key) for key in keys if key):
        raise ValueError("each key should have at least 16 letters, digits or signs, but no comma")
    return list(filter(None, keys))


Keys = Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_keys)]
ScaleSetting = Annotated[Scale, NoDecode, BeforeValidator(parse_scale)]


def _choices(literal: object) -> str:
    """Spell out a Literal's values for a help text, as in "a, b or c"."""
    *others, last = get_args(literal)
    return f"{', '.join(others)} or {last}"


class Settings(BaseSettings):
    """The settings configure every command. A field's description is the help text of its flag."""

    model_config = SettingsConfigDict(
        env_prefix="REPUTED_",
        toml_file=SETTINGS_FILE,
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    kafka: Annotated[str, AfterValidator(_brokers)] = DEFAULT_KAFKA
    """Kafka brokers, as HOST:PORT with commas between."""
    kafka_tls: bool | None = None
    """Whether Kafka speaks TLS. Unset means yes if any of the next three is set."""
    kafka_ca: Path | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    kafka_certificate: Path | None = None
    """A PEM file with the client's certificate and key."""
    kafka_user: str | None = None
    """The SASL user, or the OAuth client's id."""
    kafka_password: SecretStr | None = None
    """The SASL password. Others can see a flag, so prefer REPUTED_KAFKA_PASSWORD."""
    kafka_mechanism: Annotated[Mechanism, BeforeValidator(lambda v: str(v).upper())] = Field(
        default="PLAIN", description=f"The SASL mechanism: {_choices(Mechanism)}."
    )
    kafka_token_url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """For OAUTHBEARER: the token endpoint, at which the user and the password log in."""
    kafka_scope: str | None = None
    """For OAUTHBEARER: the scope to ask for."""
    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "snappy"
    """The codec of the events that reputed sends or forwards."""
    redis: Annotated[SecretStr, AfterValidator(_redis_url)] = SecretStr(DEFAULT_REDIS)
    """The URL of Redis."""
    namespace: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")] = (
        DEFAULT_NAMESPACE
    )
    """The prefix of topics, keys, the consumer group and the state."""
    state: Annotated[str, BeforeValidator(_state)] = Field(
        default_factory=lambda: str(platformdirs.user_data_path("reputed") / "state")
    )
    """Where all workers keep their checkpoints: a directory, or s3://BUCKET/PREFIX."""

    method: GradingMethod = Field(
        default="consensus", description=f"How to grade: {_choices(GradingMethod)}."
    )
    scale: ScaleSetting = Scale(1, 5)
    """The lowest and highest score, as LOW:HIGH. Workers remember it, and senders ask them."""
    scales: dict[str, ScaleSetting] = {}
    """Scales for single categories, by name."""

    profile_method: ProfileMethod = Field(
        default="ordinal",
        description=f"How to grade from transactions and labels: {_choices(ProfileMethod)}.",
    )
    text_method: TextMethod = Field(
        default="default", description=f"How to read review texts: {_choices(TextMethod)}."
    )
    embeddings: Annotated[str, AfterValidator(_installed)] | None = None
    """A sentence-transformers model to read review texts with, in place of n-grams."""

    recommender: RecommenderMethod = Field(
        default="default", description=f"How to recommend: {_choices(RecommenderMethod)}."
    )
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
    http_host: str = "127.0.0.1"
    """The address of the API, or of a worker's health checks and metrics."""
    http_port: Annotated[int, Field(ge=0, le=65535)] | None = None
    """Its port. 0 picks a free one. Unset means 8000 for the API, and a free one for a worker."""
    public_keys: Keys = ()
    """API keys, with commas between, that may read only what a public page shows."""
    read_keys: Keys = ()
    """API keys that may look results up."""
    write_keys: Keys = ()
    """API keys that may send ratings, transactions, services and preferences."""
    admin_keys: Keys = ()
    """API keys that may do everything."""
    log_format: Literal["text", "json"] | None = None
    """The log format of a worker or the API. Unset means text on a terminal, otherwise json."""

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

    @property
    def has_keys(self) -> bool:
        return any(getattr(self, name) for name in KEYS)

    @property
    def has_scale(self) -> bool:
        """Whether `scale` was given, and is not merely the default."""
        return "scale" in self.model_fields_set

    @property
    def is_cluster(self) -> bool:
        return is_cluster(self.redis.get_secret_value())

    @property
    def kafka_security(self) -> KafkaSecurity:
        return KafkaSecurity(
            tls=self.kafka_tls,
            ca=self.kafka_ca,
            certificate=self.kafka_certificate,
            user=self.kafka_user,
            password=self.kafka_password.get_secret_value() if self.kafka_password else None,
            mechanism=self.kafka_mechanism,
            token_url=self.kafka_token_url,
            scope=self.kafka_scope,
        )

    def kafka_options(self, asynchronous: bool = False) -> dict[str, Any]:
        """Return the options for a client of kafka-python or, if `asynchronous`, of aiokafka."""
        security = self.kafka_security.options(asynchronous)
        return {"bootstrap_servers": self.kafka.split(","), **security}

    def as_variables(self) -> dict[str, str]:
        """The environment that gives a child process these settings."""
        given = {name: value for name, value in self if value is not None}
        if not self.has_scale:
            del given["scale"]
        return {f"REPUTED_{name.upper()}": _spelled(value) for name, value in given.items()}

    def scale_of(self, category: str) -> Scale:
        return self.scales.get(category, self.scale)

    def fingerprint(self, category: str) -> str:
        """Return a digest that two workers share only if they grade the category alike."""
        return _digest(self._grading_digest(category), _GRADING_REVISION)

    def _grading_digest(self, category: str) -> str:
        scale = str(self.scale_of(category))
        return _digest(self.method, scale, self.profile_method, self.text_method, self.embeddings)

    @property
    def shared_fingerprint(self) -> str:
        """A digest of the settings that a namespace's workers must share, in any release."""
        scales = sorted((name, str(scale)) for name, scale in self.scales.items())
        return _digest(self._grading_digest(""), scales, self.recommender, self.top)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def _spelled(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if type(value) is tuple:
        return ",".join(map(_spelled, value))
    return json.dumps(value) if isinstance(value, dict) else str(value)


def load_settings(**flags: Any) -> Settings:
    try:
        return Settings(**flags)
    except ValidationError as error:
        raise ReputedError(f"Bad setting: {describe(error, _SECRETS)}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ReputedError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None
    except SettingsError as error:
        raise ReputedError(f"Bad REPUTED_* variable, which should hold JSON: {error}") from None
