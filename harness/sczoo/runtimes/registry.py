"""Share built images through the registry that SCZOO_REGISTRY names."""

import os
import re

from sczoo.errors import BuildError, SczooError
from sczoo.methods.build_context import Source
from sczoo.runtimes.network import last_line

BASE_LABEL = "org.sczoo.base"
SOURCE_LABEL = "org.sczoo.source"
REGISTRY_NAME = re.compile(
    r"(localhost|[\w-]+(\.[\w-]+)+|[\w-]+(?=:))(:\d+)?(/[a-z0-9][a-z0-9._-]*)*"
)
# As Docker, Podman and Apptainer say that a registry answered, and has no such image.
IS_LACKING = re.compile(r"(?i)(manifest|name)[ _]unknown|not_found|/sczoo\b\S* not found")


def checked_registry(name: str) -> str:
    """A name without a host would stand for a stranger's account on Docker Hub."""
    registry = re.sub("^(https?|docker)://", "", name.strip()).rstrip("/")
    if not REGISTRY_NAME.fullmatch(registry):
        raise SczooError(
            f"'{name}' is not a registry. Give its host and, if it has one, a path in small "
            "letters, such as registry.example.org/our-lab or localhost:5000."
        )
    return registry


def chosen_registry() -> str | None:
    name = os.environ.get("SCZOO_REGISTRY", "").strip()
    return checked_registry(name) if name else None


def remote_name(registry: str, source: Source) -> str:
    """One repository holds all, since many registries call an unknown one forbidden, not absent."""
    return f"{registry}/sczoo:{source.tag.rpartition('/')[2].replace(':', '-')}"


def require_lacking(registry: str, refusal: BuildError) -> None:
    """A registry that is down or wants a login must not send a whole lab into building."""
    if not IS_LACKING.search(refusal.log):
        raise SczooError(
            f"The registry {registry} could not be read: {last_line(refusal)}\nCheck its address "
            "and your login. To build on this machine instead, unset SCZOO_REGISTRY."
        ) from refusal


def other_source_note(remote: str) -> str:
    return f"{remote} was not built from the source that its tag claims, so it is not used."
