"""Configure a client for a Kafka that wants TLS or a login."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from reputed.errors import ReputedError

# It imports both Kafka clients.
lazy from reputed.oauth import token_provider

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]


@dataclass(frozen=True, kw_only=True)
class KafkaSecurity:
    """These settings say how a Kafka client uses TLS and logs in with SASL."""

    tls: bool | None = None
    """By default it is on as soon as anything else is given, so no password travels in clear."""
    ca: str | Path | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    certificate: str | Path | None = None
    """A PEM file with the client's certificate and its unencrypted key."""
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: Mechanism = "PLAIN"
    token_url: str | None = None
    """For OAUTHBEARER: where to get tokens, with `user` and `password` as the client's."""
    scope: str | None = None
    """The scope to ask for there."""

    def options(self, asynchronous: bool = False) -> dict[str, Any]:
        """Return the options for a client of kafka-python or, if `asynchronous`, of aiokafka."""
        if (self.mechanism == "OAUTHBEARER") != bool(self.token_url and self.user):
            raise ReputedError("OAUTHBEARER goes with a token URL, a user and a password.")
        if (self.user is None) != (self.password is None):
            raise ReputedError("A Kafka user and a Kafka password go together. Set both.")
        tls = bool(self.user or self.ca or self.certificate) if self.tls is None else self.tls
        protocol = ("SASL_" if self.user else "") + ("SSL" if tls else "PLAINTEXT")
        options: dict[str, Any] = {"security_protocol": protocol}
        if tls:
            try:
                options["ssl_context"] = context = ssl.create_default_context(cafile=self.ca)
                if self.certificate:
                    context.load_cert_chain(self.certificate, password="")
            except OSError as error:
                files = " and ".join(str(path) for path in (self.ca, self.certificate) if path)
                raise ReputedError(f"Cannot use {files} for Kafka's TLS: {error}") from None
        if self.user:
            options["sasl_mechanism"] = self.mechanism
            options |= {"sasl_plain_username": self.user, "sasl_plain_password": self.password}
        if self.token_url:
            client = self.token_url, self.user or "", self.password or "", self.scope
            options["sasl_oauth_token_provider"] = token_provider(*client, asynchronous)
        return options
